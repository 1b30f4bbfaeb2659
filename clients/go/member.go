// A membership's three goroutines. The announcer sends invalidations and heartbeats, the reporter sends counts, and
// the subscriber receives. Each has connections of its own, so that an invalidation never waits behind counts.

package keyheat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	tick                = 100 * time.Millisecond
	heartbeatPeriod     = 250 * time.Millisecond
	minAnnounceInterval = 10 * time.Millisecond
	// Keys cool only when their shard is called.
	hotShardPeriod  = time.Second
	idleShardPeriod = 5 * time.Second
	keysPerTick     = 8000
)

var errStoreFull = errors.New("the store is out of memory, so nothing is counted; raise its maxmemory")

// lastError is one goroutine's current error, which any other may read.
type lastError struct{ text atomic.Value }

func (l *lastError) set(err error) {
	if err == nil {
		l.text.Store("")
	} else {
		l.text.Store(err.Error())
	}
}

func (l *lastError) get() string {
	text, _ := l.text.Load().(string)
	return text
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

type member struct {
	id         string
	cache      *cache
	outbox     *outbox
	subscriber *subscriber
	logger     *slog.Logger
	stop       context.CancelFunc
	running    sync.WaitGroup

	rules                          atomic.Pointer[rules] // Nil until the store has answered.
	announceTrouble, reportTrouble lastError
}

func startMember(address *address, cache *cache, outbox *outbox, logger *slog.Logger) *member {
	ctx, stop := context.WithCancel(context.Background())
	m := &member{
		id:         rand.Text(),
		cache:      cache,
		outbox:     outbox,
		subscriber: &subscriber{store: newStore(address), cache: cache, statuses: map[int]shardStatus{}},
		logger:     logger.With("fleet", address.fleet),
		stop:       stop,
	}
	announcer, reporter := newStore(address), &reporter{member: m, store: newStore(address)}
	for _, run := range []func(context.Context){m.subscriber.run, reporter.run, func(ctx context.Context) { m.announce(ctx, announcer) }} {
		m.running.Add(1)
		go func() {
			defer m.running.Done()
			run(ctx)
		}()
	}
	return m
}

func (m *member) close() {
	// Only the hot set tells which of a short job's writes others must hear of.
	for end := now() + storeTimeout; now() < end && m.cache.writes.hasAny.Load() && !m.subscriber.isInStep.Load() && m.trouble() == ""; {
		time.Sleep(minAnnounceInterval)
	}
	m.stop()
	m.running.Wait()
	m.outbox.isWatched.Store(true) // Nothing would send more counts.
}

func (m *member) trouble() string {
	return cmp.Or(m.announceTrouble.get(), m.subscriber.trouble.get(), m.reportTrouble.get())
}

func (m *member) isJoined() bool {
	return m.rules.Load() != nil && m.subscriber.isInStep.Load() && m.trouble() == ""
}

// covers reports whether a hot key is pinned or under one of the fleet's rules.
func (m *member) covers(hot *hotKey) bool {
	rules := m.rules.Load()
	return int64(now()) < hot.pinnedUntil.Load() || (rules != nil && rules.covers(escape(hot.name)))
}

func (m *member) announce(ctx context.Context, s *store) {
	defer s.close()
	wasInTrouble := false
	// One more round follows a stop, for the last invalidations.
	for isLast := false; !isLast; {
		isLast = ctx.Err() != nil
		pending, names := m.outbox.takeInvalidations(), []string{}
		for name := range pending.keys {
			names = append(names, escape(name))
		}
		if isLast && len(names) == 0 && !pending.flush {
			return
		}
		status, err := m.report(s, homeShard, request{"invalidate": names, "flush": pending.flush})
		if err == nil {
			_, err = m.reconcile(s, homeShard, status)
		} else {
			m.outbox.queue(pending)
		}
		m.announceTrouble.set(err)
		if trouble := m.trouble(); trouble != "" && !wasInTrouble {
			m.logger.Warn("keyheat has trouble with its store; reads go on", "error", trouble)
			wasInTrouble = true
		} else if wasInTrouble && m.isJoined() {
			m.logger.Info("keyheat has joined its fleet")
			wasInTrouble = false
		}
		if err != nil && !errors.Is(err, errStoreFull) {
			sleep(ctx, heartbeatPeriod)
			continue
		}
		sleep(ctx, minAnnounceInterval)
		select {
		case <-ctx.Done():
		case <-m.outbox.wake:
		case <-time.After(heartbeatPeriod - minAnnounceInterval):
		}
	}
}

func (m *member) report(s *store, shard int, fields request) (shardStatus, error) {
	fields["sender"] = m.id
	status := shardStatus{askedAt: now()}
	if err := s.ask(shard, "report", fields, &status); err != nil {
		return status, err
	}
	m.subscriber.takeStatus(shard, status)
	m.outbox.dropped.Add(uint64(status.Dropped))
	if shard == homeShard && !status.Full {
		m.outbox.isWatched.Store(status.Watched)
	}
	return status, nil
}

// reconcile takes a shard's rules if they are later than the member's, and gives it the member's if they are earlier.
// It returns whether the shard had none, and so has not counted the batch that the status answers.
func (m *member) reconcile(s *store, shard int, status shardStatus) (hadNone bool, err error) {
	stored, known := rulesVersion{status.RulesVersion, status.RulesSetAt}, m.rules.Load()
	if known == nil || stored.compare(known.version) > 0 {
		fetched, err := fetchRules(s, shard)
		if err != nil {
			return false, err
		}
		if m.rules.CompareAndSwap(known, fetched) && known != nil {
			m.cache.flush() // The new rules may cover other keys.
		}
	} else if stored.compare(known.version) < 0 && !status.Full {
		return stored.number < 0, s.ask(shard, "copy_rules", known.stored, new(shardStatus))
	}
	if status.Full {
		return false, errStoreFull
	}
	return false, nil
}
