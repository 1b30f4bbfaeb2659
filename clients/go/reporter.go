// Collects the counts of each tick and sends them to their shards.

package keyheat

import (
	"cmp"
	"context"
	"time"
)

type reporter struct {
	*member
	store    *store
	backlog  backlog
	selected counts // The program's own accesses that the store should hear of.
	shards   [clusterShards]struct {
		calledAt time.Duration
		rules    *rules // Those that it is known to have.
		err      error
	}
}

func (r *reporter) run(ctx context.Context) {
	defer r.store.close()
	r.selected = counts{dropped: &r.outbox.dropped, indexes: map[string]int{}}
	for ctx.Err() == nil {
		sleep(ctx, tick)
		r.cache.sweep()
		r.outbox.ownLog.moveTo(&r.outbox.own)
		if rules := r.rules.Load(); rules != nil && (ctx.Err() == nil || r.trouble() == "") {
			r.reportTrouble.set(r.send(rules))
		}
	}
}

func (r *reporter) send(rules *rules) error {
	for _, row := range r.outbox.own.take(maxCountedKeys) {
		if selected := rules.selectOwn(row); selected != (amounts{}) {
			r.selected.add(row.name, selected, row.since)
		}
	}
	shards, err := r.store.shards()
	if err != nil {
		return err
	}
	reported := r.outbox.reported.take(keysPerTick)
	dropped := r.backlog.add(reported, false, shards) + r.backlog.add(r.selected.take(keysPerTick-len(reported)), true, shards)
	r.outbox.dropped.Add(uint64(dropped))
	for index := range shards {
		for shard := &r.shards[index]; r.isDue(index); {
			shard.calledAt = now()
			if shard.err = r.call(index); shard.err != nil {
				break
			}
		}
		err = cmp.Or(err, r.shards[index].err)
	}
	return err
}

func (r *reporter) isDue(index int) bool {
	shard, period := &r.shards[index], idleShardPeriod
	switch {
	case r.backlog.next(index) != nil, shard.err != nil:
		return true
	case index == homeShard: // The announcer calls it.
		return false
	case r.subscriber.holdsKeys[index].Load():
		period = hotShardPeriod
	}
	return shard.rules != r.rules.Load() || now()-shard.calledAt >= period
}

func (r *reporter) call(index int) error {
	shard, rules, fields := &r.shards[index], r.rules.Load(), request{}
	// A batch waits until its shard has the latest rules.
	hasBatch := r.backlog.next(index) != nil && shard.rules == rules
	if hasBatch {
		fields = r.backlog.next(index).request()
		fields["built_in"] = rules.version.number < 0
	}
	status, err := r.report(r.store, index, fields)
	if err != nil {
		return err
	}
	hadNoRules, err := r.reconcile(r.store, index, status)
	if err == nil {
		shard.rules = rules
	}
	if hasBatch && !hadNoRules {
		if reports := r.backlog.pop(index); status.Full {
			r.outbox.dropped.Add(uint64(reports))
		}
	}
	return err
}
