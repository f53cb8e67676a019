package allocator_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

var (
	chaosSeeds = flag.Uint64("seeds", 40, "how many seeds TestRandomFaults runs")
	chaosFirst = flag.Uint64("first-seed", 0, "the first of them")
	chaosTrace = flag.Bool("trace-faults", false, "print each fault, and the master's log")
)

// TestRandomFaults throws a seeded series of faults and wishes at a master with two pools. A goroutine that is left
// over fails it too, since synctest waits for them all.
func TestRandomFaults(t *testing.T) {
	for seed := *chaosFirst; seed < *chaosFirst+*chaosSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runChaos(t, seed) })
	}
}

var chaosPools = []string{"located", "anywhere"}

const chaosNodes = 8

type chaos struct {
	*testing.T
	*yarntest.Cluster
	random *rand.Rand
	app    *yarn.App
	undo   []func() // ends the faults that last

	mu      sync.Mutex
	targets map[string]int
	history map[string][]timed // of the targets
	master  *chaosMaster       // the latest
}

type timed struct {
	at     time.Time
	target int
}

// chaosMaster is one attempt, with its record of each container's events.
type chaosMaster struct {
	pools  map[string]*allocator.Pool
	finish chan struct{}
	ran    chan error
	events map[yarn.ContainerID]string // L for a call of Launch, S for Started, X for Exited
}

func runChaos(t *testing.T, seed uint64) {
	synctest.Test(t, func(t *testing.T) {
		c := &chaos{T: t, random: rand.New(rand.NewPCG(seed, 0)), targets: map[string]int{}, history: map[string][]timed{}}
		c.Cluster = yarntest.New(t, yarntest.Options{
			Main: c.main, Nodes: yarntest.Nodes(chaosNodes, 2), HA: true, Fair: seed%3 == 0, Seed: seed,
			Settings: manyAttempts,
		})
		var err error
		c.app, err = c.Client().Submit(t.Context(), yarn.Application{Master: yarn.Process{Command: []string{"master"}}, KeepContainers: true})
		require.NoError(t, err)
		for _, name := range chaosPools {
			c.resize(name, 1+c.random.IntN(8))
		}
		for range 25 {
			// Pauses of milliseconds catch a fault in the middle of another's recovery.
			pass(time.Duration(c.random.Int64N(int64(time.Millisecond << c.random.IntN(16)))))
			c.act()
		}
		for _, undo := range c.undo {
			undo()
		}
		pass(15 * time.Minute)
		c.checkConverged()
		c.checkEnd()
	})
}

func (c *chaos) main(ctx context.Context, p *yarntest.Process) int {
	if !p.Master {
		c.checkLaunch(p)
		return work(ctx, p)
	}
	m := &chaosMaster{pools: map[string]*allocator.Pool{}, finish: make(chan struct{}), ran: make(chan error, 1), events: map[yarn.ContainerID]string{}}
	logger := slog.New(slog.DiscardHandler)
	if *chaosTrace {
		logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	m.ran <- allocator.Run(ctx, allocator.Options{Logger: logger}, func(ctx context.Context, am *allocator.Master) error { return c.serve(ctx, am, m) })
	return 1
}

func (c *chaos) serve(ctx context.Context, am *allocator.Master, m *chaosMaster) error {
	note := func(id yarn.ContainerID, letter string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		m.events[id] += letter
	}
	for _, name := range chaosPools {
		pool, err := am.NewPool(allocator.Profile{
			Name: name, Restart: allocator.RestartAlways, MaxFailures: -1, WaitForNodes: -1,
			Launch: func(ctx context.Context, container allocator.Container) (yarn.Process, error) {
				note(container.ID, "L")
				return running(name)(ctx, container)
			},
		})
		if err != nil {
			return err
		}
		m.pools[name] = pool
	}
	c.mu.Lock()
	c.master = m
	for name, pool := range m.pools {
		pool.Resize(c.targets[name])
	}
	c.mu.Unlock()
	for {
		select {
		case event := <-am.Events():
			switch e := event.(type) {
			case nil:
				return ctx.Err()
			case allocator.Started:
				note(e.Container.ID, "S")
			case allocator.Exited:
				note(e.Container.ID, "X")
			}
		case <-m.finish:
			return nil
		}
	}
}

func (c *chaos) resize(name string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets[name], c.history[name] = n, append(c.history[name], timed{time.Now(), n})
	if c.master != nil {
		c.master.pools[name].Resize(n)
	}
}

func (c *chaos) current() *chaosMaster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.master
}

