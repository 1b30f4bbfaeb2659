// Receives the fleet's events and keeps the hot set in step with the store. It subscribes before it lists, so that
// it misses no change in between. Pub/Sub can lose messages, so a gap in their numbers brings a new listing.

package keyheat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	trustLease   = time.Second
	eventTimeout = 500 * time.Millisecond // An event counts as missed this long after a status has had its number.
	maxRestored  = 10_000
)

// about is what the store says of a hot key.
type about struct {
	Since       float64 `json:"since"`
	PinnedUntil float64 `json:"pinned_until,omitempty"`
	Measure     string  `json:"measure,omitempty"`
	Reason      string  `json:"reason,omitempty"`
	Rule        string  `json:"rule,omitempty"`
	Value       float64 `json:"value,omitempty"`
	Threshold   float64 `json:"threshold,omitempty"`
	Last        float64 `json:"last,omitempty"`
	HeldUntil   float64 `json:"held_until,omitempty"`
}

type keyList struct {
	Keys  []string
	About []about
}

type event struct {
	position
	keyList
	Event, Part string
	DB          *int
}

type shardCopy struct {
	position
	keys          map[string]about // By escaped name.
	isListed      bool
	listedSeq     float64
	listedAt      time.Duration
	clockOffset   time.Duration // From the store's clock to ours, erring on the early side.
	lastEventAt   time.Duration
	expectedSeq   float64
	expectedSince time.Duration
}

func (c *shardCopy) setClock(status shardStatus) {
	c.clockOffset = status.askedAt - time.Duration(status.Now)*time.Millisecond
}

func (c *shardCopy) localTime(storeTime float64) time.Duration {
	return time.Duration(storeTime)*time.Millisecond + c.clockOffset
}

// isSameEpoch lets a shard that was listed before its first write take the epoch that this began.
func (c *shardCopy) isSameEpoch(other position) bool {
	if c.Epoch == 0 && len(c.keys) == 0 {
		c.Epoch = other.Epoch
	}
	return c.Epoch == other.Epoch
}

// advance returns whether an event is later than the listing.
func (c *shardCopy) advance(to position) bool {
	if !c.isSameEpoch(to) {
		c.isListed = false
		return true
	}
	if to.Seq <= c.listedSeq {
		return false
	}
	c.isListed = c.isListed && to.Seq == c.Seq+1
	c.Seq, c.lastEventAt = to.Seq, now()
	return true
}

// check compares the position in a status with that of the events received.
func (c *shardCopy) check(status shardStatus) {
	if status.askedAt <= c.listedAt {
		return
	}
	c.setClock(status)
	if !c.isSameEpoch(status.position) || (status.Seq < c.Seq && c.lastEventAt < status.askedAt) {
		c.isListed = false
	} else if c.expectedSeq <= c.Seq {
		c.expectedSeq, c.expectedSince = status.Seq, status.askedAt
	}
}

func (c *shardCopy) hasMissedEvents() bool {
	return c.isListed && c.expectedSeq > c.Seq && now()-c.expectedSince > eventTimeout
}

type subscriber struct {
	store  *store
	cache  *cache
	shards []*shardCopy
	home   shardStatus
	listAt time.Duration

	isInStep  atomic.Bool
	holdsKeys [clusterShards]atomic.Bool
	trouble   lastError

	mutex    sync.Mutex
	statuses map[int]shardStatus
}

// takeStatus is for any goroutine.
func (s *subscriber) takeStatus(shard int, status shardStatus) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.statuses[shard] = status
}

func (s *subscriber) run(ctx context.Context) {
	defer s.store.close()
	for ctx.Err() == nil {
		err := s.follow(ctx)
		s.setInStep(false)
		s.trouble.set(err)
		sleep(ctx, heartbeatPeriod)
	}
	s.resize(0)
}

func (s *subscriber) resize(shards int) {
	if shards != len(s.shards) {
		for _, shard := range s.shards {
			s.replaceKeys(shard, nil)
		}
		s.shards = nil
		for range shards {
			s.shards = append(s.shards, &shardCopy{})
		}
	}
	for _, shard := range s.shards {
		shard.isListed = false
	}
}

func (s *subscriber) follow(ctx context.Context) error {
	s.store.isKnown = false
	// Invalidations are published on this node, so they need not cross a cluster's bus.
	home, err := s.store.owner(homeShard)
	if err != nil {
		return err
	}
	link, err := s.store.address.connect(home)
	if err != nil {
		return err
	}
	defer link.close()
	events := link.Subscribe(ctx)
	defer events.Close()
	if err = events.Subscribe(ctx, storePrefix+s.store.address.fleet+":events"); err == nil {
		_, err = events.ReceiveTimeout(ctx, storeTimeout)
	}
	if err != nil {
		return fmt.Errorf("cannot subscribe at %s: %w", home, err)
	}
	s.resize(len(s.store.owners))
	for ctx.Err() == nil {
		if s.catchUp(); len(s.store.owners) != len(s.shards) {
			return errors.New("the store has become another kind of server")
		}
		hasMissed := slices.ContainsFunc(s.shards, (*shardCopy).hasMissedEvents)
		received, err := events.ReceiveTimeout(ctx, tick)
		if message, ok := received.(*redis.Message); ok {
			s.apply(message.Payload)
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the subscription at %s ended: %w", home, err)
		} else if hasMissed {
			return errors.New("some of the fleet's events did not arrive")
		}
	}
	return nil
}

