//go:build unix

package yarntest_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func embedded(t *testing.T) *master {
	c, err := yarntest.Start(yarntest.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return newMaster(t, c)
}

// A lifeline is a named pipe, which ends only when every process that inherited it has.
func lifeline(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "lifeline")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return path
}

// stubborn is a worker with a child, both deaf to SIGTERM, that then runs rest.
func stubborn(lifeline, rest string) yarn.Process {
	return yarn.Process{Script: `trap '' TERM; exec >"$LINE"; sleep 600 & echo ready; ` + rest, Env: map[string]string{"LINE": lifeline}}
}

// watch waits for a stubborn worker to start, and returns what waits for all of it to end.
func watch(t *testing.T, lifeline string) (wait func()) {
	f, err := os.Open(lifeline)
	require.NoError(t, err)
	r := bufio.NewReader(f)
	_, err = r.ReadString('\n')
	require.NoError(t, err)
	return func() {
		defer f.Close()
		_, err := io.ReadAll(r)
		require.NoError(t, err)
	}
}

func empty(dir string) func() bool {
	return func() bool { entries, err := os.ReadDir(dir); return err == nil && len(entries) == 0 }
}

func TestAContainersWholeProcessGroupEndsWithIt(t *testing.T) {
	exited, preempted, closed, temp := lifeline(t), lifeline(t), lifeline(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	m := embedded(t)

	m.run(1, stubborn(exited, "exit"))
	watch(t, exited)()

	g := m.run(1, stubborn(preempted, "wait"))[0]
	wait := watch(t, preempted)
	m.NoError(m.Preempt(idOf(g), 0))
	wait()

	m.run(1, stubborn(closed, "wait"))
	wait = watch(t, closed)
	m.NoError(m.Close())
	wait()
	m.Condition(empty(temp))
}

func TestNothingIsLeftWhenTheEmbeddingProgramIsKilled(t *testing.T) {
	const variable = "YARNTEST_LIFELINE"
	if line := os.Getenv(variable); line != "" {
		embedded(t).run(1, stubborn(line, "wait"))
		time.Sleep(time.Minute)
		return
	}
	line, temp := lifeline(t), t.TempDir()
	program := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	program.Env = append(os.Environ(), variable+"="+line, "TMPDIR="+temp)
	require.NoError(t, program.Start())
	wait := watch(t, line)
	require.False(t, empty(temp)())
	require.NoError(t, program.Process.Kill())
	require.Error(t, program.Wait())
	wait()
	require.Eventually(t, empty(temp), time.Minute, 10*time.Millisecond)
}

func TestEmbeddedHostsAreDistinctAndAllOnLoopback(t *testing.T) {
	m := embedded(t)
	nodes, err := m.Client().Nodes(t.Context())
	m.NoError(err)
	m.Len(nodes, 6)
	for i, n := range nodes {
		m.Equal(fmt.Sprintf("node%d.localhost /rack%d", i+1, i/3+1), n.Host+" "+n.Rack)
		conn, err := m.Dial(t.Context(), "tcp", n.ID)
		m.NoError(err)
		m.True(conn.RemoteAddr().(*net.TCPAddr).IP.Equal(net.IPv4(127, 0, 0, 1)))
		m.NoError(conn.Close())
	}
}

func TestAContainerInheritsFewOfTheProgramsVariables(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "/site")
	m := embedded(t)
	id := idOf(m.run(1, yarn.Process{Command: []string{"env"}})[0])
	m.Eventually(func() bool { return m.Containers()[0].Ended }, time.Minute, 10*time.Millisecond)
	variables := strings.Split(m.Log(id, "stdout"), "\n")
	m.Contains(variables, "PATH="+os.Getenv("PATH"))
	m.NotContains(variables, "HADOOP_CONF_DIR=/site")
}
