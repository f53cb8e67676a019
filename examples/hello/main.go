// Hello is a whole YARN application in one file: the submitter, its master and three workers.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	switch os.Args[len(os.Args)-1] {
	case "master":
		err = allocator.Run(ctx, allocator.Options{Web: allocator.StatusPage}, master)
	case "worker":
		_, err = os.Stdout.WriteString("hello from " + os.Getenv("NM_HOST") + "\n")
	default:
		err = submit(ctx)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func submit(ctx context.Context) error {
	client, err := yarnhdfs.Connect(ctx)
	if errors.Is(err, yarn.ErrNoConfig) {
		log.Print("no Hadoop configuration: using an embedded cluster")
		var cluster *yarntest.Cluster
		if cluster, err = yarntest.Start(yarntest.Options{Stdout: os.Stdout}); err == nil {
			defer cluster.Close()
			client = cluster.Client()
		}
	}
	if err != nil {
		return err
	}
	defer client.Close()
	app, err := client.Submit(ctx, yarn.Application{Name: "hello", Master: yarn.Self("master")})
	if err != nil {
		return err
	}
	defer func() { _ = app.Discard() }() // after Ctrl-C, this kills it
	_, err = app.Watch(ctx, func(r yarn.Report) { log.Print(r) })
	return err
}

func master(ctx context.Context, am *allocator.Master) error {
	pool, err := am.NewPool(allocator.Profile{
		Name:   "greeters",
		Launch: func(context.Context, allocator.Container) (yarn.Process, error) { return yarn.Self("worker"), nil },
	})
	if err != nil {
		return err
	}
	pool.Resize(3)
	return pool.Wait(ctx)
}
