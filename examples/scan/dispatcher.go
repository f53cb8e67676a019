package main

import (
	"context"
	"encoding/gob"
	"net"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/placement"
)

// A dispatcher hands blocks to workers. Its fields belong to the goroutine of run; the others send it calls.
type dispatcher struct {
	job     *job
	am      *allocator.Master
	pool    *allocator.Pool
	tasks   []placement.Task
	queue   *placement.Queue
	left    int
	result  result
	workers []*worker
	calls   chan func()
	// Until the workers have gathered, the first ones get only the blocks on their own hosts.
	gathered            bool
	firstJoin, lastJoin time.Time
}

// worker is the master's end of a connection.
type worker struct {
	hello
	conn   net.Conn
	blocks chan int
	busy   bool
	block  int
	local  bool
}

// hasGathered tells whether the workers that can be expected are there, and have had a second for their own blocks.
// One that YARN has granted is worth a longer wait: its node may still be fetching the program.
func (d *dispatcher) hasGathered() bool {
	if len(d.workers) == 0 {
		return false
	}
	status, waited := d.pool.Status(), time.Since(d.firstJoin)
	all := len(d.workers) >= status.Wanted || len(d.workers) >= status.Starting+status.Running && waited > 3*time.Second
	return all && time.Since(d.lastJoin) >= time.Second || waited > 30*time.Second
}

func (d *dispatcher) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go d.accept(ctx)
	d.pool.Resize(min(d.job.Workers, d.left))
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for d.left > 0 {
		select {
		case call := <-d.calls:
			call()
		case <-ticker.C:
			if d.gathered = d.gathered || d.hasGathered(); d.gathered {
				ticker.Stop()
			}
		case event := <-d.am.Events():
			if err := d.handle(ctx, event); err != nil {
				return err
			}
		}
		d.assign()
	}
	return nil
}

func (d *dispatcher) handle(ctx context.Context, event allocator.Event) error {
	switch e := event.(type) {
	case nil: // the channel closes with the master's context
		return ctx.Err()
	case allocator.Done:
		return e.Err
	case allocator.Warning:
		d.pool.Replace(e.Container.ID)
	case allocator.Exited: // a lost node closes no connection
		for _, w := range slices.Clone(d.workers) {
			if w.Container == e.Container.ID {
				d.leave(w)
			}
		}
	}
	return nil
}

func (d *dispatcher) assign() {
	for _, w := range d.workers {
		if w.busy {
			continue
		}
		task, local, ok := d.queue.Next(w.Host)
		if ok && !local && !d.gathered {
			d.queue.Add(task)
		} else if ok {
			w.busy, w.block, w.local = true, task.ID, local
			w.blocks <- task.ID
		}
	}
}

func (d *dispatcher) join(w *worker) {
	d.workers, d.lastJoin = append(d.workers, w), time.Now()
	if d.firstJoin.IsZero() {
		d.firstJoin = d.lastJoin
	}
	d.queue.Join(w.Host, 1)
}

// finish takes a worker's count, unless the worker has been given up and its block put back.
func (d *dispatcher) finish(w *worker, count int64) {
	if !w.busy {
		return
	}
	w.busy = false
	d.result.Counts[d.job.Blocks[w.block].File] += count
	if w.local {
		d.result.Local++
	}
	d.left--
	d.pool.FinishTasks(w.block)
	d.pool.Resize(min(d.job.Workers, max(d.left, 1)))
	d.am.SetProgress(1 - float64(d.left)/float64(len(d.tasks)))
}

// leave gives up a worker, and puts its block back for another.
func (d *dispatcher) leave(w *worker) {
	i := slices.Index(d.workers, w)
	if i < 0 {
		return
	}
	d.workers = slices.Delete(d.workers, i, i+1)
	d.queue.Leave(w.Host, 1)
	if w.busy {
		w.busy = false
		d.queue.Add(d.tasks[w.block])
	}
	close(w.blocks)
	_ = w.conn.Close()
}

func (d *dispatcher) accept(ctx context.Context) {
	for {
		conn, err := d.am.Listener().Accept()
		if err != nil {
			return
		}
		go d.serve(ctx, &worker{conn: conn, blocks: make(chan int, 1)})
	}
}

// serve talks to one worker: its hello, then a block and its count in turn.
func (d *dispatcher) serve(ctx context.Context, w *worker) {
	call := func(f func()) {
		select {
		case d.calls <- f:
		case <-ctx.Done():
		}
	}
	in, out := gob.NewDecoder(w.conn), gob.NewEncoder(w.conn)
	if in.Decode(&w.hello) != nil {
		_ = w.conn.Close()
		return
	}
	call(func() { d.join(w) })
	defer call(func() { d.leave(w) })
	for {
		var count int64
		select {
		case i, ok := <-w.blocks:
			b := d.job.Blocks[i]
			if !ok || out.Encode(order{d.job.Pattern, d.job.Paths[b.File], b.Offset, b.Length}) != nil || in.Decode(&count) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
		call(func() { d.finish(w, count) })
	}
}
