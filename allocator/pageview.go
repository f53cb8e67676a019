package allocator

import (
	"cmp"
	"maps"
	"slices"
)

const (
	poolColours = 8 // the style sheet has as many
	// Past this many containers, the page draws each host's as one bar for each pool and state, without links.
	maxDrawn = 2000
)

// pageView is a Status arranged for the page.
type pageView struct {
	Status
	Racks []rackView
	Exits []PastWorker // of all pools, newest first
}

type rackView struct {
	Name       string
	Containers int
	Hosts      []*hostView
}

type hostView struct {
	Name     string
	Excluded bool
	Cells    []cell
}

// A cell is one container, or a run of like ones.
type cell struct {
	Pool      int
	State     WorkerState
	Count     int
	Container *Container // nil for a run
}

func newPageView(s Status) pageView {
	v := pageView{Status: s}
	total := 0
	for _, p := range s.Pools {
		total += len(p.Workers)
		v.Exits = append(v.Exits, p.RecentExits...)
	}
	slices.Reverse(v.Exits)
	slices.SortStableFunc(v.Exits, func(a, b PastWorker) int { return b.Exit.Time.Compare(a.Exit.Time) })

	racks, hosts := map[string]*rackView{}, map[string]*hostView{}
	for i, p := range s.Pools {
		for j, w := range p.Workers {
			name := cmp.Or(w.Container.Rack, "unknown rack")
			if racks[name] == nil {
				racks[name] = &rackView{Name: name}
			}
			rack, host := racks[name], hosts[w.Container.Host]
			if host == nil {
				host = &hostView{Name: w.Container.Host}
				hosts[host.Name], rack.Hosts = host, append(rack.Hosts, host)
			}
			rack.Containers++
			host.add(cell{i, w.State, 1, &p.Workers[j].Container}, total > maxDrawn)
		}
	}
	for _, e := range s.Excluded {
		if host := hosts[e.Host]; host != nil {
			host.Excluded = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(racks)) {
		slices.SortFunc(racks[name].Hosts, func(a, b *hostView) int { return cmp.Compare(a.Name, b.Name) })
		v.Racks = append(v.Racks, *racks[name])
	}
	return v
}

func (h *hostView) add(c cell, merge bool) {
	if merge {
		if i := slices.IndexFunc(h.Cells, func(o cell) bool { return o.Pool == c.Pool && o.State == c.State }); i >= 0 {
			h.Cells[i].Count++
			return
		}
		c.Container = nil
	}
	h.Cells = append(h.Cells, c)
}
