// The hot keys and their cached values. It does no I/O.
//
// A write raises its key's version, and a value is served only while the key has the version at which its load
// began. That rejects a stale load, and ends every view of a key at once.

package keyheat

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"
)

const minJitter = 0.6

// valueID names a cached value. The view tells apart clients, commands and arguments; GetOrLoad's is empty.
type valueID struct{ name, view string }

type reply struct {
	value  any // Nothing may change it.
	size   int
	absent bool
}

func replyOf(value any, err error, size int) (reply, error) {
	if errors.Is(err, redis.Nil) {
		return reply{absent: true}, nil
	}
	return reply{value: value, size: size}, err
}

type hotKey struct {
	name        string
	version     atomic.Uint64
	pinnedUntil atomic.Int64
	latest      atomic.Pointer[entry] // Most keys have one view, and a hit on this one needs no second look-up.

	mutex sync.Mutex
	loads map[string]pendingLoad // By view.
}

type pendingLoad struct {
	ticket Ticket
	result *loadResult // A load that replaces a slow one shares it, so waiters take whichever comes first.
}

type loadResult struct {
	once  sync.Once
	done  chan struct{}
	reply *reply // Nil if the load failed.
}

// trustPeriod is a stretch of time in which every write is announced. Once it has ended it is never extended.
type trustPeriod struct{ until atomic.Int64 }

// Ticket records when a load began.
type Ticket struct {
	hot     *hotKey
	version uint64
	takenAt time.Duration
	trust   *trustPeriod
}

func (t *Ticket) isCurrent() bool { return t.hot != nil && t.hot.version.Load() == t.version }

func (t *Ticket) isFor(name string) bool { return t.hot != nil && t.hot.name == name }

type entry struct {
	reply
	view          string
	ticket        Ticket
	expiresAt     time.Duration
	doubtLifetime time.Duration
	hits          atomic.Int64 // Since they were last reported.
}

func (e *entry) isFresh(now time.Duration) bool {
	trustedUntil := max(e.ticket.takenAt, time.Duration(e.ticket.trust.until.Load()))
	return e.ticket.isCurrent() && now < min(e.expiresAt, trustedUntil+e.doubtLifetime)
}

type cache struct {
	lifetime, doubtLifetime time.Duration
	maxBytes                int
	outbox                  *outbox

	hot        sync.Map // From names to *hotKey.
	hotKeys    atomic.Int64
	values     *otter.Cache[valueID, *entry]
	trust      atomic.Pointer[trustPeriod]
	writes     recentWrites
	hits       atomic.Uint64 // Those that have been reported.
	reportedAt atomic.Int64
}

func newCache(options Options, outbox *outbox) *cache {
	c := &cache{
		lifetime: cmp.Or(options.Lifetime, 5*time.Second),
		maxBytes: cmp.Or(options.MaxBytes, 64<<20),
		outbox:   outbox,
	}
	c.doubtLifetime = min(c.lifetime, cmp.Or(options.LifetimeInDoubt, time.Second))
	c.trust.Store(&trustPeriod{})
	c.reportedAt.Store(int64(now()))
	// No value weighs less than its share of the bytes, so one limit bounds their number too.
	minWeight := (c.maxBytes-1)/cmp.Or(options.MaxEntries, 50_000) + 1
	c.values = otter.Must(&otter.Options[valueID, *entry]{
		MaximumWeight: uint64(c.maxBytes),
		Weigher: func(id valueID, e *entry) uint32 {
			return uint32(min(uint64(max(minWeight, len(id.view)+e.size)), math.MaxUint32))
		},
		OnAtomicDeletion: func(event otter.DeletionEvent[valueID, *entry]) {
			event.Value.ticket.hot.latest.CompareAndSwap(event.Value, nil)
			c.report(event.Value)
		},
	})
	return c
}

func (c *cache) hotKey(name string) *hotKey {
	found, _ := c.hot.Load(name)
	hot, _ := found.(*hotKey)
	return hot
}

// get returns nil on a miss, and for a nil key.
func (c *cache) get(hot *hotKey, view string) *entry {
	if hot == nil {
		return nil
	}
	cached := hot.latest.Load()
	if cached == nil || cached.view != view {
		cached, _ = c.values.GetIfPresent(valueID{hot.name, view})
	}
	if cached == nil || !cached.isFresh(now()) {
		return nil
	}
	cached.hits.Add(1)
	return cached
}

func (c *cache) ticket(hot *hotKey) Ticket {
	if hot == nil {
		return Ticket{}
	}
	ticket := Ticket{hot: hot, version: hot.version.Load(), trust: c.trust.Load(), takenAt: now()}
	// The key may have cooled since it was looked up, and then no write would raise this version.
	if c.hotKey(hot.name) != hot {
		return Ticket{takenAt: ticket.takenAt}
	}
	return ticket
}

func (c *cache) put(view string, loaded reply, ticket Ticket) bool {
	if !ticket.isCurrent() || loaded.size > c.maxBytes {
		return false
	}
	jitter := minJitter + (1-minJitter)*rand.Float64()
	stored := &entry{
		reply:         loaded,
		view:          view,
		ticket:        ticket,
		expiresAt:     ticket.takenAt + time.Duration(jitter*float64(c.lifetime)),
		doubtLifetime: time.Duration(jitter * float64(c.doubtLifetime)),
	}
	ticket.hot.latest.Store(stored) // First, so that its eviction finds it there.
	c.values.Set(valueID{ticket.hot.name, view}, stored)
	return true
}

