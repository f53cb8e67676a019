// Command locality compares the library's strategies on the simulated schedulers, and prints the figures of
// docs/performance.md.
//
//	go run ./internal/cmd/locality [-seeds 1,2,3] [-patient] [-all] [-svg FILE]
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/placement/placementtest"
)

// The strategies, as a table names them.
const (
	anyHost      = "AnyHost"
	proportional = "Proportional"
	replicaAware = "ReplicaAware"
)

func main() {
	var suite placementtest.Suite
	flag.Func("seeds", "comma-separated seeds (default 1,2,3, which are those for tuning)", func(list string) error {
		for field := range strings.SplitSeq(list, ",") {
			seed, err := strconv.ParseUint(strings.TrimSpace(field), 10, 64)
			if err != nil {
				return err
			}
			suite.Seeds = append(suite.Seeds, seed)
		}
		return nil
	})
	all := flag.Bool("all", false, "print every workload, not only their mean")
	svg := flag.String("svg", "", "write the chart to this `file`")
	flag.BoolVar(&suite.Patient, "patient", false, "put the deadline off while preferred hosts keep granting")
	flag.Parse()
	if err := run(os.Stdout, suite, *all, *svg); err != nil {
		fmt.Fprintln(os.Stderr, "locality:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, suite placementtest.Suite, all bool, svg string) error {
	table := suite.Compare(placementtest.AnyHost{}, placement.Proportional{}, placement.ReplicaAware{})
	if table.Err != nil {
		return table.Err
	}
	if all {
		fmt.Fprintln(w, table)
	} else {
		fmt.Fprintln(w, table.Summary())
	}
	printWorst(w, table)
	if svg == "" {
		return nil
	}
	return os.WriteFile(svg, chart(table), 0o644)
}

// printWorst lists the cases in which the default strategy is behind the baseline, and its longest wait.
func printWorst(w io.Writer, table placementtest.Table) {
	var slowest placementtest.Result
	for _, ours := range table.Results {
		if ours.Strategy != replicaAware {
			continue
		}
		other := ours.Case
		other.Strategy = proportional
		if base := table.Mean(other); ours.Local < base.Local {
			fmt.Fprintf(w, "below %s: %s, %s, %s: %.1f against %.1f\n", proportional, ours.Workload, ours.Load, ours.Scheduler, ours.Local, base.Local)
		}
		other.Strategy = anyHost
		if ours.Time -= table.Mean(other).Time; ours.Time > slowest.Time {
			slowest = ours
		}
	}
	fmt.Fprintf(w, "furthest behind %s: %s, %s, %s: %.1f s\n", anyHost, slowest.Workload, slowest.Load, slowest.Scheduler, slowest.Time.Seconds())
}
