// A queue for each shard of the numbered batches of counts that the store has not yet acknowledged.

package keyheat

import (
	"slices"
	"time"
)

const (
	maxReportsPerBatch = 1000
	maxBacklogBytes    = 8 << 20
	bytesPerReport     = 96 // Besides the name.
	// Shorter than the store remembers a sender's last batch number, so that a retry never counts twice.
	maxBatchAge = 30 * time.Second
)

type batch struct {
	number    int64
	isOwn     bool
	triples   [len(measureNames)][]any
	reports   int
	bytes     int
	createdAt time.Duration
}

func (b *batch) request() request {
	fields := request{"batch": b.number, "own": b.isOwn}
	for measure, triples := range b.triples {
		if triples != nil {
			fields[measureNames[measure]] = triples
		}
	}
	return fields
}

type backlog struct {
	queues  [][]*batch
	bytes   int
	batches int64
}

// add returns how many key reports it dropped, oldest first, to stay within its bounds.
func (b *backlog) add(rows []count, isOwn bool, shards int) (dropped int) {
	for shard := range b.queues {
		for b.next(shard) != nil && (shards != len(b.queues) || now()-b.next(shard).createdAt > maxBatchAge) {
			dropped += b.pop(shard)
		}
	}
	if shards != len(b.queues) {
		b.queues = make([][]*batch, shards)
	}
	open := make([]*batch, shards)
	for _, row := range rows {
		name := escape(row.name)
		shard := shardOf(name, shards)
		if open[shard] == nil || open[shard].reports >= maxReportsPerBatch {
			b.batches++
			open[shard] = &batch{number: b.batches, isOwn: isOwn, createdAt: now()}
			b.queues[shard] = append(b.queues[shard], open[shard])
		}
		for measure, amount := range row.amounts {
			if amount > 0 {
				open[shard].triples[measure] = append(open[shard].triples[measure], name, amount, row.since.Milliseconds())
				open[shard].reports++
				open[shard].bytes += len(name) + bytesPerReport
				b.bytes += len(name) + bytesPerReport
			}
		}
	}
	for b.bytes > maxBacklogBytes {
		longest := len(slices.MaxFunc(b.queues, func(x, y []*batch) int { return len(x) - len(y) }))
		dropped += b.pop(slices.IndexFunc(b.queues, func(queue []*batch) bool { return len(queue) == longest }))
	}
	return dropped
}

// next returns the same batch until pop, so that a retry keeps its number.
func (b *backlog) next(shard int) *batch {
	if len(b.queues[shard]) == 0 {
		return nil
	}
	return b.queues[shard][0]
}

// pop returns how many key reports the batch had.
func (b *backlog) pop(shard int) int {
	first := b.next(shard)
	b.queues[shard] = slices.Delete(b.queues[shard], 0, 1)
	b.bytes -= first.bytes
	return first.reports
}
