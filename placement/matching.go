package placement

import (
	"math"
	"slices"
)

// A graph joins tasks to the hosts that they name. Everything is an index, and the edges of a task lie side by side.
type graph struct {
	first []int32 // by task: its first edge; one more entry ends the last task
	host  []int32 // by edge
	task  []int32 // by edge
}

func newGraph(tasks, edges int) *graph {
	return &graph{first: make([]int32, 1, tasks+1), host: make([]int32, 0, edges), task: make([]int32, 0, edges)}
}

// add enters a task with those of its hosts that the index has, and returns its number.
func (g *graph) add(hosts []string, index map[string]int32) int32 {
	t := g.tasks()
	for _, name := range hosts {
		if h, ok := index[name]; ok && !slices.Contains(g.host[g.first[t]:], h) {
			g.host, g.task = append(g.host, h), append(g.task, t)
		}
	}
	g.first = append(g.first, int32(len(g.host)))
	return t
}

func (g *graph) tasks() int32 { return int32(len(g.first) - 1) }

func (g *graph) hostsOf(t int32) []int32 { return g.host[g.first[t]:g.first[t+1]] }

const nobody = -1

// A matching gives as many tasks as possible a slot on one of their hosts. It is kept up as tasks and slots come and
// go: after such changes, settle makes it a maximum matching again.
type matching struct {
	*graph
	hosts []matchHost
	owner []int32 // by task: the host that runs it, or nobody
	at    []int32 // by edge: its place in its host's edges
	free  int     // tasks that have hosts but no owner
	spare int     // slots without a task

	// effort is the number of edges that searches may still look at. One that runs out is cut short.
	effort int
	// The state of a search. After one that fails, queue holds every host that it reached.
	search int
	queue  []int32
	// epoch names a stretch in which no task becomes free, so that a host that cannot reach a free task stays so.
	epoch int
}

type matchHost struct {
	edges       []int32 // those of free tasks come first
	free        int
	slots, load int

	search    int   // the last search that reached it
	from, via int32 // the host and the task through which it did
	deadIn    int   // the epoch in which it was found to reach no free task
}

func newMatching(g *graph, hosts int) *matching {
	m := &matching{graph: g, hosts: make([]matchHost, hosts), epoch: 1}
	m.owner, m.at = make([]int32, 0, g.tasks()), make([]int32, 0, len(g.host))
	degree := make([]int, hosts)
	for _, h := range g.host {
		degree[h]++
	}
	edges := make([]int32, len(g.host))
	for h, n := range degree {
		m.hosts[h].edges, edges = edges[:0:n], edges[n:]
	}
	for t := range g.tasks() {
		m.insert(t)
	}
	return m
}

// insert takes in the graph's next task, as a free one.
func (m *matching) insert(t int32) {
	for e := m.first[t]; e < m.first[t+1]; e++ {
		h := &m.hosts[m.host[e]]
		m.at = append(m.at, int32(len(h.edges)))
		h.edges = append(h.edges, e)
	}
	m.owner = append(m.owner, nobody)
	m.markFree(t)
}

// remove takes a task out for good.
func (m *matching) remove(t int32) {
	if m.owner[t] == nobody {
		m.markTaken(t)
	}
	m.give(t, nobody)
	for e := m.first[t]; e < m.first[t+1]; e++ {
		h := &m.hosts[m.host[e]]
		m.moveEdge(h, e, len(h.edges)-1)
		h.edges = h.edges[:len(h.edges)-1]
	}
}

func (m *matching) moveEdge(h *matchHost, e int32, to int) {
	other := h.edges[to]
	h.edges[m.at[e]], h.edges[to] = other, e
	m.at[other], m.at[e] = m.at[e], int32(to)
}

func (m *matching) markFree(t int32) {
	for e := m.first[t]; e < m.first[t+1]; e++ {
		h := &m.hosts[m.host[e]]
		m.moveEdge(h, e, h.free)
		h.free++
	}
	m.free += min(1, len(m.hostsOf(t)))
}

func (m *matching) markTaken(t int32) {
	for e := m.first[t]; e < m.first[t+1]; e++ {
		h := &m.hosts[m.host[e]]
		h.free--
		m.moveEdge(h, e, h.free)
	}
	m.free -= min(1, len(m.hostsOf(t)))
}

