package allocator_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
	"github.com/spindle-yarn/spindle/yarnpb"
)

func TestPoolRunsItsWorkersToTheirEnd(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		pool := r.pool(5, allocator.Profile{Launch: running("exit", "1m", "0", "")})
		require.NoError(r, pool.Wait(r.ctx))
		pass(time.Minute)
		assert.Equal(r, 5, r.launches())
		assert.Len(r, eventsOf[allocator.Started](r.attempt), 5)
		assert.Equal(r, slices.Repeat([]allocator.Cause{allocator.Succeeded}, 5), r.causes())
		assert.Equal(r, []allocator.Done{{Pool: pool}}, eventsOf[allocator.Done](r.attempt))
	})
}

func TestWorkersLandWhereTheirTasksAre(t *testing.T) {
	for _, fair := range []bool{false, true} {
		play(t, setup{cluster: yarntest.Options{Nodes: yarntest.Nodes(20, 2), Fair: fair}}, func(r *rig) {
			pool := r.pool(3, allocator.Profile{})
			require.NoError(r, pool.Prefer(placement.Work{Tasks: []placement.Task{
				{ID: 1, Hosts: []string{"node3"}}, {ID: 2, Hosts: []string{"node3", "node17"}}, {ID: 3, Hosts: []string{"node9"}},
			}}))
			pool.FinishTasks(2)
			pool.AddTasks(placement.Task{ID: 4, Hosts: []string{"node12"}})
			pass(5 * time.Second)
			assert.Equal(r, []string{"node12", "node3", "node9"}, r.hosts("workers"))
			status := pool.Status()
			assert.InDelta(r, 1, status.LocalShare, 0)
			assert.Equal(r, "/rack1", status.Workers[0].Container.Rack)
		})
	}
}

func TestSurplusGrantsAreReleasedUnlaunched(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		r.OverGrant(3)
		pool := r.pool(4, allocator.Profile{})
		pass(time.Minute)
		assert.Equal(r, 4, r.launches())
		assert.Equal(r, map[string]int{"the pool has enough": 3}, pool.Status().Released)
		for _, c := range r.Containers() {
			assert.NotEqual(r, c.Launched, c.Released, c.ID)
		}
		assert.Empty(r, r.causes())
		assert.Empty(r, r.Pending())
	})
}

func TestGrantIsMatchedByIDWhateverItsSize(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		r.editReplies(func(reply *yarnpb.AllocateResponse) {
			for _, c := range reply.AllocatedContainers {
				c.Resource = yarn.Resources{MemoryMB: 1536, VCores: 1}.Proto()
			}
		})
		asked := yarn.Resources{MemoryMB: 1100, VCores: 4}
		r.pool(1, allocator.Profile{Resources: asked})
		pass(time.Minute)
		started := eventsOf[allocator.Started](r.attempt)
		require.Len(r, started, 1)
		assert.Equal(r, asked, started[0].Container.Requested)
		assert.Equal(r, yarn.Resources{MemoryMB: 1536, VCores: 1}, started[0].Container.Granted)
		assert.Len(r, r.Containers(), 2)
	})
}

func TestNodeTokenOfAReleasedGrantServesLaterOnes(t *testing.T) {
	play(t, setup{cluster: yarntest.Options{Nodes: yarntest.Nodes(1, 1)}}, func(r *rig) {
		pool := r.pool(1, allocator.Profile{})
		var shrunk atomic.Bool
		r.editReplies(func(reply *yarnpb.AllocateResponse) {
			if len(reply.AllocatedContainers) > 0 && !shrunk.Swap(true) {
				pool.Resize(0)
			}
		})
		pass(10 * time.Second)
		require.Zero(r, r.launches())
		pool.Resize(1)
		pass(10 * time.Second)
		assert.Len(r, r.Workers(), 1)
		assert.Empty(r, r.causes())
	})
}

func TestStopShrinksAndReplaceDoesNot(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		pool := r.pool(3, allocator.Profile{})
		pass(5 * time.Second)
		before := r.workerIDs()
		foreign := before[2]
		foreign.Attempt.Application.Sequence++
		pool.Stop(before[0])
		pool.Replace(before[1])
		pool.Stop(foreign)
		pass(time.Minute)
		after := r.workerIDs()
		require.Len(r, after, 2)
		assert.Equal(r, before[2], after[0])
		assert.Equal(r, []allocator.Cause{allocator.Stopped, allocator.Stopped}, r.causes())
	})
}

func TestPoolsComeAndGo(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		for _, memory := range []int64{1024, 4096} {
			pool := r.pool(100, allocator.Profile{Name: "stage", Resources: yarn.Resources{MemoryMB: memory}})
			pass(30 * time.Second)
			require.NotEmpty(r, r.Workers())
			for _, w := range r.Workers() {
				assert.Equal(r, memory, w.Resources.MemoryMB)
			}
			require.NoError(r, pool.Close(r.ctx))
			assert.Empty(r, r.Pending())
			pool.Resize(1)
			require.NoError(r, pool.Close(r.ctx))
		}
		pass(time.Minute)
		assert.Empty(r, r.Workers())
		assert.Empty(r, r.am.Status().Pools)
	})
}

