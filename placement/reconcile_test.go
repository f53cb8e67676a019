package placement_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/placement"
)

type hosts = map[string]int

func reconcile(t require.TestingT, strategy placement.Strategy, s placement.State) placement.Changes {
	plan, err := strategy.Plan(s)
	require.NoError(t, err)
	require.NoError(t, plan.Validate(s))
	return placement.Reconcile(s, plan)
}

// applied is the state once the changes are made.
func applied(s placement.State, c placement.Changes) placement.State {
	s.Pending = slices.Clone(s.Pending)
	for _, cancel := range c.Cancel {
		s.Pending[cancel.Index].Count -= cancel.Count
	}
	for _, u := range c.Update {
		s.Pending[u.Index] = u.Ask
	}
	s.Pending = slices.DeleteFunc(append(s.Pending, c.Add...), func(a placement.Ask) bool { return a.Count == 0 })
	return s
}

func count(asks []placement.Ask) int {
	n := 0
	for _, a := range asks {
		n += a.Count
	}
	return n
}

func hostTotals(asks []placement.Ask) hosts {
	sum := hosts{}
	for _, a := range asks {
		for host, n := range a.Hosts {
			if a.Count > 0 {
				sum[host] += n
			}
		}
	}
	return sum
}

// counted is a state over hosts h1 to h4 with the given task counts.
func counted(need, slots, total int, perHost hosts, pending ...placement.Ask) placement.State {
	all := hosts{"h1": 0, "h2": 0, "h3": 0, "h4": 0}
	maps.Copy(all, perHost)
	s := placement.State{Need: need, Slots: slots, TotalTasks: total, Pending: pending}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		s.Hosts = append(s.Hosts, placement.Host{Name: name, Tasks: all[name]})
	}
	return s
}

func forBothStrategies(t *testing.T, test func(t *testing.T, strategy placement.Strategy, strict bool)) {
	t.Run("Proportional", func(t *testing.T) { test(t, placement.Proportional{}, false) })
	t.Run("ReplicaAware", func(t *testing.T) { test(t, placement.ReplicaAware{}, true) })
}

func TestAnyHostRequestsStayWhenTheTargetGrows(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, _ bool) {
		changes := reconcile(t, strategy, counted(11, 1, 0, nil, placement.Ask{Count: 10}))
		require.Equal(t, placement.Changes{Add: []placement.Ask{{Count: 1}}}, changes)
	})
}

func TestAnyHostRequestsMakeJustEnoughRoomForLocatedOnes(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, _ bool) {
		s := counted(11, 1, 3, hosts{"h1": 2, "h3": 1}, placement.Ask{Count: 10})
		changes := reconcile(t, strategy, s)
		require.Equal(t, []placement.Cancellation{{Count: 2, Class: placement.AnyHost, Reason: placement.Upgraded}}, changes.Cancel)
		require.Len(t, changes.Add, 1)
		require.Equal(t, 3, changes.Add[0].Count)
		require.Zero(t, reconcile(t, strategy, applied(s, changes)))
	})
}

func TestTasksThatPendingRequestsServeAreNotAskedForAgain(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, strict bool) {
		s := counted(3, 2, 4, hosts{"h1": 4}, placement.Ask{Count: 2, Hosts: hosts{"h1": 2}, Strict: strict})
		require.Equal(t, placement.Changes{Add: []placement.Ask{{Count: 1}}}, reconcile(t, strategy, s))
	})
}

func TestFallingTargetCancelsStaleThenAnyHostThenLocal(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, strict bool) {
		s := counted(3, 1, 2, hosts{"h1": 2},
			placement.Ask{Count: 2, Hosts: hosts{"h1": 2}, Strict: strict},
			placement.Ask{Count: 2},
			placement.Ask{Count: 2, Hosts: hosts{"h2": 2}, Strict: strict})
		stale := placement.Cancellation{Index: 2, Count: 2, Class: placement.Stale, Reason: placement.TargetFell}
		anyHost := placement.Cancellation{Index: 1, Count: 1, Class: placement.AnyHost, Reason: placement.TargetFell}
		require.Equal(t, placement.Changes{Cancel: []placement.Cancellation{stale, anyHost}}, reconcile(t, strategy, s))

		s.Need, anyHost.Count = 1, 2
		local := placement.Cancellation{Index: 0, Count: 1, Class: placement.Local, Reason: placement.TargetFell}
		changes := reconcile(t, strategy, s)
		require.Equal(t, []placement.Cancellation{stale, anyHost, local}, changes.Cancel)
		require.Empty(t, changes.Add)
	})
}