func (s *subscriber) catchUp() {
	s.mutex.Lock()
	for index, status := range s.statuses {
		if index < len(s.shards) {
			s.shards[index].check(status)
		}
		if index == homeShard {
			s.home = status
		}
	}
	clear(s.statuses)
	s.mutex.Unlock()
	mayList, isInStep := now() >= s.listAt, true
	for index, shard := range s.shards {
		if !shard.isListed && mayList {
			s.setInStep(false)
			if err := s.list(index); err != nil {
				s.trouble.set(err)
				s.listAt = now() + heartbeatPeriod
			}
		}
		s.holdsKeys[index].Store(len(shard.keys) > 0)
		isInStep = isInStep && shard.isListed && !shard.hasMissedEvents()
	}
	if isInStep {
		s.trouble.set(nil)
	}
	s.setInStep(isInStep)
}

func (s *subscriber) setInStep(isInStep bool) {
	s.isInStep.Store(isInStep)
	if isInStep && s.home.askedAt != 0 && !s.home.Doubt {
		s.cache.trustUntil(s.home.askedAt + trustLease)
	} else {
		s.cache.trustUntil(0)
	}
}

func (s *subscriber) fetchKeys(index int) (first shardStatus, keys map[string]about, err error) {
	keys = map[string]about{}
	for cursor, askedAt := "0", now(); ; {
		var page struct {
			shardStatus
			keyList
			Cursor string
		}
		if err = s.store.ask(index, "list", request{"cursor": cursor}, &page); err != nil {
			return first, nil, err
		}
		if cursor == "0" {
			first, first.askedAt = page.shardStatus, askedAt
		}
		for place, details := range page.About[:min(len(page.About), len(page.Keys))] {
			keys[page.Keys[place]] = details
		}
		if cursor = page.Cursor; cursor == "0" || len(keys) >= maxFleetKeys {
			return first, keys, nil
		}
	}
}

func (s *subscriber) list(index int) error {
	shard := s.shards[index]
	status, keys, err := s.fetchKeys(index)
	if err == nil && status.Epoch != shard.Epoch && len(shard.keys) > 0 {
		if err = s.restore(index); err == nil {
			status, keys, err = s.fetchKeys(index)
		}
	}
	if err != nil {
		return err
	}
	*shard = shardCopy{position: status.position, keys: shard.keys, isListed: true, listedSeq: status.Seq, listedAt: status.askedAt}
	shard.setClock(status)
	s.replaceKeys(shard, keys)
	return nil
}

// restore gives a shard that has lost its data the hot keys that it had, pins first.
func (s *subscriber) restore(index int) error {
	known := s.shards[index].keys
	names := slices.SortedFunc(maps.Keys(known), func(a, b string) int {
		return cmp.Or(cmp.Compare(known[b].PinnedUntil, known[a].PinnedUntil), cmp.Compare(known[b].Last, known[a].Last))
	})
	names = names[:min(len(names), maxRestored/len(s.shards))]
	details := make([]about, len(names))
	for place, name := range names {
		details[place] = known[name]
	}
	return s.store.ask(index, "restore", request{"keys": names, "about": details}, new(shardStatus))
}

func (s *subscriber) replaceKeys(shard *shardCopy, keys map[string]about) {
	for name := range shard.keys {
		if _, stays := keys[name]; !stays {
			s.cache.setCold(unescape(name))
		}
	}
	shard.keys = map[string]about{}
	for name, details := range keys {
		s.setHot(shard, name, details)
	}
}

func (s *subscriber) setHot(shard *shardCopy, name string, details about) {
	if _, isKnown := shard.keys[name]; shard.keys != nil && (isKnown || len(shard.keys) < maxFleetKeys/len(s.shards)) {
		shard.keys[name] = details
		s.cache.setHot(unescape(name), shard.localTime(details.Since), shard.localTime(details.PinnedUntil))
	}
}

func (s *subscriber) apply(message string) {
	var received event
	// A channel spans the server's databases.
	if json.Unmarshal([]byte(message), &received) != nil || (received.DB != nil && *received.DB != s.store.address.database) {
		return
	}
	var shard *shardCopy
	for index, candidate := range s.shards {
		if shardTag(index, len(s.shards)) == received.Part && candidate.advance(received.position) {
			shard = candidate
		}
	}
	if received.Event == "flush" {
		s.cache.flush()
	}
	for place, name := range received.Keys {
		switch {
		case received.Event == "invalidate":
			s.cache.invalidate(unescape(name))
		case received.Event == "cold" && shard != nil:
			delete(shard.keys, name)
			s.cache.setCold(unescape(name))
		case received.Event == "hot" && shard != nil && place < len(received.About):
			s.setHot(shard, name, received.About[place])
		}
	}
}
