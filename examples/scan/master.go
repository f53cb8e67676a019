package main

import (
	"context"
	"encoding/gob"
	"os"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/examples/internal/site"
	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
)

func runMaster(ctx context.Context, _ []string) error {
	f, err := os.Open(jobFile)
	if err != nil {
		return err
	}
	defer f.Close()
	var j job
	if err := gob.NewDecoder(f).Decode(&j); err != nil {
		return err
	}
	return allocator.Run(ctx, allocator.Options{Web: allocator.StatusPage}, j.master)
}

// master scans the blocks and writes the result. A restarted one keeps the workers, and starts the count again.
func (j *job) master(ctx context.Context, am *allocator.Master) error {
	pool, err := am.NewPool(allocator.Profile{
		Name:      "scanners",
		Resources: yarn.Resources{MemoryMB: 256},
		Launch:    func(context.Context, allocator.Container) (yarn.Process, error) { return site.Self("worker"), nil },
		Restart:   allocator.RestartAlways,
	})
	if err != nil {
		return err
	}
	tasks := make([]placement.Task, len(j.Blocks))
	for i, b := range j.Blocks {
		tasks[i] = placement.Task{ID: i, Hosts: b.Hosts}
	}
	if err := pool.Prefer(placement.Work{Tasks: tasks}); err != nil {
		return err
	}
	d := &dispatcher{
		job: j, am: am, pool: pool, tasks: tasks, queue: placement.NewQueue(tasks), left: len(tasks),
		result: result{Counts: make([]int64, len(j.Paths))}, calls: make(chan func()),
	}
	if err := d.run(ctx); err != nil {
		return err
	}
	files, err := yarnhdfs.New(am.Session())
	if err != nil {
		return err
	}
	defer files.Close()
	return site.WriteFile(ctx, files, am.Session().Folder()+"/"+resultFile, encode(d.result))
}