func TestStaleRequestsAreReplacedThoughNoContainerIsMissing(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, strict bool) {
		s := counted(3, 1, 2, hosts{"h1": 2}, placement.Ask{Count: 4, Hosts: hosts{"h2": 4}, Strict: strict})
		require.Equal(t, placement.Changes{
			Cancel: []placement.Cancellation{
				{Count: 1, Class: placement.Stale, Reason: placement.TargetFell},
				{Count: 3, Class: placement.Stale, Reason: placement.NotNeeded},
			},
			Add: []placement.Ask{{Count: 2, Hosts: hosts{"h1": 2}, Strict: strict}, {Count: 1}},
		}, reconcile(t, strategy, s))
	})
}

func TestAnyHostRequestsAreUpgradedThoughNoContainerIsMissing(t *testing.T) {
	forBothStrategies(t, func(t *testing.T, strategy placement.Strategy, strict bool) {
		s := counted(5, 1, 2, hosts{"h1": 2}, placement.Ask{Count: 1}, placement.Ask{Count: 4})
		require.Equal(t, placement.Changes{
			Cancel: []placement.Cancellation{
				{Index: 0, Count: 1, Class: placement.AnyHost, Reason: placement.Upgraded},
				{Index: 1, Count: 1, Class: placement.AnyHost, Reason: placement.Upgraded},
			},
			Add: []placement.Ask{{Count: 2, Hosts: hosts{"h1": 2}, Strict: strict}},
		}, reconcile(t, strategy, s))
	})
}

func TestAskThatGrowsIsChangedInPlace(t *testing.T) {
	s := counted(3, 1, 3, hosts{"h1": 2, "h2": 1}, placement.Ask{Count: 2, Hosts: hosts{"h1": 2}, Strict: true})
	grown := placement.Ask{Count: 3, Hosts: hosts{"h1": 2, "h2": 1}, Strict: true}
	require.Equal(t, placement.Changes{Update: []placement.Update{{Ask: grown}}}, reconcile(t, placement.ReplicaAware{}, s))
}

func TestPlanAboveTheNeedIsCut(t *testing.T) {
	plan := placement.Plan{Asks: []placement.Ask{{Count: 5, Hosts: hosts{"h1": 5}}}}
	require.Equal(t, 2, count(placement.Reconcile(counted(2, 1, 5, hosts{"h1": 5}), plan).Add))
}

func TestInvalidPlansAreNamed(t *testing.T) {
	for want, ask := range map[string]placement.Ask{
		"ask 0 has the negative count -1":                  {Count: -1},
		"above the need of 2":                              {Count: 3},
		`names "a", which is not among the state's hosts`:  {Count: 1, Hosts: hosts{"a": 1, "b": 1, "h1": 1}},
		`has the negative count -2 for host "h1"`:          {Count: 1, Hosts: hosts{"h1": -2}},
		"is strict but lists no host, so its 1 containers": {Count: 1, Strict: true, Hosts: hosts{"h1": 0}},
	} {
		require.ErrorContains(t, placement.Plan{Asks: []placement.Ask{ask}}.Validate(counted(2, 1, 0, nil)), want)
	}
}

func TestInvalidWorkIsNamed(t *testing.T) {
	for want, w := range map[string]placement.Work{
		"both Tasks and counts": {Tasks: []placement.Task{{}}, PerHost: hosts{"h1": 1}},
		"a Total of -1":         {Total: -1},
		`-3 tasks on host "h1"`: {PerHost: hosts{"h1": -3}},
		"two tasks with ID 7":   {Tasks: []placement.Task{{ID: 7}, {ID: 8}, {ID: 7}}},
	} {
		require.ErrorContains(t, w.Validate(), want)
	}
	require.NoError(t, placement.Work{}.Validate())
}

func TestClonedWorkSharesNothing(t *testing.T) {
	w := placement.Work{Tasks: []placement.Task{{ID: 1, Hosts: []string{"h1"}}}, PerHost: hosts{"h1": 1}}
	clone := w.Clone()
	w.Tasks[0].Hosts[0], w.Tasks[0].ID, w.PerHost["h1"] = "h2", 2, 2
	require.Equal(t, placement.Work{Tasks: []placement.Task{{ID: 1, Hosts: []string{"h1"}}}, PerHost: hosts{"h1": 1}}, clone)
}
