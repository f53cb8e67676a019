package placementtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/placement"
)

func formatState(s placement.State) string {
	var b strings.Builder
	fmt.Fprintf(&b, "state: Need %d, Slots %d", s.Need, s.Slots)
	if s.MaxPerHost > 0 {
		fmt.Fprintf(&b, ", MaxPerHost %d", s.MaxPerHost)
	}
	if s.Widen {
		b.WriteString(", Widen")
	}
	for _, h := range s.Hosts {
		fmt.Fprintf(&b, "\n  host %s: Tasks %d, Held %d", h.Name, h.Tasks, h.Held)
		if h.Room > 0 {
			fmt.Fprintf(&b, ", Room %d", h.Room)
		}
		if h.Full {
			b.WriteString(", Full")
		}
	}
	for _, t := range s.Tasks {
		fmt.Fprintf(&b, "\n  task %d: %s", t.ID, strings.Join(t.Hosts, ", "))
	}
	if len(s.Pending) > 0 {
		b.WriteString("\n  pending: " + formatAsks(s.Pending))
	}
	return b.String()
}

func formatAsks(asks []placement.Ask) string {
	if len(asks) == 0 {
		return "nothing"
	}
	var parts []string
	for _, a := range asks {
		var hosts []string
		for _, name := range slices.Sorted(maps.Keys(a.Hosts)) {
			hosts = append(hosts, fmt.Sprintf("%s:%d", name, a.Hosts[name]))
		}
		where := "on any host"
		switch {
		case a.Strict:
			where = "only on {" + strings.Join(hosts, " ") + "}"
		case len(hosts) > 0:
			where = "preferably on {" + strings.Join(hosts, " ") + "}"
		}
		parts = append(parts, fmt.Sprint(a.Count, " ", where))
	}
	return strings.Join(parts, "; ")
}