// load runs fetch and caches its reply, unless another caller is loading the same version of the value.
func (c *cache) load(ctx context.Context, hot *hotKey, view string, fetch func() (reply, error)) (reply, error) {
	for {
		hot.mutex.Lock()
		if cached := c.get(hot, view); cached != nil {
			hot.mutex.Unlock()
			return cached.reply, nil
		}
		ticket, pending := c.ticket(hot), hot.loads[view]
		if !pending.ticket.isCurrent() {
			pending = pendingLoad{result: &loadResult{done: make(chan struct{})}}
		}
		patience := pending.ticket.takenAt + c.doubtLifetime - ticket.takenAt
		if pending.ticket.hot == nil || patience <= 0 {
			pending.ticket = ticket
			hot.loads[view] = pending
			hot.mutex.Unlock()
			return c.runLoad(hot, view, pending, fetch)
		}
		hot.mutex.Unlock()
		select {
		case <-pending.result.done:
			if loaded := pending.result.reply; loaded != nil {
				c.countHits(hot.name, *loaded, 1, ticket.takenAt)
				return *loaded, nil
			}
		case <-time.After(patience):
		case <-ctx.Done():
			return reply{}, ctx.Err()
		}
	}
}

func (c *cache) runLoad(hot *hotKey, view string, pending pendingLoad, fetch func() (reply, error)) (reply, error) {
	var result *reply
	defer pending.result.once.Do(func() {
		hot.mutex.Lock()
		if hot.loads[view].result == pending.result {
			delete(hot.loads, view)
		}
		hot.mutex.Unlock()
		pending.result.reply = result
		close(pending.result.done)
	})
	loaded, err := fetch()
	if err == nil {
		result = &loaded
		if other, ok := c.values.GetIfPresent(valueID{hot.name, view}); !ok || other.ticket.takenAt <= pending.ticket.takenAt {
			c.put(view, loaded, pending.ticket)
		}
	}
	return loaded, err
}

// written takes one of the program's own writes. It notes the write and then looks for the key, and setHot does
// the reverse, so one of them sees the other.
func (c *cache) written(name string) {
	if len(name) > maxNameBytes {
		return
	}
	c.writes.add(name, now())
	if hot := c.hotKey(name); hot != nil {
		hot.version.Add(1)
		c.outbox.invalidate(hot.name)
	}
}

func (c *cache) invalidate(name string) {
	if hot := c.hotKey(name); hot != nil {
		hot.version.Add(1)
	}
}

func (c *cache) flush() {
	for _, hot := range c.hot.Range {
		hot.(*hotKey).version.Add(1)
	}
}

// setHot takes a key that other members may have been caching from `since` on.
func (c *cache) setHot(name string, since, pinnedUntil time.Duration) {
	hot := &hotKey{name: name, loads: map[string]pendingLoad{}}
	hot.pinnedUntil.Store(int64(pinnedUntil))
	if known, isKnown := c.hot.LoadOrStore(name, hot); isKnown {
		known.(*hotKey).pinnedUntil.Store(int64(pinnedUntil))
		return
	}
	c.hotKeys.Add(1)
	if c.writes.hasSince(name, since) {
		c.outbox.invalidate(name)
	}
}

func (c *cache) setCold(name string) {
	if hot, ok := c.hot.LoadAndDelete(name); ok {
		hot.(*hotKey).version.Add(1)
		c.hotKeys.Add(-1)
	}
}

// trustUntil takes the time up to which every write can be expected to be announced. A past time begins doubt.
func (c *cache) trustUntil(until time.Duration) {
	current, period := now(), c.trust.Load()
	if time.Duration(period.until.Load()) > current {
		period.until.Store(int64(max(until, current)))
	} else if until > current {
		period = &trustPeriod{}
		period.until.Store(int64(until))
		c.trust.Store(period)
	}
}

func (c *cache) countHits(name string, served reply, hits int64, since time.Duration) {
	c.hits.Add(uint64(hits))
	c.outbox.reported.add(name, readAmounts(hits, served.size, served.absent), since)
}

func (c *cache) report(e *entry) {
	if e.hits.Load() > 0 {
		since := max(e.ticket.takenAt, time.Duration(c.reportedAt.Load()))
		c.countHits(e.ticket.hot.name, e.reply, e.hits.Swap(0), since)
	}
}

// sweep reports the hits since its last call, so that cached keys stay hot, and frees the values that have ended.
func (c *cache) sweep() {
	current := now()
	for id, e := range c.values.All() {
		if e.hits.Load() > 0 {
			c.values.GetIfPresent(id) // Most hits bypass Otter, which evicts by what it sees.
		}
		c.report(e)
		if !e.isFresh(current) {
			c.values.ComputeIfPresent(id, func(latest *entry) (*entry, otter.ComputeOp) {
				if latest == e {
					return nil, otter.InvalidateOp
				}
				return latest, otter.CancelOp
			})
		}
	}
	c.reportedAt.Store(int64(current))
}

func (c *cache) status() Status {
	c.values.CleanUp()
	current := now()
	status := Status{InDoubt: int64(current) >= c.trust.Load().until.Load(), HotKeys: int(c.hotKeys.Load())}
	for _, e := range c.values.All() {
		// Reporting them here keeps the total from ever falling.
		c.report(e)
		if e.isFresh(current) {
			status.Entries++
			status.Bytes += e.size
		}
	}
	status.Hits = c.hits.Load()
	return status
}