func (m *matching) give(t, h int32) {
	if old := m.owner[t]; old != nobody {
		m.hosts[old].load--
		m.spare++
	}
	if m.owner[t] = h; h != nobody {
		m.hosts[h].load++
		m.spare--
	}
}

// resize gives the host n more slots, or fewer. It may leave the host over its limit, for shed or evict to mend.
func (m *matching) resize(h int32, n int) {
	m.hosts[h].slots += n
	m.spare += n
}

// evict frees the tasks for which the host has no slot.
func (m *matching) evict(h int32) {
	host := &m.hosts[h]
	for i := host.free; host.load > host.slots; i++ {
		if t := m.task[host.edges[i]]; m.owner[t] == h {
			m.give(t, nobody)
			m.markFree(t)
			i = max(i, host.free-1)
		}
	}
}

// settle makes the matching a maximum one.
func (m *matching) settle() {
	m.epoch++
	m.effort = math.MaxInt
	for h := range m.hosts {
		if m.free == 0 || m.spare == 0 {
			return
		}
		if m.fill(int32(h)) {
			m.bury()
		}
	}
}

// fill finds tasks for the host's spare slots. It reports whether it was stopped by a complete search that failed.
func (m *matching) fill(h int32) (failed bool) {
	for m.hosts[h].load < m.hosts[h].slots && m.free > 0 {
		if !m.pull(h) {
			return m.effort > 0
		}
	}
	return false
}

// bury has later searches of this epoch skip the hosts that the failed one reached.
func (m *matching) bury() {
	for _, h := range m.queue {
		m.hosts[h].deadIn = m.epoch
	}
}

func (m *matching) beginSearch(root int32) {
	m.search++
	m.hosts[root].search = m.search
	m.queue = append(m.queue[:0], root)
}

// reach enters a host in the search, unless it is there already.
func (m *matching) reach(h, from, via int32) bool {
	host := &m.hosts[h]
	if host.search == m.search {
		return false
	}
	host.search, host.from, host.via = m.search, from, via
	m.queue = append(m.queue, h)
	return true
}

// pull gives root one more task: a free one, or one of another host that can replace it in the same way.
func (m *matching) pull(root int32) bool {
	end := m.findFree(root)
	if end == nobody {
		return false
	}
	t := m.task[m.hosts[end].edges[m.hosts[end].free-1]]
	m.markTaken(t)
	m.give(t, end)
	for h := end; h != root; h = m.hosts[h].from {
		m.give(m.hosts[h].via, m.hosts[h].from)
	}
	return true
}

func (m *matching) findFree(root int32) int32 {
	m.beginSearch(root)
	if m.hosts[root].free > 0 {
		return root
	}
	for i := 0; i < len(m.queue) && m.hosts[root].deadIn != m.epoch && m.effort > 0; i++ {
		h := m.queue[i]
		for _, e := range m.hosts[h].edges {
			m.effort--
			t := m.task[e]
			if o := m.owner[t]; m.hosts[o].deadIn != m.epoch && m.reach(o, h, t) && m.hosts[o].free > 0 {
				return o
			}
		}
	}
	return nobody
}

// shed moves the tasks for which the host has no slot to spare slots elsewhere, by way of other hosts if need be. It
// reports whether it was stopped by a complete search that failed.
func (m *matching) shed(root int32) (failed bool) {
	// While root is over its limit it counts negatively in spare.
	for over := m.hosts[root].load - m.hosts[root].slots; over > 0 && m.spare+over > 0; over-- {
		end := m.findSpare(root)
		if end == nobody {
			return m.effort > 0
		}
		for h := end; h != root; h = m.hosts[h].from {
			m.give(m.hosts[h].via, h)
		}
	}
	return false
}

func (m *matching) findSpare(root int32) int32 {
	m.beginSearch(root)
	for i := 0; i < len(m.queue) && m.effort > 0; i++ {
		h := m.queue[i]
		for _, e := range m.hosts[h].edges[m.hosts[h].free:] {
			m.effort--
			t := m.task[e]
			if m.owner[t] != h {
				continue
			}
			for _, o := range m.hostsOf(t) {
				if m.reach(o, h, t) && m.hosts[o].load < m.hosts[o].slots {
					return o
				}
			}
		}
	}
	return nobody
}