// act causes one fault or wish. Those that do not apply just now, such as losing a lost node, return errors that do
// not matter.
func (c *chaos) act() {
	host, pool := c.host(), chaosPools[c.random.IntN(2)]
	pause := time.Duration(c.random.Int64N(int64(100 * time.Millisecond << c.random.IntN(10))))
	n := c.random.IntN(9)
	var worker yarntest.Container
	if workers := c.Workers(); len(workers) > 0 {
		worker = workers[n%len(workers)]
	}
	lasts := func(undo func()) {
		undo = sync.OnceFunc(undo)
		timer := time.AfterFunc(4*pause, undo)
		c.undo = append(c.undo, func() { timer.Stop(); undo() })
	}
	methods := []string{"allocate", "allocate", "startContainers", "registerApplicationMaster"}
	acts := []struct {
		name string
		do   func()
	}{
		{"resize", func() { c.resize(pool, n) }},
		{"prefer", c.prefer},
		{"replace", func() { c.replace(worker) }},
		{"fail over", func() { _ = c.FailOver(pause) }},
		{"restart", func() { c.Restart(pause) }},
		{"freeze", func() { lasts(c.Freeze()) }},
		{"lose a reply", func() { _ = c.LoseReply(methods[n%len(methods)]) }},
		{"over-grant", func() { c.OverGrant(n) }},
		{"repeat events", c.RepeatEvents},
		{"roll the token", c.RollToken},
		{"withhold headroom", func() { lasts(c.WithholdHeadroom()) }},
		{"lose a node", func() { _ = c.LoseNode(host); lasts(func() { _ = c.RestoreNode(host) }) }},
		{"decommission", func() { _ = c.Decommission(host, pause); lasts(func() { _ = c.RestoreNode(host) }) }},
		{"fail launches", func() { _ = c.FailLaunches(host, n); lasts(func() { _ = c.FailLaunches(host, 0) }) }},
		{"stall launches", func() { resume, _ := c.StallLaunches(host); lasts(resume) }},
		{"preempt", func() { _ = c.Preempt(worker.ID, pause) }},
		{"crash a worker", func() { _ = c.KillContainer(worker.ID, []int{0, 1, -104, -101}[n%4]) }},
		{"kill the master", func() { _ = c.KillMaster(c.app.ID()) }},
	}
	act := acts[c.random.IntN(len(acts))]
	if *chaosTrace {
		fmt.Printf("%s FAULT %s: %s %s n=%d pause=%v %s\n", time.Now().Format("15:04:05.000"), act.name, host, pool, n, pause, worker.ID)
	}
	act.do()
}

func (c *chaos) host() string { return fmt.Sprint("node", 1+c.random.IntN(chaosNodes)) }

func (c *chaos) prefer() {
	tasks := make([]placement.Task, c.random.IntN(12))
	for i := range tasks {
		tasks[i] = placement.Task{ID: i, Hosts: []string{c.host(), c.host()}}
	}
	if m := c.current(); m != nil {
		require.NoError(c, m.pools["located"].Prefer(placement.Work{Tasks: tasks}))
	}
}

func (c *chaos) replace(worker yarntest.Container) {
	if m := c.current(); m != nil && len(worker.Args) > 0 {
		m.pools[worker.Args[0]].Replace(worker.ID)
	}
}

// live returns a pool's workers that run and that the master has not given up.
func (c *chaos) live(pool string) []yarntest.Container {
	return slices.DeleteFunc(c.Workers(), func(w yarntest.Container) bool {
		return w.Released || w.Ended || len(w.Args) == 0 || w.Args[0] != pool
	})
}

// checkLaunch holds that a launch never takes a pool past the highest target since the container was granted.
func (c *chaos) checkLaunch(p *yarntest.Process) {
	live := c.live(p.Args[0])
	i := slices.IndexFunc(live, func(w yarntest.Container) bool { return w.ID == p.ID })
	if i < 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ceiling := 0
	for _, t := range c.history[p.Args[0]] {
		if t.at.Before(live[i].Since) {
			ceiling = 0
		}
		ceiling = max(ceiling, t.target)
	}
	assert.LessOrEqual(c, len(live), ceiling, "launching %s of %s at %s", p.ID, p.Args[0], time.Now().Format("15:04:05.000"))
}

// checkConverged holds that the pools are at their targets, and agree with the cluster about who runs.
func (c *chaos) checkConverged() {
	m := c.current()
	require.NotNil(c, m)
	for name, pool := range m.pools {
		status := pool.Status()
		var known, actual []yarn.ContainerID
		for _, w := range status.Workers {
			known = append(known, w.Container.ID)
		}
		for _, w := range c.Workers() {
			if w.Args[0] == name {
				actual = append(actual, w.ID)
			}
		}
		assert.ElementsMatch(c, actual, known, name)
		assert.GreaterOrEqual(c, status.Running, c.targets[name], "%s: %v", name, status.Wait) // a lowered target stops nobody
	}
	assert.Empty(c, c.Pending())
	for _, grant := range c.Containers() {
		assert.True(c, grant.Master || grant.Launched || grant.Released || grant.Ended, "%s is neither launched nor released", grant.ID)
		// An unused grant that YARN had to take back was leaked.
		assert.NotContains(c, grant.Diagnostics, "expired since it was unused", grant.ID)
	}
}

// checkEnd closes the pools, after which each container that the last attempt kept must have had exactly one exit.
func (c *chaos) checkEnd() {
	m := c.current()
	for _, pool := range m.pools {
		require.NoError(c, pool.Close(c.T.Context()))
	}
	pass(10 * time.Second)
	assert.Empty(c, c.Workers())
	close(m.finish)
	require.NoError(c, <-m.ran)
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, events := range m.events {
		// Launch runs on a goroutine of its own, so its call can trail the exit.
		assert.Contains(c, []string{"LSX", "LX", "XL", "SX", "X"}, events, id)
	}
}
