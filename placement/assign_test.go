package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/placement"
)

func TestAssignMakesAsManyTasksLocalAsPossible(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 3))
		s := randomState(r)
		var containers []string
		for i, h := range s.Hosts {
			s.Hosts[i].Held = r.IntN(3)
			containers = append(containers, slices.Repeat([]string{h.Name}, s.Hosts[i].Held)...)
		}
		assigned, local := placement.Assign(s.Tasks, containers, s.Slots)
		load, given, near := map[int]int{}, 0, 0
		for i, c := range assigned {
			if c < 0 {
				continue
			}
			given++
			load[c]++
			require.LessOrEqual(t, load[c], s.Slots)
			if slices.Contains(s.Tasks[i].Hosts, containers[c]) {
				near++
			}
		}
		require.Equal(t, covered(s, nil), local)
		require.Equal(t, local, near)
		require.Equal(t, min(len(s.Tasks), s.Slots*len(containers)), given)
	}
}

func TestHostIndexMatchesOtherSpellingsButNeverGuesses(t *testing.T) {
	names := []string{"a.dc1.example", "b.dc1.example", "b.dc2.example", "c", "10.0.0.1", "D.example"}
	index := placement.NewHostIndex(names)
	for hint, want := range map[string]string{
		"a": "a.dc1.example", " A.DC1.example. ": "a.dc1.example", "a.dc1.example:9866": "a.dc1.example",
		"c.example": "c", "d.example": "D.example", "10.0.0.1:9866": "10.0.0.1", "b.dc2.example": "b.dc2.example",
		"b": "", "a.dc2.example": "", "10": "", "10.0.0.2": "", "": "", "*": "",
	} {
		got := ""
		if i, ok := index.Find(hint); ok {
			got = names[i]
		}
		require.Equal(t, want, got, hint)
	}
}

func queueOf(lists ...[]string) *placement.Queue {
	return placement.NewQueue(withTasks(0, 1, lists...).Tasks)
}

func next(q *placement.Queue, host string) string {
	task, local, ok := q.Next(host)
	switch {
	case !ok:
		return "none"
	case local:
		return fmt.Sprint("local ", task.ID)
	default:
		return fmt.Sprint("remote ", task.ID)
	}
}

func TestWorkerFirstTakesTheTaskThatOnlyItHasNearby(t *testing.T) {
	q := queueOf([]string{"h1", "h2"}, []string{"h1", "h3"})
	q.Join("h1", 1)
	q.Join("h2", 1)
	require.Equal(t, "local 1", next(q, "h1"))
	require.Equal(t, "local 0", next(q, "h2"))
	require.Zero(t, q.Len())
}

func TestTaskIsKeptForItsOnlyWorkerUntilThatLeaves(t *testing.T) {
	q := queueOf([]string{"h1"}, []string{"h3"}, nil)
	q.Join("h1", 1)
	q.Join("h2", 1)
	require.Equal(t, []string{"remote 1", "remote 2", "none"}, []string{next(q, "h2"), next(q, "h2"), next(q, "h2")})
	require.Equal(t, 1, q.Len())
	q.Leave("h1", 1)
	require.Equal(t, "remote 0", next(q, "h2"))
}

func TestIdleWorkerHelpsWithABacklog(t *testing.T) {
	q := queueOf([]string{"h1"}, []string{"h1"}, []string{"h1"}, []string{"h1"})
	q.Join("h1", 2)
	q.Join("h2", 2)
	require.Equal(t, []string{"remote 2", "remote 3", "none"}, []string{next(q, "h2"), next(q, "h2"), next(q, "h2")})
	require.Equal(t, "local 0", next(q, "h1"))
}

func TestQueueMatchesOtherSpellingsOfAHost(t *testing.T) {
	q := queueOf([]string{"A"}, []string{"a.dc2.example"})
	q.Join("a.dc1.example", 1)
	require.Contains(t, []string{next(q, "a.dc1.example"), next(q, "a.dc1.example")}, "remote 1")
	require.Equal(t, "local 0", next(queueOf([]string{"A"}), "a.dc1.example"))
}

func TestQueueHandsOutEveryTaskOnceWhileWorkersComeAndGo(t *testing.T) {
	const hostCount = 5
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 4))
		q, waiting, workers := new(placement.Queue), map[int]placement.Task{}, hosts{}
		nearby := func(t placement.Task) int {
			return len(slices.DeleteFunc(slices.Clone(t.Hosts), func(h string) bool { return workers[h] == 0 }))
		}
		for id := range 300 {
			switch host, op := hostName(r.IntN(hostCount)), r.IntN(10); {
			case op < 4:
				waiting[id] = randomTask(r, id, hostCount)
				q.Add(waiting[id])
			case workers[host] == 0:
				workers[host]++
				q.Join(host, 1)
			case op < 6:
				workers[host]--
				q.Leave(host, 1)
			default:
				task, local, ok := q.Next(host)
				for _, other := range waiting {
					here := slices.Contains(other.Hosts, host)
					require.False(t, here && !local, "a local task was passed over")
					require.False(t, here && nearby(other) == 1 && nearby(task) > 1, "a task that only this host has was passed over")
					require.False(t, nearby(other) == 0 && !local && (!ok || nearby(task) > 0), "a task without a worker was passed over")
				}
				if ok {
					require.Contains(t, waiting, task.ID)
					require.Equal(t, slices.Contains(task.Hosts, host), local)
					delete(waiting, task.ID)
				}
			}
			require.Equal(t, len(waiting), q.Len())
		}
	}
}

func BenchmarkQueue(b *testing.B) {
	const workers = 100
	for name, dataHosts := range map[string]int{"spread": 1000, "hot": 3} {
		r := rand.New(rand.NewPCG(1, 5))
		tasks := make([]placement.Task, 40_000)
		for id := range tasks {
			tasks[id] = randomTask(r, id, dataHosts)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				q := placement.NewQueue(tasks)
				for w := range workers {
					q.Join(hostName(w), 1)
				}
				for w := 0; q.Len() > 0; w++ {
					q.Next(hostName(w % workers))
				}
			}
		})
	}
}
