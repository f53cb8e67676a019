package allocator

import (
	"container/list"
	"errors"
	"sync"
)

// Events returns the channel on which the master's events arrive, from the first one on. It has one reader, who may be
// as slow as it likes: events wait in memory, and never hold up a heartbeat. It is closed when the master's context ends.
//
// A master that has no use for events need not read them: until Events is first called, only the latest 65,536 are kept.
func (m *Master) Events() <-chan Event {
	m.mailbox.open()
	return m.events
}

const maxUnwanted = 1 << 16

// deliver feeds the channel of Events, once that has been asked for.
func (m *Master) deliver() {
	defer close(m.events)
	for {
		e := m.mailbox.take()
		switch v := e.(type) {
		case nil:
			select {
			case <-m.mailbox.ready:
				continue
			case <-m.ctx.Done():
				return
			}
		case Exited:
			m.addStderr(m.ctx, v.Container, &v.Exit)
			e = v
		case Done:
			var failure *WorkerError
			if errors.As(v.Err, &failure) {
				m.addStderr(m.ctx, failure.Container, &failure.Exit)
			}
		}
		select {
		case m.events <- e:
		case <-m.ctx.Done():
			return
		}
	}
}

// mailbox is an unbounded queue of events in which notices coalesce.
type mailbox struct {
	ready chan struct{} // has a token when take may have something new

	mu      sync.Mutex
	wanted  bool
	queue   list.List
	notices map[subject]*list.Element
}

// subject is what a notice is about.
type subject struct {
	kind, host string
	pool       *Pool // not its name, which a later pool may take
}

func subjectOf(e Event) (subject, bool) {
	switch e := e.(type) {
	case Waiting:
		return subject{kind: "waiting", pool: e.Pool}, true
	case Impaired:
		return subject{kind: "impaired", pool: e.Pool}, true
	case Done:
		return subject{kind: "done", pool: e.Pool}, true
	case Excluded:
		return subject{kind: "excluded", host: e.Host}, true
	}
	return subject{}, false
}

func newMailbox() *mailbox {
	return &mailbox{ready: make(chan struct{}, 1), notices: map[subject]*list.Element{}}
}

func (b *mailbox) open() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wanted = true
	b.signal()
}

func (b *mailbox) signal() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func (b *mailbox) put(e Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A newer notice goes to the back, so that it does not overtake the exits that led to it.
	element := b.queue.PushBack(e)
	if s, notice := subjectOf(e); notice {
		if older := b.notices[s]; older != nil {
			b.queue.Remove(older)
		}
		b.notices[s] = element
	}
	if b.wanted {
		b.signal()
	} else if b.queue.Len() > maxUnwanted {
		b.pop()
	}
}

// take returns the oldest event, or nil.
func (b *mailbox) take() Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.wanted || b.queue.Len() == 0 {
		return nil
	}
	return b.pop()
}

func (b *mailbox) pop() Event {
	e, _ := b.queue.Remove(b.queue.Front()).(Event)
	if s, notice := subjectOf(e); notice {
		delete(b.notices, s)
	}
	return e
}
