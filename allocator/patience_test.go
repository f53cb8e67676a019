package allocator_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

var onSpecial = placement.Selector{"special": "yes"}

func specialNode() yarntest.Node { return yarntest.Node{Attributes: onSpecial} }

func TestWaitForNodesRunsFromTheLossOfTheLastWorker(t *testing.T) {
	play(t, withNodes(specialNode()), func(r *rig) {
		r.pool(2, allocator.Profile{Selector: onSpecial, MaxPerHost: 1})
		pass(time.Hour)
		require.NoError(r, r.LoseNode("node4"))
		pass(9 * time.Minute)
		require.Equal(r, []allocator.Cause{allocator.NodeFault}, r.causes())
		require.Empty(r, eventsOf[allocator.Done](r.attempt))
		pass(2 * time.Minute)
		assert.Len(r, eventsOf[allocator.Done](r.attempt), 1)
	})
}

func TestLongWorkersTakeTurnsUnderACapPerHost(t *testing.T) {
	play(t, withNodes(specialNode()), func(r *rig) {
		pool := r.pool(3, allocator.Profile{Selector: onSpecial, MaxPerHost: 1, Launch: running("exit", "20m", "0", "")})
		require.NoError(r, pool.Wait(r.ctx))
		assert.Equal(r, 3, r.launches())
	})
}

func TestExclusionEndsWhenAPoolHasNoOtherHost(t *testing.T) {
	for name, narrow := range map[string]func(*rig){
		"a new pool":  func(r *rig) { r.pool(1, allocator.Profile{Name: "next", Selector: placement.Selector{"rare": "yes"}}) },
		"a lost node": func(r *rig) { require.NoError(r, r.LoseNode("node5")) },
	} {
		t.Run(name, func(t *testing.T) {
			rare := yarntest.Node{Attributes: map[string]string{"special": "yes", "rare": "yes"}}
			play(t, withNodes(rare, specialNode()), func(r *rig) {
				require.NoError(r, r.FailLaunches("node4", 3))
				r.pool(2, allocator.Profile{Selector: onSpecial, MaxPerHost: 1})
				pass(time.Minute)
				require.Len(r, r.am.Status().Excluded, 1)
				narrow(r)
				pass(time.Minute)
				assert.Empty(r, r.am.Status().Excluded)
				assert.Contains(r, r.hosts("workers"), "node4")
				assert.Empty(r, eventsOf[allocator.Done](r.attempt))
			})
		})
	}
}

func TestReplacingOnEachEvictionWarningIsNoTightLoop(t *testing.T) {
	node := yarntest.Node{Attributes: map[string]string{"special": "yes", "taint-NoExecute-spot": "true"}}
	play(t, withNodes(node), func(r *rig) {
		pool := r.pool(1, allocator.Profile{Selector: onSpecial, Tolerations: tolerating(r, "spot:NoExecute:3600")})
		for range 1200 {
			pass(100 * time.Millisecond)
			if warnings := eventsOf[allocator.Warning](r.attempt); len(warnings) > 0 {
				pool.Replace(warnings[len(warnings)-1].Container.ID)
			}
		}
		assert.InDelta(r, 8, len(r.causes()), 3)
	})
}

func TestTaintSourceThatIgnoresItsContextStopsNeitherReportsNorTheEnd(t *testing.T) {
	s := withNodes()
	var calls atomic.Int32
	var hang chan struct{}
	s.before = func(*yarntest.Cluster) { hang = make(chan struct{}) }
	s.master.Taints = func(context.Context, []yarn.Node) (map[string][]placement.Taint, error) {
		if calls.Add(1) == 2 {
			<-hang
		}
		return nil, nil
	}
	play(t, s, func(r *rig) {
		defer close(hang)
		pass(time.Minute)
		require.Greater(r, calls.Load(), int32(2))
		require.NoError(r, r.end(nil))
	})
}

func TestPoolsOfOneNameEachHaveTheirDoneEvent(t *testing.T) {
	play(t, setup{deaf: true}, func(r *rig) {
		for range 2 {
			pool := r.pool(1, allocator.Profile{Launch: running("exit", "1s", "0", "")})
			require.NoError(r, pool.Wait(r.ctx))
			require.NoError(r, pool.Close(r.ctx))
		}
		go r.listen()
		pass(time.Second)
		assert.Len(r, eventsOf[allocator.Done](r.attempt), 2)
	})
}

func TestPoolMayWantAllThatTheClusterHas(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		pool := r.pool(math.MaxInt, allocator.Profile{Resources: yarn.Resources{MemoryMB: 4096}})
		require.NoError(r, pool.Prefer(placement.Work{PerHost: map[string]int{"node2": 2}}))
		pass(time.Minute)
		assert.NotEmpty(r, r.Workers())
		pool.Resize(0)
		require.NoError(r, pool.Close(r.ctx))
	})
}
