package placementtest

import (
	"maps"
	"reflect"
	"slices"

	"github.com/spindle-yarn/spindle/placement"
)

// A pool turns a story's steps into the states that a strategy is shown. Unlike a real one it needs no scheduler, so it
// reaches states at will that a cluster produces only now and then.
type pool struct {
	story   story
	hosts   map[string]placement.Host
	tasks   []placement.Task
	need    int
	widen   bool
	pending []placement.Ask

	// One Delta serves all calls, since a strategy may keep its own structures with it.
	delta      placement.Delta
	shown      []placement.Task
	shownHosts []string
}

func newPool(s story) *pool { return &pool{story: s, hosts: map[string]placement.Host{}} }

func (p *pool) apply(st step) {
	switch st.verb {
	case addTask:
		p.tasks = append(p.tasks, placement.Task{ID: st.n, Hosts: st.hosts})
	case finishTask:
		p.tasks = slices.DeleteFunc(p.tasks, func(t placement.Task) bool { return t.ID == st.n })
	case need:
		p.need = st.n
	case widen:
		p.widen = true
	case exclude:
		delete(p.hosts, st.hosts[0])
	default:
		p.applyToHost(st, st.hosts[0])
	}
}

func (p *pool) applyToHost(st step, name string) {
	h, known := p.hosts[name]
	switch {
	case !known && st.verb == join:
		h = placement.Host{Name: name, Rack: []string{"/even", "/odd"}[name[len(name)-1]%2]}
	case !known:
		return
	case st.verb == report:
		h.Room, h.Full = st.n, st.n == 0
	case st.verb == lose && h.Held > 0:
		h.Held--
		p.need++
	case st.verb == grant && p.need > 0 && (p.story.maxPerHost == 0 || h.Held < p.story.maxPerHost):
		h.Held++
		p.need--
		p.answer(name)
	}
	p.hosts[name] = h
}

// answer counts a grant off the first pending ask that could have brought it.
func (p *pool) answer(host string) {
	i := slices.IndexFunc(p.pending, func(a placement.Ask) bool { return !a.Strict || a.Hosts[host] > 0 })
	if i < 0 {
		return
	}
	a := &p.pending[i]
	if a.Hosts[host] > 1 {
		a.Hosts[host]--
	} else {
		delete(a.Hosts, host)
	}
	if a.Count--; a.Count == 0 || a.Strict && len(a.Hosts) == 0 {
		p.pending = slices.Delete(p.pending, i, i+1)
	}
}

func (p *pool) state() placement.State {
	s := placement.State{
		Need:       p.need,
		Slots:      p.story.slots,
		MaxPerHost: p.story.maxPerHost,
		Pending:    cloneAsks(p.pending),
		Widen:      p.widen,
		Delta:      &p.delta,
	}
	counts := map[string]int{}
	var tasks []placement.Task
	for _, t := range p.tasks {
		t.Hosts = slices.DeleteFunc(slices.Clone(t.Hosts), func(name string) bool { return p.hosts[name].Name == "" })
		for _, name := range t.Hosts {
			counts[name]++
		}
		if len(t.Hosts) > 0 {
			tasks = append(tasks, t)
		}
	}
	names := slices.Sorted(maps.Keys(p.hosts))
	for _, name := range names {
		h := p.hosts[name]
		h.Tasks, h.Hinted = counts[name], counts[name] > 0
		s.Hosts = append(s.Hosts, h)
	}
	if s.TotalTasks = len(tasks); !p.story.countsOnly {
		s.Tasks = tasks
	}
	p.advance(names, tasks)
	return s
}

// advance makes the Delta tell what has changed since the last state.
func (p *pool) advance(hosts []string, tasks []placement.Task) {
	d := &p.delta
	d.Call++
	d.Reset = d.Call == 1 || !slices.Equal(hosts, p.shownHosts) || p.story.countsOnly && !reflect.DeepEqual(tasks, p.shown)
	d.Finished, d.Added = nil, nil
	if !d.Reset {
		for _, t := range without(p.shown, tasks) {
			d.Finished = append(d.Finished, t.ID)
		}
		d.Added = without(tasks, p.shown)
	}
	p.shown, p.shownHosts = tasks, hosts
}

func without(tasks, others []placement.Task) []placement.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t placement.Task) bool {
		return slices.ContainsFunc(others, func(o placement.Task) bool { return o.ID == t.ID })
	})
}

// pending is what a pool asks for under a plan: one strict table, one relaxed table, and the rest on any host.
func pending(asks []placement.Ask, need int) []placement.Ask {
	var tables []placement.Ask
	for _, strict := range []bool{true, false} {
		sum := placement.Ask{Hosts: map[string]int{}, Strict: strict}
		for _, a := range asks {
			if a.Strict != strict || a.Count == 0 || len(a.Hosts) == 0 {
				continue
			}
			sum.Count += a.Count
			for name, n := range a.Hosts {
				if n > 0 {
					sum.Hosts[name] += n
				}
			}
		}
		if len(sum.Hosts) > 0 {
			tables, need = append(tables, sum), need-sum.Count
		}
	}
	if need > 0 {
		tables = append(tables, placement.Ask{Count: need})
	}
	return tables
}
