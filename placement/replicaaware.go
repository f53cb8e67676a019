package placement

import "math"

// ReplicaAware is the default strategy. It puts each container where it adds most to a maximum matching of tasks to
// slots, so that it does not ask two replicas' hosts for the same task, and it asks strictly. It plans around hosts
// that are full, and leaves for any host the containers that no task needs nearby.
//
// Given counts in place of tasks, it shares the containers among the hosts by their counts.
//
// Within a pool it keeps its matching from call to call, so that a small change costs little and moves few requests.
// The value itself has no state, and pools may share it.
type ReplicaAware struct {
	_ [0]func()
}

// Plan implements [Strategy].
func (ReplicaAware) Plan(s State) (Plan, error) {
	var l layout
	if len(s.Tasks) > 0 {
		l = plannerFor(s).plan(s)
	} else {
		if s.Delta != nil {
			s.Delta.planner = nil
		}
		l = planByCounts(s)
	}
	ask := l.ask(s)
	if ask.Count == 0 || len(ask.Hosts) == 0 {
		return Plan{}, nil
	}
	return Plan{Asks: []Ask{ask}}, nil
}

// A layout is containers planned on hosts with room, and a way to value further ones.
type layout struct {
	planned []int // by host
	total   int
	// cut is the least that a planned container is worth, or 1 if the plan is short of the need.
	cut int
	// blocked is the number of further containers that the tasks left over could use, if their hosts had room.
	blocked int
	// gainOverHeld and gainOverPlan give the tasks that a container on the host would add to those of the held
	// containers, and to those of the held and planned ones.
	gainOverHeld, gainOverPlan func(h int32) int
}

// ask turns the layout into a table. Besides the planned containers, it lists hosts that would do as well.
func (l layout) ask(s State) Ask {
	ask := Ask{Count: min(s.Need, l.total+l.blocked), Hosts: make(map[string]int, min(l.total, len(s.Hosts))), Strict: true}
	if ask.Count <= 0 {
		return Ask{}
	}
	for i, h := range s.Hosts {
		if n := l.planned[i]; n > 0 {
			ask.Hosts[h.Name] = n
		} else if h.Tasks > 0 && s.allowed(h) > 0 && l.worthSpareRow(s, int32(i)) {
			ask.Hosts[h.Name] = 1
		}
	}
	return ask
}

func (l layout) worthSpareRow(s State, i int32) bool {
	h := s.Hosts[i]
	switch {
	case s.Widen:
		return l.gainOverHeld(i) > 0
	case !h.Full:
		return false
	case s.pendingOn(h.Name) > 0:
		// It may free a slot at any time, and the request keeps its turn.
		return l.gainOverHeld(i) >= l.cut
	default:
		// A new request reserves a full host against other tenants, so it must offer what no planned host does.
		return l.gainOverPlan(i) >= l.cut
	}
}

// allowed is the number of further containers that the cap lets onto the host.
func (s State) allowed(h Host) int {
	if s.MaxPerHost > 0 {
		return max(0, s.MaxPerHost-h.Held)
	}
	return math.MaxInt
}

// room is the number of further containers that can be expected of the host soon.
func (s State) room(h Host) int {
	switch {
	case h.Full:
		return 0
	case h.Room > 0:
		return min(h.Room, s.allowed(h))
	default:
		return s.allowed(h)
	}
}

func (s State) pendingOn(host string) int {
	n := 0
	for _, a := range s.Pending {
		n += a.Hosts[host]
	}
	return n
}
