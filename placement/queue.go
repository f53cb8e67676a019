package placement

import "slices"

// A Queue hands out tasks one at a time, as workers become free. A worker gets, in this order:
//
//  1. a task on its host that no other worker has nearby;
//  2. any task on its host;
//  3. a task that no worker has nearby;
//  4. a task of the host with the longest backlog, if more wait there than its workers can start at once.
//
// So a task is never taken from the only worker that has it nearby and could run it next. Host names match as in a
// [HostIndex]. The zero value is an empty queue. It is not safe for concurrent use.
type Queue struct {
	places  map[string][]*place // by short name
	staffed []*place            // those with workers
	orphans line                // tasks that no worker had nearby when they were listed
	waiting int
}

// A place is a host, with the tasks that name it.
type place struct {
	name    string
	slots   int
	waiting int
	all     line
	own     line // tasks that only this place had nearby when they were listed
}

type queued struct {
	task   Task
	places []*place
	nearby int // places with workers
	taken  bool
	listed *line // the own or orphans line that it was last put in
}

// A line is tasks in order. Those that no longer belong in it are dropped when they reach the front.
type line []*queued

// NewQueue returns a queue of the tasks. It keeps their Hosts, and does not change them.
func NewQueue(tasks []Task) *Queue {
	q := new(Queue)
	for _, t := range tasks {
		q.Add(t)
	}
	return q
}

// Len is the number of tasks that have not been handed out.
func (q *Queue) Len() int { return q.waiting }

// Add adds a task, or puts back one whose worker was lost.
func (q *Queue) Add(t Task) {
	item := &queued{task: t, places: make([]*place, 0, len(t.Hosts))}
	for _, host := range t.Hosts {
		if p := q.place(host); !slices.Contains(item.places, p) {
			item.places = append(item.places, p)
			item.nearby += min(p.slots, 1)
			p.all = append(p.all, item)
			p.waiting++
		}
	}
	q.waiting++
	q.list(item)
}

// Join says that the host has a further worker, which runs that many tasks at once. Call it as soon as the container is
// granted, so that its tasks are kept for it while it starts.
func (q *Queue) Join(host string, slots int) { q.staff(q.place(host), max(slots, 1)) }

// Leave takes back a Join. Workers that were given no task should ask again afterwards.
func (q *Queue) Leave(host string, slots int) { q.staff(q.place(host), -max(slots, 1)) }

// Next takes a task for a free slot on the host, and says whether it is local there. It reports false when no task
// is left, and also when those left are all about to run locally elsewhere: see Len, and ask again after Add or Leave.
func (q *Queue) Next(host string) (task Task, local, ok bool) {
	p := q.place(host)
	item := p.own.front(1)
	if item == nil {
		item = p.all.front(anyNumber)
	}
	if local = item != nil; !local {
		item = q.remote()
	}
	if item == nil {
		return Task{}, false, false
	}
	item.taken = true
	q.waiting--
	for _, p := range item.places {
		p.waiting--
		// A place without workers never reads its line, and would keep every task that passed through.
		if len(p.all) > 2*p.waiting {
			p.compact()
		}
	}
	return item.task, local, true
}

func (q *Queue) remote() *queued {
	if item := q.orphans.front(0); item != nil {
		return item
	}
	var busiest *place
	for _, p := range q.staffed {
		if p.waiting > p.slots && (busiest == nil || p.waiting*busiest.slots > busiest.waiting*p.slots) {
			busiest = p
		}
	}
	if busiest == nil {
		return nil
	}
	// The host keeps as many tasks as it can start of those that only it has nearby.
	busiest.all.front(anyNumber)
	kept := 0
	for _, item := range busiest.all {
		if item.taken {
			continue
		}
		if item.nearby > 1 || kept == busiest.slots {
			// Left in the middle of the line, it would be passed over by every later call.
			busiest.all.moveToFront(item)
			return item
		}
		kept++
	}
	return nil
}

func (q *Queue) staff(p *place, slots int) {
	before := min(p.slots, 1)
	p.slots = max(p.slots+min(slots, maxCount), 0)
	change := min(p.slots, 1) - before
	if change == 0 {
		return
	}
	if change > 0 {
		q.staffed = append(q.staffed, p)
	} else {
		q.staffed = slices.DeleteFunc(q.staffed, func(other *place) bool { return other == p })
	}
	p.compact()
	for _, item := range p.all {
		item.nearby += change
		q.list(item)
	}
}

// list puts the task in the line for tasks with no worker nearby, or in that of the only place that has one.
func (q *Queue) list(item *queued) {
	l := &q.orphans
	if item.nearby > 1 {
		return
	}
	for _, p := range item.places {
		if p.slots > 0 {
			l = &p.own
		}
	}
	if item.listed != l {
		item.listed = l
		*l = append(*l, item)
	}
}

func (p *place) compact() {
	taken := func(item *queued) bool { return item.taken }
	p.all, p.own = slices.DeleteFunc(p.all, taken), slices.DeleteFunc(p.own, taken)
}

const anyNumber = -1

// front returns the first waiting task that has the given number of places nearby, and drops those before it.
func (l *line) front(nearby int) *queued {
	for ; len(*l) > 0; *l = (*l)[1:] {
		item := (*l)[0]
		if !item.taken && (nearby == anyNumber || item.nearby == nearby && item.listed == l) {
			return item
		}
		if item.listed == l {
			item.listed = nil
		}
	}
	return nil
}

func (l line) moveToFront(item *queued) {
	copy(l[1:], l[:slices.Index(l, item)])
	l[0] = item
}

// place finds or makes the record of a host. One known by its short name takes the first full name that fits.
func (q *Queue) place(host string) *place {
	name := foldHost(host)
	short := shortHost(name)
	for _, p := range q.places[short] {
		if p.name == short {
			p.name = name
		}
		if p.name == name || name == short {
			return p
		}
	}
	if q.places == nil {
		q.places = make(map[string][]*place)
	}
	p := &place{name: name}
	q.places[short] = append(q.places[short], p)
	return p
}