func TestLowerOrderIsServedFirst(t *testing.T) {
	play(t, setup{cluster: yarntest.Options{Nodes: yarntest.Nodes(1, 1)}}, func(r *rig) {
		size := yarn.Resources{MemoryMB: 3072}
		r.pool(2, allocator.Profile{Name: "later", Order: 2, Resources: size})
		r.pool(2, allocator.Profile{Name: "sooner", Order: 1, Resources: size})
		pass(time.Minute)
		assert.Len(r, r.hosts("sooner"), 2)
		assert.Empty(r, r.hosts("later"))
	})
}

func TestBadProfilesAreNamed(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		r.pool(0, allocator.Profile{Name: "taken"})
		launch := running("x")
		for want, profile := range map[string]allocator.Profile{
			"no Name":              {Launch: launch},
			"no Launch":            {Name: "p"},
			"already a pool named": {Name: "taken", Launch: launch},
			"Order is -1":          {Name: "p", Launch: launch, Order: -1},
			"Slots":                {Name: "p", Launch: launch, Slots: -1},
			"Restart":              {Name: "p", Launch: launch, Restart: 7},
			"MemoryMB and VCores":  {Name: "p", Launch: launch, Resources: yarn.Resources{Custom: map[string]int64{"memory-mb": 1}}},
			"unknown effect":       {Name: "p", Launch: launch, Tolerations: placement.Tolerations{{Key: "k", Effect: "NoShedule"}}},
		} {
			_, err := r.am.NewPool(profile)
			assert.ErrorContains(r, err, want)
		}
		assert.ErrorContains(r, r.pool(0, allocator.Profile{}).Prefer(placement.Work{Tasks: make([]placement.Task, 2)}), "two tasks with ID 0")
	})
}

func TestStalledNodeHoldsUpNoOtherLaunch(t *testing.T) {
	nodes := yarntest.Nodes(4, 1)
	for i := range nodes {
		nodes[i].Resources = yarn.Resources{MemoryMB: 1 << 20, VCores: 1000}
	}
	play(t, setup{cluster: yarntest.Options{Nodes: nodes}}, func(r *rig) {
		_, err := r.StallLaunches("node1")
		require.NoError(r, err)
		beats := r.recordHeartbeats()
		// More launches stall than may be under way at once.
		pool := r.pool(300, allocator.Profile{})
		require.NoError(r, pool.Prefer(placement.Work{PerHost: map[string]int{"node1": 200, "node2": 100}}))
		pass(10 * time.Second)
		assert.Len(r, r.Workers(), 100)
		assert.Equal(r, 200, pool.Status().Starting)

		pass(3 * time.Minute)
		assert.Len(r, r.Workers(), 300)
		assert.NotContains(r, r.hosts("workers"), "node1")
		assert.Equal(r, slices.Repeat([]allocator.Cause{allocator.NodeFault}, 200), r.causes())
		assert.LessOrEqual(r, beats.longestGap(), 3*time.Second)
	})
}

func TestFaultyLaunchFunctionsAreFailedLaunches(t *testing.T) {
	refusal := errors.New("no shard left")
	for want, launch := range map[string]func(context.Context) (yarn.Process, error){
		"no shard left":         func(context.Context) (yarn.Process, error) { return yarn.Process{}, refusal },
		"panicked: oh no":       func(context.Context) (yarn.Process, error) { panic("oh no") },
		"Options.LaunchTimeout": func(context.Context) (yarn.Process, error) { time.Sleep(time.Minute); return yarn.Process{}, nil },
		"command":               func(context.Context) (yarn.Process, error) { return yarn.Process{}, nil },
	} {
		t.Run(want, func(t *testing.T) {
			play(t, setup{}, func(r *rig) {
				pool := r.pool(1, allocator.Profile{
					Launch: func(ctx context.Context, _ allocator.Container) (yarn.Process, error) { return launch(ctx) },
				})
				err := pool.Wait(r.ctx)
				require.ErrorContains(r, err, want)
				assert.Equal(r, want == refusal.Error(), errors.Is(err, refusal))
				pass(time.Minute)
				assert.Equal(r, slices.Repeat([]allocator.Cause{allocator.LaunchFailed}, 5), r.causes())
				assert.Empty(r, eventsOf[allocator.Started](r.attempt))
				assert.Empty(r, eventsOf[allocator.Excluded](r.attempt))
			})
		})
	}
}

func TestLostLaunchReplyStartsNothingTwice(t *testing.T) {
	play(t, setup{}, func(r *rig) {
		require.NoError(r, r.LoseReply("startContainers"))
		r.pool(1, allocator.Profile{})
		pass(time.Minute)
		assert.Equal(r, 1, r.launches())
		assert.Len(r, eventsOf[allocator.Started](r.attempt), 1)
		assert.Empty(r, r.causes())
	})
}

type strategyFunc func(placement.State) (placement.Plan, error)

func (f strategyFunc) Plan(s placement.State) (placement.Plan, error) { return f(s) }

