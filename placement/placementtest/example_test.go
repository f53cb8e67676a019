package placementtest_test

import (
	"fmt"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/placement/placementtest"
)

func ExampleCompare() {
	job := placementtest.Workload{Name: "logs", Hosts: 200, Tasks: placementtest.Scatter(50, 200)}
	table := placementtest.Compare(job, placement.Proportional{}, placement.ReplicaAware{})

	// fmt.Print(table) shows every line. A test reads the figures that it cares about.
	ours := table.Mean(placementtest.Case{Strategy: "ReplicaAware"})
	baseline := table.Mean(placementtest.Case{Strategy: "Proportional"})
	fmt.Println(ours.Runs, "runs, more local:", ours.Local > baseline.Local)
	// Output: 18 runs, more local: true
}

// The blocks of a real input, on a cluster with a load of your own.
func ExampleSuite_Compare() {
	blocks := []placement.Task{
		{ID: 0, Hosts: []string{"db1", "db2"}},
		{ID: 1, Hosts: []string{"db2", "db3"}},
		{ID: 2, Hosts: []string{"db4"}},
	}
	suite := placementtest.Suite{
		Workloads:  []placementtest.Workload{{Name: "orders", Hosts: 500, Tasks: func(uint64) []placement.Task { return blocks }}},
		Loads:      []placementtest.Load{{Name: "half", Used: 0.5}},
		Schedulers: []placementtest.Scheduler{placementtest.Fair},
	}
	for _, r := range suite.Compare(placement.ReplicaAware{}).Results {
		fmt.Printf("%s: %.0f%% local\n", r.Strategy, r.Local)
	}
	// Output: ReplicaAware: 100% local
}
