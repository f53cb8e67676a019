// Squares adds up squares, slowly, on three workers. The job is a pretext: the
// point is main_test.go, which rehearses this master against a cluster's faults.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/spindle-yarn/spindle/allocator"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

const workers = 3

// A job is the numbers from 1 to last, each of which takes a worker some time.
type job struct {
	last int
	each time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := job{last: 30, each: 50 * time.Millisecond}.run(ctx, os.Args, os.Stderr)
	stop()
	os.Exit(status)
}

// run takes all that it needs of its process as arguments, so that a test can call it as a container.
func (j job) run(ctx context.Context, args []string, stderr io.Writer) int {
	logger := slog.New(slog.NewTextHandler(stderr, nil))
	var err error
	switch args[len(args)-1] {
	case "master":
		err = allocator.Run(ctx, allocator.Options{Logger: logger}, func(ctx context.Context, am *allocator.Master) error {
			sum, err := j.master(ctx, am)
			if err == nil {
				logger.Info("finished", "sum", sum)
			}
			return err
		})
	case "worker":
		err = j.worker(ctx)
	default:
		err = submit(ctx)
	}
	if err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return 0
}

func application() yarn.Application {
	return yarn.Application{Name: "squares", Master: yarn.Self("master"), Attempts: 2, KeepContainers: true}
}

func submit(ctx context.Context) error {
	client, err := yarnhdfs.Connect(ctx)
	if errors.Is(err, yarn.ErrNoConfig) {
		log.Print("no Hadoop configuration: using an embedded cluster")
		var cluster *yarntest.Cluster
		if cluster, err = yarntest.Start(yarntest.Options{}); err == nil {
			defer cluster.Close()
			client = cluster.Client()
		}
	}
	if err != nil {
		return err
	}
	defer client.Close()
	app, err := client.Submit(ctx, application())
	if err != nil {
		return err
	}
	defer func() { _ = app.Discard() }()
	_, err = app.Watch(ctx, func(r yarn.Report) { log.Print(r) })
	return err
}

// master keeps no state, so a second attempt starts the sum again, with the workers of the first.
func (j job) master(ctx context.Context, am *allocator.Master) (sum int, err error) {
	pool, err := am.NewPool(allocator.Profile{
		Name:   "squarers",
		Launch: func(context.Context, allocator.Container) (yarn.Process, error) { return yarn.Self("worker"), nil },
	})
	if err != nil {
		return 0, err
	}
	pool.Resize(workers)

	todo, squares := make(chan int, j.last), make(chan int, j.last)
	for n := range j.last {
		todo <- n + 1
	}
	go func() {
		for {
			conn, err := am.Listener().Accept()
			if err != nil {
				return
			}
			go j.feed(ctx, conn, todo, squares)
		}
	}()
	failed := make(chan error, 1)
	go func() { failed <- pool.Wait(ctx) }()
	for range j.last {
		select {
		case square := <-squares:
			sum += square
		case err := <-failed:
			return 0, fmt.Errorf("the workers ended before the work: %w", err)
		}
	}
	return sum, nil
}

// feed gives one worker numbers, and puts back one that it does not answer.
func (j job) feed(ctx context.Context, conn net.Conn, todo chan int, squares chan<- int) {
	defer conn.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-todo:
			var square int
			err := conn.SetDeadline(time.Now().Add(j.each + time.Minute))
			if err == nil {
				_, err = fmt.Fprintln(conn, n)
			}
			if err == nil {
				_, err = fmt.Fscanln(conn, &square)
			}
			if err != nil {
				todo <- n
				return
			}
			squares <- square
		}
	}
}

// worker serves whichever master there is, until it is stopped or the application ends.
func (j job) worker(ctx context.Context) error {
	session, err := yarn.NewSession(ctx, yarn.SessionOptions{})
	if err != nil {
		return err
	}
	defer session.Close()
	for {
		conn, err := session.DialMaster(ctx)
		if err != nil {
			return err
		}
		j.serve(ctx, conn)
	}
}

func (j job) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	for {
		var n int
		if _, err := fmt.Fscanln(conn, &n); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(j.each):
			fmt.Fprintln(conn, n*n) // If it is lost, the next read fails.
		}
	}
}
