package keyheat

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const price = "price"

func newHotCache() *cache {
	c := newCache(Options{Lifetime: time.Hour, LifetimeInDoubt: time.Hour}, newOutbox())
	c.setHot(price, 0, 0)
	return c
}

func read(ctx context.Context, c *cache, load func() (any, error)) (any, error) {
	loaded, err := c.load(ctx, c.hotKey(price), "", func() (reply, error) {
		value, err := load()
		return reply{value: value}, err
	})
	return loaded.value, err
}

// stall starts a load that ends when the returned function is called.
func stall(c *cache, outcome func() (any, error)) (release func()) {
	hasBegun, released, hasEnded := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(hasEnded)
		defer func() { _ = recover() }()
		_, _ = read(context.Background(), c, func() (any, error) {
			close(hasBegun)
			<-released
			return outcome()
		})
	}()
	<-hasBegun
	return func() {
		close(released)
		<-hasEnded
	}
}

func TestEachWriterReadsItsOwnWrite(t *testing.T) {
	c := newHotCache()
	var stored atomic.Int64
	var group sync.WaitGroup
	for range 8 {
		group.Add(1)
		go func() {
			defer group.Done()
			for range 2000 {
				written := stored.Add(1)
				c.written(price)
				value, _ := read(t.Context(), c, func() (any, error) { return stored.Load(), nil })
				if value.(int64) < written {
					t.Errorf("wrote %d, then read %d", written, value)
					return
				}
				c.sweep()
			}
		}()
	}
	group.Wait()
}

func TestALoadFromBeforeAWriteIsNeitherAwaitedNorKept(t *testing.T) {
	c := newHotCache()
	release := stall(c, func() (any, error) { return "old", nil })
	c.written(price)
	value, _ := read(t.Context(), c, func() (any, error) { return "new", nil })
	release()
	if value != "new" || c.get(c.hotKey(price), "").value != "new" {
		t.Errorf("read %v, and cached %v", value, c.get(c.hotKey(price), "").value)
	}
}

func TestAWaiterObeysItsContextAndOutlivesAPanic(t *testing.T) {
	c := newHotCache()
	release := stall(c, func() (any, error) { panic("the loader") })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := read(ctx, c, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	go release()
	if value, _ := read(t.Context(), c, func() (any, error) { return "own", nil }); value != "own" {
		t.Errorf("got %v", value)
	}
}

func TestATicketDoesNotSurviveItsKeyCooling(t *testing.T) {
	c := newHotCache()
	hot := c.hotKey(price)
	before := c.ticket(hot)
	c.setCold(price)
	after := c.ticket(hot)
	c.setHot(price, 0, 0)
	if c.put("", reply{}, before) || c.put("", reply{}, after) {
		t.Error("a value was stored that no write would have ended")
	}
}

func TestAWriteIsAnnouncedIfItsKeyTurnsOutToHaveBeenHot(t *testing.T) {
	c := newHotCache()
	c.written("earlier")
	c.written("later")
	c.setHot("earlier", now()-time.Minute, 0)
	c.setHot("later", now()+time.Minute, 0)
	keys := c.outbox.takeInvalidations().keys
	if _, ok := keys["earlier"]; !ok || len(keys) != 1 {
		t.Errorf("announced %v", keys)
	}
}

func TestWhatWaitsForTheStoreIsBounded(t *testing.T) {
	waiting, unsent := newOutbox(), backlog{}
	for key := range maxCountedKeys + 5 {
		waiting.countOwn(strconv.Itoa(key), 1, false)
		waiting.invalidate(strconv.Itoa(key))
	}
	waiting.ownLog.moveTo(&waiting.own)
	if pending := waiting.takeInvalidations(); !pending.flush || len(pending.keys) > 0 || waiting.dropped.Load() != 5 {
		t.Errorf("%d invalidations wait, and %d counts were dropped", len(pending.keys), waiting.dropped.Load())
	}
	waiting.own.add("77", readAmounts(1, 1, false), now())
	if busiest := waiting.own.take(1); len(busiest) != 1 || busiest[0].name != "77" {
		t.Errorf("took %v", busiest)
	}
	if dropped := unsent.add(waiting.own.take(maxCountedKeys), true, clusterShards); dropped == 0 || unsent.bytes > maxBacklogBytes {
		t.Errorf("the backlog dropped %d reports, and has %d bytes", dropped, unsent.bytes)
	}
}
