package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// Ten minutes of work for three workers.
var testJob = job{last: 30, each: time.Minute}

const wantSum = "sum=9455"

// rehearse runs the application on virtual time, causes a fault once the
// workers are busy, and checks the sum and how many workers it took.
func rehearse(t *testing.T, wantLaunches int, fault func(*yarntest.Cluster, yarn.ApplicationID) error) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Options{
			HA:   true,
			Main: func(ctx context.Context, p *yarntest.Process) int { return testJob.run(ctx, p.Args, p.Stderr) },
		})
		app, err := cluster.Client().Submit(t.Context(), application())
		require.NoError(t, err)

		time.Sleep(90 * time.Second)
		require.Len(t, cluster.Workers(), workers)
		require.NoError(t, fault(cluster, app.ID()))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err = app.Wait(ctx)

		var launches int
		var masterLog string
		for _, c := range cluster.Containers() {
			if c.Master {
				masterLog = cluster.Log(c.ID, "stderr")
			} else if c.Launched {
				launches++
			}
		}
		require.NoError(t, err, masterLog)
		require.Contains(t, masterLog, wantSum)
		require.Equal(t, wantLaunches, launches, masterLog)
	})
}

func TestWorkersOutliveAFailover(t *testing.T) {
	rehearse(t, workers, func(c *yarntest.Cluster, _ yarn.ApplicationID) error {
		return c.FailOver(time.Minute)
	})
}

func TestWorkersOutliveTheirMaster(t *testing.T) {
	rehearse(t, workers, (*yarntest.Cluster).KillMaster)
}

func TestAPreemptedWorkersNumberIsDoneByAnother(t *testing.T) {
	rehearse(t, workers+1, func(c *yarntest.Cluster, _ yarn.ApplicationID) error {
		return c.Preempt(c.Workers()[0].ID, 15*time.Second)
	})
}

func TestALostReplyAndASurplusStartNoExtraWorker(t *testing.T) {
	rehearse(t, workers+1, func(c *yarntest.Cluster, _ yarn.ApplicationID) error {
		c.OverGrant(2)
		if err := c.LoseReply("allocate"); err != nil {
			return err
		}
		return c.KillContainer(c.Workers()[0].ID, 1)
	})
}

func TestTheJobOutlivesEveryNode(t *testing.T) {
	rehearse(t, 2*workers, func(c *yarntest.Cluster, _ yarn.ApplicationID) error {
		// All that runs is lost, the master too, and only a new node is left.
		for _, host := range []string{"node1", "node2", "node3", "node4", "node5", "node6"} {
			if err := c.LoseNode(host); err != nil {
				return err
			}
		}
		return c.AddNode(yarntest.Node{})
	})
}
