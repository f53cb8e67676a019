package placement

// margins measures what one container more or less on a host does to a maximum matching.
//
// Finding that the answer is below a full container means searching everything that the host can reach. But then the
// hosts reached compete for the same tasks, and the answer bounds theirs too, which spares most further searches.
type margins struct {
	*matching
	k       int   // slots in a container
	maxGain []int // by host; holds for as long as containers are only added
	minLoss []int // by host; holds for as long as containers are only removed
}

func newMargins(g *graph, hosts, k int) *margins {
	return &margins{matching: newMatching(g, hosts), k: k, maxGain: make([]int, hosts), minLoss: make([]int, hosts)}
}

// setContainers changes the containers on a host. The matching has to settle afterwards.
func (m *margins) setContainers(h int32, n int) {
	if change := n*m.k - m.hosts[h].slots; change != 0 {
		m.resize(h, change)
		m.evict(h)
	}
}

// forgetGains drops the bounds on gains, as it must once a container has gone or a task has come.
func (m *margins) forgetGains() {
	m.epoch++
	for h := range m.maxGain {
		m.maxGain[h] = m.k
	}
}

// gainBound is at least the host's gain, and costs no search.
func (m *margins) gainBound(h int32) int {
	host := &m.hosts[h]
	if host.load < host.slots {
		return 0
	}
	return min(m.maxGain[h], m.free, len(host.edges)-host.load)
}

// gain is the number of tasks that one more container on the host would add to the matching.
func (m *margins) gain(h int32) int {
	bound := m.gainBound(h)
	if m.hosts[h].free >= bound {
		return bound
	}
	before := m.hosts[h].load
	m.resize(h, bound)
	failed := m.fill(h)
	gain := m.hosts[h].load - before
	if failed {
		for _, other := range m.queue {
			m.maxGain[other] = min(m.maxGain[other], gain)
		}
		if gain == 0 {
			m.bury()
		}
	}
	// Giving up any of the host's tasks leaves a maximum matching again, so the paths need no undoing. Nor does it
	// bring a free task within reach of a buried host, whose gain is zero whichever maximum matching we hold.
	m.resize(h, -bound)
	m.evict(h)
	return gain
}

// addContainer puts one more container on the host.
func (m *margins) addContainer(h int32) {
	m.resize(h, m.k)
	if m.fill(h) {
		m.bury()
		for _, other := range m.queue {
			m.maxGain[other] = 0
		}
	}
}

// lossBound is at most the host's loss, and costs no search.
func (m *margins) lossBound(h int32) int { return max(m.minLoss[h], m.k-m.spare) }

// loss is the number of tasks that the matching would lose with one container fewer on the host.
func (m *margins) loss(h int32) int {
	if m.lossBound(h) >= m.k {
		return m.k
	}
	m.resize(h, -m.k)
	failed := m.shed(h)
	loss := max(0, m.hosts[h].load-m.hosts[h].slots)
	if failed {
		for _, other := range m.queue {
			m.minLoss[other] = max(m.minLoss[other], loss)
		}
	}
	m.resize(h, m.k)
	return loss
}

// removeContainer takes one container off the host.
func (m *margins) removeContainer(h int32) {
	m.resize(h, -m.k)
	m.shed(h)
	m.evict(h)
	m.epoch++
}
