// The counts and invalidations that have yet to be sent. Any goroutine may add to them without waiting for the store.

package keyheat

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	measureAccesses = iota
	measureBytes
	measureMisses

	maxCountedKeys    = 65536
	maxLoggedAccesses = 8192
)

var measureNames = [...]string{"accesses", "bytes", "misses"}

type amounts [len(measureNames)]int64

func readAmounts(reads int64, size int, absent bool) amounts {
	if absent {
		return amounts{measureAccesses: reads, measureMisses: reads}
	}
	return amounts{measureAccesses: reads, measureBytes: reads * int64(size)}
}

type count struct {
	name    string
	amounts amounts
	since   time.Duration // The time of the earliest access in it.
}

// counts adds up amounts by key.
type counts struct {
	dropped *atomic.Uint64

	mutex   sync.Mutex
	indexes map[string]int
	rows    []count
}

func (c *counts) add(name string, added amounts, since time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if index, ok := c.indexes[name]; ok {
		row := &c.rows[index]
		for measure, amount := range added {
			row.amounts[measure] += amount
		}
		row.since = min(row.since, since)
	} else if len(c.rows) < maxCountedKeys && len(name) <= maxNameBytes {
		c.indexes[name] = len(c.rows)
		c.rows = append(c.rows, count{name, added, since})
	} else {
		c.dropped.Add(1)
	}
}

// take returns the counts of the busiest keys, up to the limit. The rest stay and keep adding up.
func (c *counts) take(limit int) []count {
	c.mutex.Lock()
	rows := c.rows
	c.rows = make([]count, 0, len(rows))
	clear(c.indexes)
	c.mutex.Unlock()
	if len(rows) <= limit {
		return rows
	}
	slices.SortFunc(rows, func(a, b count) int {
		return cmp.Or(cmp.Compare(b.amounts[measureAccesses], a.amounts[measureAccesses]), cmp.Compare(a.since, b.since))
	})
	for _, row := range rows[limit:] {
		c.add(row.name, row.amounts, row.since)
	}
	return rows[:limit]
}

// accessLog notes accesses in order and adds them up later, which keeps a map look-up and a clock off each read.
type accessLog struct {
	mutex sync.Mutex
	rows  []count
	since time.Duration
}

// add returns whether the log is full.
func (l *accessLog) add(name string, added amounts) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.rows) == 0 {
		l.since = now()
	}
	l.rows = append(l.rows, count{name, added, l.since})
	return len(l.rows) >= maxLoggedAccesses
}

func (l *accessLog) moveTo(totals *counts) {
	l.mutex.Lock()
	rows := l.rows
	l.rows = make([]count, 0, len(rows))
	l.mutex.Unlock()
	for _, row := range rows {
		totals.add(row.name, row.amounts, row.since)
	}
}

type invalidations struct {
	keys  map[string]struct{}
	flush bool
}

type outbox struct {
	reported  counts // What no agent can see: hits, and calls of Count.
	own       counts // The program's accesses to its servers, while no agent watches them.
	ownLog    accessLog
	isWatched atomic.Bool
	dropped   atomic.Uint64 // Key reports that were not counted, here or in the store.

	mutex   sync.Mutex
	pending invalidations
	wake    chan struct{}
}

func newOutbox() *outbox {
	o := &outbox{wake: make(chan struct{}, 1)}
	o.reported = counts{dropped: &o.dropped, indexes: map[string]int{}}
	o.own = counts{dropped: &o.dropped, indexes: map[string]int{}}
	return o
}

func (o *outbox) countOwn(name string, size int, absent bool) {
	if !o.isWatched.Load() && o.ownLog.add(name, readAmounts(1, size, absent)) {
		o.ownLog.moveTo(&o.own)
	}
}

func (o *outbox) invalidate(name string) {
	o.queue(invalidations{keys: map[string]struct{}{name: {}}})
}

func (o *outbox) queue(added invalidations) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.pending.keys == nil {
		o.pending.keys = map[string]struct{}{}
	}
	for name := range added.keys {
		o.pending.keys[name] = struct{}{}
	}
	if added.flush || o.pending.flush || len(o.pending.keys) > maxCountedKeys {
		o.pending = invalidations{flush: true}
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outbox) takeInvalidations() invalidations {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	taken := o.pending
	o.pending = invalidations{}
	return taken
}
