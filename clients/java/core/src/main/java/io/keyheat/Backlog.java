package io.keyheat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A queue for each shard of the numbered batches of counts that the store has not yet acknowledged. */
final class Backlog {
  private static final int MAX_REPORTS_PER_BATCH = 1000;
  private static final int MAX_BYTES = 8 << 20;
  private static final int BYTES_PER_REPORT = 96;
  /** Shorter than the store remembers a sender's last batch number, so that a retry never counts twice. */
  private static final long MAX_AGE = 30 * Clock.SECOND;

  /** Some fields of a report. */
  final class Batch {
    private final long number = ++batches;
    private final long createdAt = Clock.now();
    private final boolean isOwn;
    private final Map<String, List<Object>> triples = new HashMap<>();
    private int reports;
    private int size;

    Batch(boolean isOwn) {
      this.isOwn = isOwn;
    }

    private void add(String measure, String name, long amount, long since) {
      if (amount > 0) {
        Collections.addAll(triples.computeIfAbsent(measure, none -> new ArrayList<>()), name, amount,
            since / Clock.MILLISECOND);
        reports++;
        size += name.length() + BYTES_PER_REPORT;
        bytes += name.length() + BYTES_PER_REPORT;
      }
    }

    Map<String, Object> fields() {
      Map<String, Object> fields = new HashMap<>(triples);
      fields.put("batch", number);
      fields.put("own", isOwn);
      return fields;
    }
  }

  private final List<Deque<Batch>> queues = new ArrayList<>();
  private long bytes;
  private long batches;

  /** Returns how many key reports it dropped, oldest first, to stay within its bounds. */
  int add(List<Counts.Count> counts, boolean isOwn, int shards) {
    int dropped = 0;
    for (int shard = 0; shard < queues.size(); shard++) {
      while (next(shard) != null && (shards != queues.size() || Clock.now() - next(shard).createdAt > MAX_AGE)) {
        dropped += pop(shard);
      }
    }
    queues.subList(Math.min(shards, queues.size()), queues.size()).clear();
    while (queues.size() < shards) {
      queues.add(new ArrayDeque<>());
    }
    Batch[] open = new Batch[shards];
    for (Counts.Count count : counts) {
      String name = Names.escape(count.name);
      int shard = Shards.of(name, shards);
      if (open[shard] == null || open[shard].reports >= MAX_REPORTS_PER_BATCH) {
        open[shard] = new Batch(isOwn);
        queues.get(shard).add(open[shard]);
      }
      open[shard].add("accesses", name, count.accesses, count.since);
      open[shard].add("bytes", name, count.bytes, count.since);
      open[shard].add("misses", name, count.misses, count.since);
    }
    while (bytes > MAX_BYTES) {
      dropped += pop(queues.indexOf(Collections.max(queues, Comparator.comparingInt(Deque::size))));
    }
    return dropped;
  }

  /** Returns the same batch until {@link #pop}, so that a retry keeps its number. */
  Batch next(int shard) {
    return queues.get(shard).peek();
  }

  /** Returns how many key reports the batch had. */
  int pop(int shard) {
    Batch first = queues.get(shard).remove();
    bytes -= first.size;
    return first.reports;
  }
}
