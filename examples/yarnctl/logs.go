package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"

	"github.com/spindle-yarn/spindle/yarn"
)

// logsOutput is what logs prints as JSON.
type logsOutput struct {
	Logs []logText `json:"logs"`
	// Aggregated is where the logs of an ended application went.
	Aggregated string `json:"aggregated,omitempty"`
}

type logText struct {
	Container yarn.ContainerID `json:"container"`
	Node      string           `json:"node"`
	File      string           `json:"file"`
	Text      string           `json:"text"`
}

func (c *ctl) logs(flags *flag.FlagSet) action {
	var files []string
	listFlag(flags, "file", &files)
	tail := flags.Int64("tail", 0, "")
	return func(ctx context.Context, args []string) error {
		only, notContainer := yarn.ParseContainerID(args[0])
		if notContainer == nil {
			args[0] = only.Attempt.Application.String()
		}
		app, err := c.attach(ctx, args[0])
		if err != nil {
			return err
		}
		r, err := app.Report(ctx)
		if err != nil {
			return err
		}
		if r.State.Ended() {
			return c.printAggregated(ctx, app)
		}
		containers, err := c.knownContainers(ctx, app, r)
		if err != nil {
			return err
		}
		if notContainer == nil {
			containers = slices.DeleteFunc(containers, func(c yarn.Container) bool { return c.ID != only })
			if len(containers) == 0 {
				return fmt.Errorf("%s is neither running nor among the master's recent exits, so its node is not known", only)
			}
		}
		if len(containers) == 0 {
			return fmt.Errorf("there is no container yet: %s", r)
		}
		if len(files) == 0 {
			files = []string{"stdout", "stderr"}
		}
		return c.printLogs(ctx, containers, files, *tail)
	}
}

// knownContainers adds to the live containers those that have lately ended,
// which only a master that serves its status can name.
func (c *ctl) knownContainers(ctx context.Context, app *yarn.App, r yarn.Report) ([]yarn.Container, error) {
	containers, err := app.Containers(ctx)
	if status, _ := c.masterStatus(ctx, r); status != nil {
		for _, pool := range status.Pools {
			for _, w := range pool.RecentExits {
				if page, err := url.Parse(w.Container.LogURL); err == nil && page.Host != "" {
					containers = append(containers, yarn.Container{ID: w.Container.ID, Node: w.Container.Node, HTTPAddress: page.Host})
				}
			}
		}
	}
	slices.SortStableFunc(containers, func(a, b yarn.Container) int {
		return cmp.Or(cmp.Compare(a.ID.Attempt.Sequence, b.ID.Attempt.Sequence), cmp.Compare(a.ID.Sequence, b.ID.Sequence))
	})
	return slices.CompactFunc(containers, func(a, b yarn.Container) bool { return a.ID == b.ID }), err
}

// printLogs carries on past a node that fails, and past a container that has not started.
func (c *ctl) printLogs(ctx context.Context, containers []yarn.Container, files []string, tail int64) error {
	var output logsOutput
	var failures, missing error
	for _, container := range containers {
		for _, file := range files {
			text, err := c.printLog(ctx, container, file, tail)
			switch {
			case err == nil:
				output.Logs = append(output.Logs, logText{container.ID, container.Node, file, text})
			case ctx.Err() != nil:
				return err
			case errors.Is(err, fs.ErrNotExist):
				missing = err
			default:
				failures = errors.Join(failures, err)
			}
		}
	}
	if len(output.Logs) == 0 {
		return cmp.Or(failures, missing)
	}
	return errors.Join(failures, c.print(output))
}

// printLog streams a log under a heading or, for JSON, returns it.
func (c *ctl) printLog(ctx context.Context, container yarn.Container, file string, tail int64) (string, error) {
	log, err := c.client.Log(ctx, container, file, tail)
	if err != nil {
		return "", err
	}
	defer log.Close()
	if c.json {
		text, err := io.ReadAll(log)
		return string(text), err
	}
	fmt.Fprintf(c.out, "==> %s on %s: %s <==\n", container.ID, container.Node, file)
	_, err = io.Copy(c.out, log)
	fmt.Fprintln(c.out)
	return "", err
}

func (c *ctl) printAggregated(ctx context.Context, app *yarn.App) error {
	folder, err := app.AggregatedLogs(ctx)
	if err != nil {
		return fmt.Errorf("%s has ended: %w", app.ID(), err)
	}
	return c.print(logsOutput{Logs: []logText{}, Aggregated: folder}, table{
		{fmt.Sprintf("%s has ended, and its logs are aggregated in %s", app.ID(), folder)},
		{"Read them with: yarn logs -applicationId " + app.ID().String()},
	})
}
