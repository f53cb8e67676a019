package main

import "github.com/spindle-yarn/spindle/placement"

// Greedy puts each container on the host that has the data of the most tasks which no container serves yet. Unlike
// [placement.ReplicaAware] it never moves a task to another of its replicas to make room.
type Greedy struct{}

// Plan implements [placement.Strategy].
func (Greedy) Plan(s placement.State) (placement.Plan, error) {
	work := newUnserved(s)
	for _, h := range s.Hosts {
		for range h.Held {
			work.serve(h.Name)
		}
	}
	// Pending requests are part of the need, so the plan is made afresh. The pool works out what to cancel.
	ask := placement.Ask{Hosts: map[string]int{}, Strict: true}
	for ask.Count < s.Need {
		best, most := "", 0
		for _, h := range s.Hosts { // sorted, so that ties always go the same way
			if n := work.count[h.Name]; n > most && hasRoom(s, h, ask.Hosts[h.Name]) {
				best, most = h.Name, n
			}
		}
		if most == 0 {
			break // The pool asks for the rest on any host.
		}
		work.serve(best)
		ask.Hosts[best]++
		ask.Count++
	}
	return placement.Plan{Asks: []placement.Ask{ask}}, nil
}

func hasRoom(s placement.State, h placement.Host, planned int) bool {
	return !h.Full && (h.Room == 0 || planned < h.Room) && (s.MaxPerHost == 0 || h.Held+planned < s.MaxPerHost)
}

// unserved is the tasks that have no slot beside their data yet.
type unserved struct {
	slots  int
	count  map[string]int
	tasks  map[string][]placement.Task // empty when the work was given as counts
	served map[int]bool
}

func newUnserved(s placement.State) *unserved {
	u := &unserved{slots: max(s.Slots, 1), count: map[string]int{}, tasks: map[string][]placement.Task{}, served: map[int]bool{}}
	for _, h := range s.Hosts {
		u.count[h.Name] = h.Tasks
	}
	for _, t := range s.Tasks {
		for _, host := range t.Hosts {
			u.tasks[host] = append(u.tasks[host], t)
		}
	}
	return u
}

// serve fills the slots of one container on a host. Its tasks then count on their other hosts no longer.
func (u *unserved) serve(host string) {
	free := u.slots
	for _, t := range u.tasks[host] {
		if free > 0 && !u.served[t.ID] {
			u.served[t.ID] = true
			free--
			for _, replica := range t.Hosts {
				u.count[replica]--
			}
		}
	}
	// Counts cannot tell which tasks those were, or where else they have data.
	u.count[host] = max(u.count[host]-free, 0)
}
