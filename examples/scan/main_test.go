package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/examples/internal/site"
	"github.com/spindle-yarn/spindle/examples/internal/sitetest"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func TestMain(m *testing.M) { sitetest.Main(m, main) }

func TestNoArgumentsScansTheSamples(t *testing.T) {
	result := sitetest.Run(t)
	require.Zero(t, result.Code, result.Stderr)
	assert.Regexp(t, fmt.Sprintf(`^\S+/api\.log:%d\n(\S+\.log:\d+\n){3}$`, bytes.Count(sampleLog("api", 0), []byte("ERROR"))), result.Stdout)
	assert.Regexp(t, `(?s)embedded cluster.*application_\d+_\d+.*blocks read locally`, result.Stderr)
}

func TestCountsArePrintedForEachPathAsGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"many blocks": strings.Repeat("a master here\nnothing\n", 50_000),
		"empty":       "",
		"-dash:colon": "master\r\nmaster master\n\nunfinished master",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	result := sitetest.Run(t, "-workers", "3", "master", "many blocks", "empty", "-dash:colon", "./empty", "many blocks")
	require.Zero(t, result.Code, result.Stderr)
	assert.Equal(t, "many blocks:50000\nempty:0\n-dash:colon:3\n./empty:0\nmany blocks:50000\n", result.Stdout)

	result = sitetest.Run(t, "x", "empty")
	assert.Equal(t, "empty:0\n", result.Stdout, result.Stderr)
}

func TestMistakesAreNamedBeforeAnythingIsSubmitted(t *testing.T) {
	for want, args := range map[string][]string{
		"absent.log: no such file": {"x", "absent.log"},
		"not a regular file":       {"x", "."},
		`\( has no \)`:             {`a\(`, "main.go"},
		"usage: scan":              {"x"},
		"-workers":                 {"-workers", "0"},
	} {
		result := sitetest.Run(t, args...)
		assert.NotZero(t, result.Code, want)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Stderr, "submitted")
		assert.Empty(t, result.Stdout)
	}
}

// hoard is a worker that takes a block and never answers.
func hoard(ctx context.Context, p *yarntest.Process, took chan<- *yarntest.Process) error {
	session, err := yarn.NewSession(ctx, yarn.SessionOptions{})
	if err != nil {
		return err
	}
	defer session.Close()
	conn, err := session.DialMaster(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if gob.NewEncoder(conn).Encode(hello{p.ID, p.Host}) == nil && gob.NewDecoder(conn).Decode(new(order)) == nil {
		took <- p
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestBlocksOfALostWorkerAreDoneAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("hit\nmiss\n", 1000)), 0o600))
	for name, fault := range map[string]func(*yarntest.Cluster, *yarntest.Process) error{
		"crash":       func(c *yarntest.Cluster, p *yarntest.Process) error { return c.KillContainer(p.ID, 137) },
		"lost node":   func(c *yarntest.Cluster, p *yarntest.Process) error { return c.LoseNode(p.Host) },
		"lost master": func(c *yarntest.Cluster, p *yarntest.Process) error { return c.KillMaster(p.ID.Attempt.Application) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := &job{Pattern: "^hit$", Workers: 3, Paths: []string{path}}
				took := make(chan *yarntest.Process, 1)
				var hoarding atomic.Bool
				cluster := yarntest.New(t, yarntest.Options{BlockSize: 500, Main: func(ctx context.Context, p *yarntest.Process) int {
					var err error
					switch {
					case p.Master:
						err = allocator.Run(ctx, allocator.Options{Logger: slog.New(slog.DiscardHandler)}, j.master)
					case !hoarding.Swap(true):
						err = hoard(ctx, p, took)
					default:
						err = runWorker(ctx, nil)
					}
					if err != nil {
						return 1
					}
					return 0
				}})
				require.NoError(t, j.findBlocks(t.Context(), cluster.FS()))
				app, err := cluster.Client().Submit(t.Context(), yarn.Application{Master: site.Self("master"), KeepContainers: true, KeepFolder: true})
				require.NoError(t, err)
				hoarder := <-took
				time.Sleep(time.Minute)
				require.NoError(t, fault(cluster, hoarder))
				_, err = app.Wait(t.Context())
				require.NoError(t, err)
				r, err := readResult(t.Context(), cluster.FS(), app.Folder())
				require.NoError(t, err)
				assert.Equal(t, []int64{1000}, r.Counts)
			})
		})
	}
}
