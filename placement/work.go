package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Task is one piece of work and the hosts on which it would run locally, such as a block and its replicas.
type Task struct {
	// ID is the caller's name for the task. It is unique among a pool's tasks.
	ID int
	// Hosts have the task's data. A task with none runs equally well anywhere.
	Hosts []string
}

// Work tells a pool where its containers would be useful. Set Tasks, or PerHost when counts are all that is known:
// counts cannot tell that two hosts have the same data, so they place less well.
type Work struct {
	// Tasks are the tasks that the pool's containers, held or still to come, have to run.
	Tasks []Task
	// PerHost is the number of tasks that name each host. A task with three replicas counts on three hosts.
	PerHost map[string]int
	// Total is the number of distinct tasks behind PerHost. Zero means that each task names one host.
	Total int
}

// maxCount bounds every count of tasks or containers, so that it fits YARN's 32-bit rows and products fit 64 bits.
const maxCount = 1<<31 - 1

// Validate reports what makes the work unusable, if anything does.
func (w Work) Validate() error {
	if len(w.Tasks) > 0 && (len(w.PerHost) > 0 || w.Total != 0) {
		return errors.New("work has both Tasks and counts: set Tasks alone, or PerHost with Total")
	}
	if w.Total < 0 || w.Total > maxCount {
		return fmt.Errorf("work has a Total of %d tasks: it must be from 0 to %d", w.Total, maxCount)
	}
	for _, host := range slices.Sorted(maps.Keys(w.PerHost)) {
		if n := w.PerHost[host]; n < 0 || n > maxCount {
			return fmt.Errorf("work counts %d tasks on host %q: it must be from 0 to %d", n, host, maxCount)
		}
	}
	seen := make(map[int]bool, len(w.Tasks))
	for _, t := range w.Tasks {
		if seen[t.ID] {
			return fmt.Errorf("work has two tasks with ID %d: give each task an ID of its own", t.ID)
		}
		seen[t.ID] = true
	}
	return nil
}

// Clone returns a copy that shares no memory with w.
func (w Work) Clone() Work {
	size := 0
	for _, t := range w.Tasks {
		size += len(t.Hosts)
	}
	hosts := make([]string, 0, size)
	w.Tasks = slices.Clone(w.Tasks)
	for i, t := range w.Tasks {
		start := len(hosts)
		hosts = append(hosts, t.Hosts...)
		w.Tasks[i].Hosts = hosts[start:len(hosts):len(hosts)]
	}
	w.PerHost = maps.Clone(w.PerHost)
	return w
}
