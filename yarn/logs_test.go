package yarn_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/host"
	"github.com/spindle-yarn/spindle/yarn"
)

func TestLogFromANodeThatFreezesIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, node := net.Pipe()
		defer node.Close()
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(node))
			_, _ = io.WriteString(node, "HTTP/1.1 200 OK\r\n\r\nLogLength: 100\nLogContents:\nfirst line\n")
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		ctx = host.With(ctx, host.Host{Dial: func(context.Context, string, string) (net.Conn, error) { return ours, nil }})
		s, err := yarn.NewSession(ctx, yarn.SessionOptions{Config: yarn.NewConfig(nil), User: "etl"})
		require.NoError(t, err)
		defer s.Close()

		log, err := yarn.NewClient(s, nil).Log(ctx, yarn.Container{HTTPAddress: "node:8042"}, "stdout", 0)
		require.NoError(t, err)
		defer log.Close()
		text, err := io.ReadAll(log)
		require.Equal(t, "first line\n", string(text))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NoError(t, ctx.Err())
	})
}