func TestFaultyStrategyIsNamedAndStopsNothing(t *testing.T) {
	for want, plan := range map[string]func(context.Context) placement.Plan{
		"oh no":          func(context.Context) placement.Plan { panic("oh no") },
		"negative count": func(context.Context) placement.Plan { return placement.Plan{Asks: []placement.Ask{{Count: -1}}} },
		"not returned":   func(ctx context.Context) placement.Plan { <-ctx.Done(); return placement.Plan{} },
	} {
		t.Run(want, func(t *testing.T) {
			play(t, setup{}, func(r *rig) {
				beats := r.recordHeartbeats()
				pool := r.pool(2, allocator.Profile{Strategy: strategyFunc(func(placement.State) (placement.Plan, error) { return plan(r.ctx), nil })})
				pass(time.Minute)
				assert.Len(r, r.Workers(), 2)
				assert.LessOrEqual(r, beats.longestGap(), 3*time.Second)
				assert.Contains(r, pool.Status().Impaired, want)
				assert.Contains(r, pool.Status().Impaired, "strategyFunc")
				assert.NotEmpty(r, eventsOf[allocator.Impaired](r.attempt))
			})
		})
	}
}

func TestPoolAsksRelaxedWithoutANodeReport(t *testing.T) {
	deny := func(c *yarntest.Cluster) {
		c.Intercept(func(_ context.Context, call *yarntest.Call) (proto.Message, error) {
			if call.Method == "getClusterNodes" && len(c.Submissions()) > 0 {
				return nil, &yarn.Error{Class: "org.apache.hadoop.security.AccessControlException", Message: "not for you"}
			}
			return call.Serve()
		})
	}
	play(t, setup{before: deny}, func(r *rig) {
		pool := r.pool(1, allocator.Profile{})
		require.NoError(r, pool.Prefer(placement.Work{PerHost: map[string]int{"node2": 1}}))
		pass(time.Minute)
		assert.Len(r, r.Workers(), 1)
		for _, row := range r.Requests() {
			assert.True(r, row.Relax)
		}
		assert.Contains(r, eventsOf[allocator.Impaired](r.attempt)[0].Detail, "not for you")
	})
}

func TestWorkersReachTheirMasterAndItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard := make(chan string)
		master := func(ctx context.Context, am *allocator.Master) error {
			pool, err := am.NewPool(allocator.Profile{Name: "workers", Launch: running("worker")})
			require.NoError(t, err)
			pool.Resize(1)
			conn, err := am.Listener().Accept()
			require.NoError(t, err)
			defer conn.Close()
			name := make([]byte, len("container_"))
			_, err = io.ReadFull(conn, name)
			require.NoError(t, err)
			heard <- string(name)
			return pool.Wait(ctx)
		}
		cluster := yarntest.New(t, yarntest.Options{Main: func(ctx context.Context, p *yarntest.Process) int {
			if p.Master {
				_ = allocator.Run(ctx, allocator.Options{Logger: slog.New(slog.DiscardHandler)}, master)
				return 1
			}
			session, err := yarn.NewSession(ctx, yarn.SessionOptions{})
			require.NoError(t, err)
			defer session.Close()
			for {
				conn, err := session.DialMaster(ctx)
				if err != nil {
					return 1
				}
				_, _ = io.WriteString(conn, p.ID.String())
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
		}})
		app, err := cluster.Client().Submit(t.Context(), yarn.Application{Master: yarn.Process{Command: []string{"master"}}, KeepContainers: true})
		require.NoError(t, err)
		assert.Equal(t, "container_", <-heard)
		first := cluster.Workers()[0].ID
		require.NoError(t, cluster.KillMaster(app.ID()))
		assert.Equal(t, "container_", <-heard)
		pass(time.Minute)
		require.Len(t, cluster.Workers(), 1)
		assert.Equal(t, first, cluster.Workers()[0].ID)
	})
}

func TestUnreadEventsLoseNoExitAndHoldUpNothing(t *testing.T) {
	nodes := yarntest.Nodes(50, 2)
	play(t, setup{cluster: yarntest.Options{Nodes: nodes}, deaf: true}, func(r *rig) {
		beats := r.recordHeartbeats()
		quick := r.pool(2000, allocator.Profile{Name: "quick", Launch: running("exit", "10s", "0", "")})
		fickle := r.pool(0, allocator.Profile{Name: "fickle", Resources: yarn.Resources{MemoryMB: 1 << 20}, WaitForNodes: -1})
		for i := range 40_000 {
			fickle.Resize((i + 1) % 2)
			if i%100 == 0 {
				pass(2250 * time.Millisecond)
			}
		}
		require.NoError(r, quick.Wait(r.ctx))
		pass(time.Second)
		assert.LessOrEqual(r, beats.longestGap(), 3*time.Second)
		assert.Less(r, len(beats.all()), 8000, "wishes coalesce")

		go r.listen()
		pass(time.Second)
		assert.Len(r, r.causes(), 2000)
		assert.Len(r, eventsOf[allocator.Waiting](r.attempt), 2, "notices coalesce")
		assert.Len(r, eventsOf[allocator.Done](r.attempt), 2)
		assert.Empty(r, eventsOf[allocator.Impaired](r.attempt))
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
