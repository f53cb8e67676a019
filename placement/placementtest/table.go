package placementtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A Table is the outcome of a comparison. Print it, or read it in a test.
type Table struct {
	// Results has a line for each workload, load, scheduler and strategy, nested in that order.
	Results []Result
	// Err tells what was wrong with the input, or how a strategy failed. There are no results then.
	Err error
}

// A Result is how a strategy did in one case, as a mean over the seeds.
type Result struct {
	Case
	Score
}

// A Case names a line of a table.
type Case struct {
	_ [0]func()
	// Workload and Load are their names.
	Workload, Load string
	// Scheduler made the grants.
	Scheduler Scheduler
	// Strategy is named by its String method, or else by its type.
	Strategy string
}

// A Score is a mean over runs.
type Score struct {
	_ [0]func()
	// Runs counts them, and Unfinished those that were given up without the target.
	Runs, Unfinished int
	// Local is the percentage of tasks that the containers can run beside their data, out of as many as the target has
	// slots for. 100 is often out of reach: three containers cannot serve ten scattered tasks.
	Local float64
	// Time is how long the target took. An unfinished run counts with the time at which it was given up.
	Time time.Duration
	// Rows is the number of request rows sent to the ResourceManager.
	Rows float64
	// Cancelled is the number of requests withdrawn, those that moved to any host at the deadline included.
	Cancelled float64
	// Surplus is the containers that were granted and handed back, as a percentage of the target.
	Surplus float64
	// Reserved adds up how long each node was held for a container that did not fit, and closed to other applications.
	Reserved time.Duration
}

// Mean averages the results that match a case, whose empty fields match anything. If none does, Runs is zero.
func (t Table) Mean(like Case) Score {
	return t.meanOf(func(r Result) bool {
		return cmp.Or(like.Workload, r.Workload) == r.Workload && cmp.Or(like.Load, r.Load) == r.Load &&
			cmp.Or(like.Scheduler, r.Scheduler) == r.Scheduler && cmp.Or(like.Strategy, r.Strategy) == r.Strategy
	})
}

func (t Table) meanOf(matches func(Result) bool) Score {
	var scores []Score
	for _, r := range t.Results {
		if matches(r) {
			scores = append(scores, r.Score)
		}
	}
	return mean(scores)
}

func mean(scores []Score) Score {
	var m Score
	for _, s := range scores {
		m.Runs, m.Unfinished = m.Runs+s.Runs, m.Unfinished+s.Unfinished
		m.Local, m.Rows, m.Cancelled, m.Surplus = m.Local+s.Local, m.Rows+s.Rows, m.Cancelled+s.Cancelled, m.Surplus+s.Surplus
		m.Time, m.Reserved = m.Time+s.Time, m.Reserved+s.Reserved
	}
	if n := len(scores); n > 1 {
		f := float64(n)
		m.Local, m.Rows, m.Cancelled, m.Surplus = m.Local/f, m.Rows/f, m.Cancelled/f, m.Surplus/f
		m.Time, m.Reserved = m.Time/time.Duration(n), m.Reserved/time.Duration(n)
	}
	return m
}

// Summary returns the table with its workloads averaged into one, named "mean".
func (t Table) Summary() Table {
	summary := Table{Err: t.Err}
	for _, r := range t.Results {
		if r.Workload == t.Results[0].Workload {
			r.Score = t.meanOf(func(o Result) bool { return o.Load == r.Load && o.Scheduler == r.Scheduler && o.Strategy == r.Strategy })
			r.Workload = "mean"
			summary.Results = append(summary.Results, r)
		}
	}
	return summary
}

// String lays the results out in columns. With several workloads, their means follow.
func (t Table) String() string {
	if t.Err != nil {
		return "no comparison: " + t.Err.Error() + "\n"
	}
	results := t.Results
	if slices.ContainsFunc(results, func(r Result) bool { return r.Workload != results[0].Workload }) {
		results = slices.Concat(results, t.Summary().Results)
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "workload\tload\tscheduler\tstrategy\tlocal %\ttime s\t  rows\tcancelled\tsurplus %\treserved s")
	for _, r := range results {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%7.1f\t%6.1f\t%6.0f\t%9.0f\t%9.1f\t%10.0f", r.Workload, r.Load, r.Scheduler, r.Strategy,
			r.Local, r.Time.Seconds(), r.Rows, r.Cancelled, r.Surplus, r.Reserved.Seconds())
		if r.Unfinished > 0 {
			fmt.Fprintf(w, "  (%d of %d runs unfinished)", r.Unfinished, r.Runs)
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // A strings.Builder does not fail.
	return b.String()
}
