package main

import (
	"maps"
	"testing"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/placement/placementtest"
)

func TestGreedyKeepsTheRules(t *testing.T) {
	placementtest.Check(t, func() Greedy { return Greedy{} })
}

// A strategy is a function of its state, so one decision is tested by writing the state down.
func TestGreedyServesATaskOnce(t *testing.T) {
	plan, err := Greedy{}.Plan(placement.State{
		Need:  2,
		Hosts: []placement.Host{{Name: "a", Tasks: 1}, {Name: "b", Tasks: 1}, {Name: "c", Tasks: 1}},
		Tasks: []placement.Task{{ID: 1, Hosts: []string{"a", "b"}}, {ID: 2, Hosts: []string{"c"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := plan.Asks[0].Hosts, map[string]int{"a": 1, "c": 1}; !maps.Equal(got, want) {
		t.Errorf("asked for %v, want %v", got, want)
	}
}

func TestGreedyBeatsTheBaseline(t *testing.T) {
	suite := placementtest.Suite{Workloads: []placementtest.Workload{nightly()}, Seeds: []uint64{1}}
	table := suite.Compare(Greedy{}, placement.Proportional{})
	greedy := table.Mean(placementtest.Case{Strategy: "Greedy"})
	baseline := table.Mean(placementtest.Case{Strategy: "Proportional"})
	if table.Err != nil || greedy.Unfinished > 0 || greedy.Local < baseline.Local+20 {
		t.Errorf("want 20 points more locality than the baseline:\n%s", table)
	}
}
