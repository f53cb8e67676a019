package allocator_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// runOnEmbeddedCluster submits an application with this master. Its workers exit 0, unless their command is "false".
func runOnEmbeddedCluster(master func(context.Context, *allocator.Master) error) yarn.FinalStatus {
	cluster, err := yarntest.Start(yarntest.Options{Main: func(ctx context.Context, p *yarntest.Process) int {
		if p.Args[0] == "false" || p.Master && allocator.Run(ctx, allocator.Options{Logger: slog.New(slog.DiscardHandler)}, master) != nil {
			return 1
		}
		return 0
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	app, err := cluster.Client().Submit(context.Background(), yarn.Application{Master: yarn.Process{Command: []string{"master"}}})
	if err != nil {
		log.Fatal(err)
	}
	report, _ := app.Wait(context.Background())
	return report.FinalStatus
}

func ExampleRun() {
	fmt.Println(runOnEmbeddedCluster(func(ctx context.Context, am *allocator.Master) error {
		pool, err := am.NewPool(allocator.Profile{
			Name:      "workers",
			Resources: yarn.Resources{MemoryMB: 1024, VCores: 2},
			Launch: func(context.Context, allocator.Container) (yarn.Process, error) {
				return yarn.Process{Command: []string{"true"}}, nil
			},
		})
		if err != nil {
			return err
		}
		pool.Resize(3)
		return pool.Wait(ctx)
	}))
	// Output: SUCCEEDED
}

func ExamplePool_Prefer() {
	runOnEmbeddedCluster(func(ctx context.Context, am *allocator.Master) error {
		pool, err := am.NewPool(allocator.Profile{
			Name:  "readers",
			Slots: 2,
			Launch: func(_ context.Context, c allocator.Container) (yarn.Process, error) {
				fmt.Println("one container serves both tasks, on", c.Host)
				return yarn.Process{Command: []string{"true"}}, nil
			},
		})
		if err != nil {
			return err
		}
		if err := pool.Prefer(placement.Work{Tasks: []placement.Task{
			{ID: 1, Hosts: []string{"node1", "node4"}},
			{ID: 2, Hosts: []string{"node4", "node5"}},
		}}); err != nil {
			return err
		}
		pool.Resize(1)
		return pool.Wait(ctx)
	})
	// Output: one container serves both tasks, on node4.localhost
}

func ExampleMaster_Events() {
	fmt.Println(runOnEmbeddedCluster(func(ctx context.Context, am *allocator.Master) error {
		pool, err := am.NewPool(allocator.Profile{
			Name:        "doomed",
			MaxFailures: 2,
			Launch: func(context.Context, allocator.Container) (yarn.Process, error) {
				return yarn.Process{Command: []string{"false"}}, nil
			},
		})
		if err != nil {
			return err
		}
		pool.Resize(1)
		for event := range am.Events() {
			switch e := event.(type) {
			case allocator.Exited:
				fmt.Printf("%s, replaced: %v\n", e.Exit, e.Exit.Replaced)
			case allocator.Done:
				return e.Err
			}
		}
		return ctx.Err()
	}))
	// Output:
	// exited with status 1, replaced: true
	// exited with status 1, replaced: false
	// FAILED
}
