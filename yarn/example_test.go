package yarn_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// A submitter that shows progress, and leaves nothing running if it is interrupted.
func Example() {
	submit := func(ctx context.Context) error {
		client, err := yarnhdfs.Connect(ctx)
		if err != nil {
			return err
		}
		defer client.Close()
		app, err := client.Submit(ctx, yarn.Application{
			Name:   "scan",
			Tags:   []string{"nightly"},
			Master: yarn.Self("master"),
			Files:  []yarn.File{{Path: "patterns.txt"}},
		})
		if err != nil {
			return err
		}
		defer func() { _ = app.Discard() }()
		_, err = app.Watch(ctx, func(r yarn.Report) { log.Print(r) })
		return err
	}
	if err := submit(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Submit() {
	cluster, err := yarntest.Start(yarntest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	ctx, priority := context.Background(), 5
	app, err := cluster.Client().Submit(ctx, yarn.Application{
		Priority: &priority,
		Tags:     yarn.ParseTags("Nightly, team-search"),
		Master:   yarn.Process{Command: []string{"sleep", "60"}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(app.Kill(ctx))

	report, err := app.Wait(ctx)
	fmt.Println(report.State, report.Priority, report.Tags, errors.As(err, new(*yarn.FailedError)))
	// Output:
	// <nil>
	// KILLED 5 [nightly team-search] true
}

func ExampleResources_Set() {
	var size yarn.Resources
	flags := flag.NewFlagSet("train", flag.ContinueOnError)
	flags.Var(&size, "resource", "NAME=AMOUNT; may repeat")
	if err := flags.Parse([]string{"-resource", "memory=4Gi,vcores=2", "-resource", "yarn.io/gpu=1"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(size)
	// Output: memory-mb=4096,vcores=2,yarn.io/gpu=1
}

func ExampleConfig_Tolerations() {
	config := yarn.NewConfig(map[string]string{
		"train.master.0.key":    "spot",
		"train.master.0.value":  "true",
		"train.master.0.effect": "NoSchedule",
	})
	fmt.Println(config.Tolerations("train.master"))
	// Output: spot=true:NoSchedule <nil>
}
