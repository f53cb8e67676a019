package placement

// planByCounts lays out containers when only each host's number of tasks is known. A container gains what the host's
// count and the total have left. Among equal gains it goes to the host with the most tasks for each container,
// which is the least likely to have had them covered by other hosts.
func planByCounts(s State) layout {
	k := s.slots()
	l := layout{planned: make([]int, len(s.Hosts)), cut: 1}
	uncovered := func(h int32, planned int) int { return max(0, s.Hosts[h].Tasks-k*(s.Hosts[h].Held+planned)) }
	left := s.TotalTasks
	for i, h := range s.Hosts {
		left -= h.Tasks - uncovered(int32(i), 0)
	}
	left = max(left, 0)
	leftOverHeld := left
	l.gainOverHeld = func(h int32) int { return min(k, leftOverHeld, uncovered(h, 0)) }
	l.gainOverPlan = func(h int32, containers int) int { return min(containers*k, left, uncovered(h, l.planned[h])) }
	gainOfOne := func(h int32) int { return l.gainOverPlan(h, 1) }

	hosts := newRanking(len(s.Hosts), gainOfOne, func(i int32) (rank, bool) {
		h, planned := s.Hosts[i], l.planned[i]
		gain := gainOfOne(i)
		if gain == 0 || planned >= s.room(h) {
			return rank{}, false
		}
		return rank{gain, perContainer(h.Tasks, h.Held+planned), -h.Held - planned}, true
	})
	for l.total < s.Need {
		h, gain, ok := hosts.best()
		if !ok {
			l.cut = 1
			break
		}
		l.planned[h]++
		l.total, l.cut, left = l.total+1, gain, left-gain
	}

	usable, reachable := 0, 0
	for i, h := range s.Hosts {
		tasks := uncovered(int32(i), l.planned[i])
		n := min(s.allowed(h)-l.planned[i], ceilDiv(tasks, k))
		usable, reachable = usable+n, reachable+min(tasks, n*k)
	}
	if reachable > 0 {
		l.blocked = ceilDiv(usable*min(left, reachable), reachable)
	}
	return l
}
