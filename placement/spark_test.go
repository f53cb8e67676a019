package placement_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/placement"
)

type hints struct {
	Slots   int               `json:"task_slots_per_container"`
	Total   int               `json:"tasks_with_locality"`
	PerHost map[string]int    `json:"tasks_per_host"`
	Racks   map[string]string `json:"rack_of_host"`
}

func (h hints) state(need int, running map[string]int, pending [][]string) placement.State {
	s := placement.State{Need: need, Slots: h.Slots, TotalTasks: h.Total}
	for _, name := range slices.Sorted(maps.Keys(h.Racks)) {
		n, hinted := h.PerHost[name]
		s.Hosts = append(s.Hosts, placement.Host{Name: name, Rack: h.Racks[name], Tasks: n, Hinted: hinted, Held: running[name]})
	}
	for _, hosts := range pending {
		s.Pending = append(s.Pending, placement.Ask{Count: 1, Hosts: totals([][]string{hosts})})
	}
	return s
}

func totals(lists [][]string) map[string]int {
	sum := map[string]int{}
	for _, host := range slices.Concat(lists...) {
		sum[host]++
	}
	return sum
}

func readCases[Case any](t *testing.T, name string) []Case {
	t.Helper()
	f, err := os.Open("testdata/" + name)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	var cases []Case
	for lines := json.NewDecoder(f); lines.More(); {
		var c Case
		require.NoError(t, lines.Decode(&c))
		cases = append(cases, c)
	}
	require.NotEmpty(t, cases)
	return cases
}

type sparkRequest struct{ Hosts, Racks []string }

// asSparkRequests spells out a table as Spark would: request i lists the hosts that may take at least i containers.
func asSparkRequests(changes placement.Changes, racks map[string]string) []sparkRequest {
	requests := []sparkRequest{}
	for _, a := range slices.Backward(changes.Add) { // Spark puts the any-host ones first
		for i := range a.Count {
			r := sparkRequest{[]string{}, []string{}}
			for _, host := range slices.Sorted(maps.Keys(a.Hosts)) {
				if a.Hosts[host] > i {
					r.Hosts, r.Racks = append(r.Hosts, host), append(r.Racks, racks[host])
				}
			}
			slices.Sort(r.Racks)
			r.Racks = slices.Compact(r.Racks)
			requests = append(requests, r)
		}
	}
	return requests
}

func TestProportionalPlacesAsSparkDoes(t *testing.T) {
	type placementCase struct {
		hints
		Name     string
		Wanted   int            `json:"containers_wanted"`
		Running  map[string]int `json:"running_per_host"`
		Pending  [][]string     `json:"pending_host_lists"`
		Expected []sparkRequest
	}
	for _, c := range readCases[placementCase](t, "placement.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			s := c.state(c.Wanted+len(c.Pending), c.Running, c.Pending)
			changes := reconcile(t, placement.Proportional{}, s)
			require.Empty(t, changes.Cancel)
			require.Empty(t, changes.Update)
			require.Equal(t, c.Expected, asSparkRequests(changes, c.Racks))
			for _, a := range changes.Add {
				require.False(t, a.Strict)
			}
		})
	}
}

type loopStep struct {
	hints
	Op         string
	Target     int
	ID         json.RawMessage
	Containers []struct {
		ID   json.RawMessage
		Host string
	}
	Expected struct {
		Stale          int `json:"cancelled_stale"`
		AnyHost        int `json:"cancelled_any_host"`
		Local          int `json:"cancelled_local"`
		Added, Running int
		Pending        [][]string
		Kept           []json.RawMessage
	}
}

func TestReconcileCancelsAsSparkDoes(t *testing.T) {
	type scenario struct {
		hints
		Name  string
		Steps []loopStep
	}
	for _, c := range readCases[scenario](t, "loop.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			var pending [][]string
			target, running := 0, map[string][]string{} // the host of each container, by id
			for _, step := range c.Steps {
				switch step.Op {
				case "set_target":
					target, c.Total, c.PerHost = step.Target, step.Total, step.PerHost
					continue
				case "update":
					held := totals(slices.Collect(maps.Values(running)))
					checkUpdate(t, c.state(max(0, target-len(running)), held, pending), step)
					pending = step.Expected.Pending
				case "grant":
					for _, g := range step.Containers {
						if slices.ContainsFunc(step.Expected.Kept, func(id json.RawMessage) bool { return slices.Equal(id, g.ID) }) {
							running[string(g.ID)] = []string{g.Host}
						}
					}
					pending = step.Expected.Pending
				case "complete":
					delete(running, string(step.ID))
				default:
					t.Fatalf("unknown op %q", step.Op)
				}
				require.Len(t, running, step.Expected.Running)
			}
		})
	}
}

func checkUpdate(t *testing.T, s placement.State, step loopStep) {
	t.Helper()
	want := step.Expected
	changes := reconcile(t, placement.Proportional{}, s)
	after := applied(s, changes)
	require.Equal(t, len(want.Pending), count(after.Pending))
	require.Zero(t, reconcile(t, placement.Proportional{}, after), "planning again changes nothing")

	// With no container missing, Spark stops after what the target takes. We go on, and list those cancellations later.
	missing := s.Need > len(s.Pending)
	cancelled, survivors := map[placement.Class]int{}, slices.Clone(s.Pending)
	for i, c := range changes.Cancel {
		if missing || i < len(s.Pending)-s.Need {
			require.Equal(t, !missing, c.Reason == placement.TargetFell)
			cancelled[c.Class] += c.Count
			survivors[c.Index].Count -= c.Count
		}
	}
	require.Equal(t, []int{want.Stale, want.AnyHost, want.Local},
		[]int{cancelled[placement.Stale], cancelled[placement.AnyHost], cancelled[placement.Local]})
	if missing {
		require.Equal(t, want.Added, count(changes.Add))
		survivors = after.Pending
	}
	require.Equal(t, totals(want.Pending), hostTotals(survivors))
}
