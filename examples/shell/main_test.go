package main

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/examples/internal/sitetest"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func TestMain(m *testing.M) { sitetest.Main(m, main) }

func TestArgumentsArriveIntactInEachContainer(t *testing.T) {
	args := []string{"two words", "it's", `say "hi"`, "cost$5", "", "{{HOME}} <LOG_DIR> `id`\\", "-role=master", "a\nb"}
	result := sitetest.Run(t, append([]string{"-n", "2", "-priority", "0", "-tags", "A,b", "--", "printf", "[%s]"}, args...)...)
	require.Zero(t, result.Code, result.Stderr)
	assert.Equal(t, strings.Repeat("["+strings.Join(args, "][")+"]", 2), result.Stdout)
	assert.Contains(t, result.Stderr, "embedded cluster")
}

func TestMistakesAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"status 3; its stderr ends:\noops": {"--", "sh", "-c", "echo oops >&2; exit 3"},
		"no-such-program: not found":       {"--", "no-such-program"},
		"unknown queue: nowhere":           {"-queue", "nowhere", "--", "true"},
		"maximum-allocation-mb":            {"-memory", "999999", "--", "true"},
		"11 tags":                          {"-tags", "a,b,c,d,e,f,g,h,i,j,k", "--", "true"},
		"limit":                            {"--", "echo", strings.Repeat("x", 100_000), strings.Repeat("y", 100_000)},
		`no resource type "yarn.io/fpga"`:  {"-resource", "yarn.io/fpga=1", "--", "true"},
		"unknown effect":                   {"-tolerate", "spot=true:Never", "--", "true"},
		"at least 1":                       {"-n", "0", "--", "true"},
		"usage: shell":                     {},
	} {
		result := sitetest.Run(t, args...)
		assert.NotZero(t, result.Code, want)
		assert.Contains(t, result.Stderr, want)
	}
}

func TestCtrlCEndsEverything(t *testing.T) {
	result := sitetest.Interrupt(t, "RUNNING", "--", "sleep", "600")
	assert.Equal(t, 130, result.Code, result.Stderr)
}

// startCommands runs n commands, which end when the test kills them, under a master that may restart.
func startCommands(t *testing.T, n int) (*yarntest.Cluster, *yarn.App) {
	j, err := parse([]string{"-n", strconv.Itoa(n), "-attempts", "2", "-keep-containers", "--", "job"})
	require.NoError(t, err)
	cluster := yarntest.New(t, yarntest.Options{Main: func(ctx context.Context, p *yarntest.Process) int {
		if !p.Master {
			<-ctx.Done()
		} else if allocator.Run(ctx, allocator.Options{Logger: slog.New(slog.DiscardHandler)}, j.master) == nil {
			return 0
		}
		return 1
	}})
	app, err := cluster.Client().Submit(t.Context(), j.app)
	require.NoError(t, err)
	time.Sleep(time.Minute)
	require.Len(t, cluster.Workers(), n)
	return cluster, app
}

func TestCommandThatFailsBetweenMastersFailsTheApplication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, app := startCommands(t, 4)
		require.NoError(t, cluster.KillContainer(cluster.Workers()[0].ID, 3))
		require.NoError(t, cluster.KillMaster(app.ID()))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := app.Wait(ctx)
		require.ErrorContains(t, err, "exited with status 3")
		assert.Len(t, cluster.Containers(), 4+2)
	})
}

func TestRestartedMasterRunsNoCommandTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, app := startCommands(t, 4)
		workers := cluster.Workers()

		// One finishes under each master, and one in between.
		require.NoError(t, cluster.KillContainer(workers[0].ID, 0))
		time.Sleep(time.Minute)
		require.NoError(t, cluster.KillContainer(workers[1].ID, 0))
		require.NoError(t, cluster.KillMaster(app.ID()))
		time.Sleep(time.Minute)
		require.Len(t, cluster.Workers(), 2)
		require.NoError(t, cluster.KillContainer(workers[2].ID, 0))
		require.NoError(t, cluster.KillContainer(workers[3].ID, 0))
		_, err := app.Wait(t.Context())
		require.NoError(t, err)
		assert.Len(t, cluster.Containers(), 4+2)
	})
}

func TestMoreCommandsThanHostsStartEvenlyInOneNodeHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, _ := startCommands(t, 30)
		workers, perHost := cluster.Workers(), map[string]int{}
		for _, w := range workers {
			perHost[w.Host]++
			assert.WithinDuration(t, workers[0].Since, w.Since, time.Second)
		}
		for host, n := range perHost {
			assert.Equal(t, 5, n, host)
		}
	})
}
