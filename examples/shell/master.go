package main

import (
	"context"
	"fmt"

	"github.com/spindle-yarn/spindle/allocator"
)

func runMaster(ctx context.Context, args []string) error {
	j, err := parse(args)
	if err != nil {
		return err
	}
	return allocator.Run(ctx, allocator.Options{Web: allocator.StatusPage}, j.master)
}

func (j *job) master(ctx context.Context, am *allocator.Master) error {
	pool, err := am.NewPool(j.workers)
	if err != nil {
		return err
	}
	if j.app.Attempts == 1 {
		pool.Resize(j.count)
		return pool.Wait(ctx)
	}

	// The library returns the commands that still run to a later attempt. Which have finished is ours to remember.
	book, err := openJournal(ctx, am.Session())
	if err != nil {
		return err
	}
	defer book.close()
	for id, exit := range am.Missed() {
		switch exit.Cause {
		case allocator.Succeeded:
			book.add(id)
		case allocator.Failed, allocator.OutOfMemory:
			return allocator.Final(fmt.Errorf("%s %s while the master was restarting\n%s", id, exit, exit.Stderr))
		}
	}
	pool.Resize(j.count - len(book.done))
	for len(book.done) < j.count {
		am.SetProgress(float64(len(book.done)) / float64(j.count))
		var event allocator.Event
		select {
		case event = <-am.Events():
		default: // a burst of exits makes one entry
			if err := book.flush(ctx); err != nil {
				return err
			}
			event = <-am.Events()
		}
		switch e := event.(type) {
		case nil:
			return ctx.Err()
		case allocator.Exited:
			if e.Exit.Cause == allocator.Succeeded {
				book.add(e.Container.ID)
			}
		case allocator.Done:
			if e.Err != nil {
				return e.Err
			}
		}
	}
	am.SetProgress(1)
	return nil
}
