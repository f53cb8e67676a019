package site

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spindle-yarn/spindle/yarn"
)

// A Role is one of the things that a program does, given the rest of its arguments.
type Role func(ctx context.Context, args []string) error

// Self starts this program in one of the roles given to [Main]. The role looks like a flag, so that no argument of a
// user's can be taken for one.
func Self(role string, args ...string) yarn.Process {
	return yarn.Self(append([]string{rolePrefix + role}, args...)...)
}

const rolePrefix = "-role="

// Main runs the submitter, or the role that [Self] named, and exits with 1 if that fails. Ctrl-C cancels the context
// and gives the status 130; a second one ends the program at once.
func Main(name string, submitter Role, roles map[string]Role) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	role, args := submitter, os.Args[1:]
	if len(args) > 0 && strings.HasPrefix(args[0], rolePrefix) && roles[args[0][len(rolePrefix):]] != nil {
		role, args = roles[args[0][len(rolePrefix):]], args[1:]
	} else {
		log.SetFlags(0)
		log.SetPrefix(name + ": ")
	}
	switch err := role(ctx, args); {
	case err == nil:
	case ctx.Err() != nil:
		log.Print("interrupted")
		os.Exit(130)
	default:
		log.Fatal(err)
	}
}

// Flags returns a flag set that has -priority, -tags and -queue, which fill in app.
func Flags(usage string, app *yarn.Application) *flag.FlagSet {
	flags := flag.NewFlagSet(app.Name, flag.ExitOnError)
	flags.Usage = func() {
		_, _ = flags.Output().Write([]byte(usage + "\n"))
		flags.PrintDefaults()
	}
	flags.Func("priority", "the application's priority `N`; higher goes first (default: the queue's)", func(text string) error {
		n, err := strconv.Atoi(text)
		app.Priority = &n
		return errors.Unwrap(err)
	})
	flags.Func("tags", "the application's tags, as a comma `list`", func(text string) error {
		app.Tags = append(app.Tags, yarn.ParseTags(text)...)
		return nil
	})
	flags.StringVar(&app.Queue, "queue", "", "the `queue` to submit to")
	flags.StringVar(&app.Binary, "binary", "", "the `path` of a build of this program for the cluster, if this one cannot run there")
	return flags
}

// Run submits the application and reports on it until it ends. If it succeeds, then is called, unless it is nil, while
// the staging folder can still be read. Nothing is left of the application afterwards, even if ctx ends first.
func Run(ctx context.Context, client *yarn.Client, application yarn.Application, then func(*yarn.App) error) error {
	application.KeepFolder = then != nil
	app, err := client.Submit(ctx, application)
	if err != nil {
		return err
	}
	defer func() {
		if err := app.Discard(); err != nil {
			log.Print(err)
		}
	}()
	log.Print("submitted ", app.ID())
	announced := false
	_, err = app.Watch(ctx, func(r yarn.Report) {
		if r.State == yarn.StateRunning && r.TrackingURL != "" && !announced {
			announced = true
			log.Print("status page: ", r.TrackingURL)
		}
		if r.Finished.IsZero() || r.FinalStatus == yarn.FinalSucceeded { // a failure is the error
			log.Print(r)
		}
	})
	if err != nil || then == nil {
		return err
	}
	return then(app)
}
