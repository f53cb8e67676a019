package yarntest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// Virtual time is open only to tests, so this one doubles as the measure of an hour's cost.
func TestAMasterHeartbeatsThroughAnHour(t *testing.T) {
	work := func(context.Context, *yarntest.Process) int { time.Sleep(time.Hour); return 0 }
	virtually(t, yarntest.Options{Main: work}, func(m *master) {
		m.run(20, idle)
		for ended := 0; ended < 20; time.Sleep(3 * time.Second) {
			ended += len(exits(m.heartbeat()))
		}
		m.Empty(m.Workers())
	})
}

// BenchmarkTwentyProcesses covers an embedded cluster's whole life.
func BenchmarkTwentyProcesses(b *testing.B) {
	for b.Loop() {
		c, err := yarntest.Start(yarntest.Options{})
		require.NoError(b, err)
		m := newMaster(b, c)
		m.run(20, yarn.Process{Command: []string{"true"}})
		for ended := 0; ended < 20; time.Sleep(time.Millisecond) {
			ended += len(exits(m.heartbeat()))
		}
		require.NoError(b, c.Close())
	}
}
