package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/placement"
)

// BenchmarkReplicaAware plans shapes on which augmenting paths are long or fail. Each should cost a small multiple of
// reading its input: first from nothing, then after the hosts that were full have emptied and the need has halved.
func BenchmarkReplicaAware(b *testing.B) {
	for _, c := range []struct {
		name                                string
		hosts, tasks, replicas, slots, need int
		fullEvery, room                     int
	}{
		{"tight", 5000, 100_001, 3, 4, 25_000, 0, 0},
		{"too-many-containers", 5000, 100_001, 3, 4, 50_000, 0, 0},
		{"half-full", 5000, 100_000, 3, 4, 25_000, 2, 0},
		{"little-room", 5000, 100_000, 3, 4, 25_000, 10, 5},
		{"one-replica", 5000, 100_000, 1, 4, 25_000, 10, 0},
		{"two-replicas", 5000, 20_000, 2, 4, 5000, 10, 0},
		{"medium", 5000, 10_000, 3, 4, 2500, 10, 0},
		{"sparse", 5000, 5000, 3, 1, 5000, 3, 1},
		{"wide-containers", 5000, 100_000, 3, 32, 3200, 10, 0},
		{"three-hosts", 3, 100_000, 2, 4, 25_000, 3, 0},
	} {
		s := placement.State{Need: c.need, Slots: c.slots, TotalTasks: c.tasks}
		for h := range c.hosts {
			s.Hosts = append(s.Hosts, placement.Host{Name: fmt.Sprintf("h%04d", h), Room: c.room, Full: c.fullEvery > 0 && h%c.fullEvery == 0})
		}
		r := rand.New(rand.NewPCG(1, 6))
		for id := range c.tasks {
			t := placement.Task{ID: id}
			for len(t.Hosts) < c.replicas {
				if h := &s.Hosts[r.IntN(c.hosts)]; !slices.Contains(t.Hosts, h.Name) {
					t.Hosts, h.Tasks = append(t.Hosts, h.Name), h.Tasks+1
				}
			}
			s.Tasks = append(s.Tasks, t)
		}
		later := s
		later.Need, later.Widen, later.Hosts = s.Need/2, true, slices.Clone(s.Hosts)
		for i := range later.Hosts {
			later.Hosts[i].Full, later.Hosts[i].Held = false, i%2
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				delta := new(placement.Delta)
				for _, state := range []placement.State{s, later} {
					state.Delta = delta
					delta.Call++
					_, err := placement.ReplicaAware{}.Plan(state)
					require.NoError(b, err)
				}
			}
		})
	}
}
