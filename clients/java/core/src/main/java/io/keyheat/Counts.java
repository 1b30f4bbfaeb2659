package io.keyheat;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** Adds up accesses, bytes and misses by key. It is thread safe. */
final class Counts {
  static final int MAX_KEYS = 65536;

  /** One key's amounts, and the time of the earliest access in them. */
  static final class Count {
    final String name;
    long accesses;
    long bytes;
    long misses;
    long since = Long.MAX_VALUE;

    Count(String name) {
      this.name = name;
    }
  }

  private final LongAdder dropped;
  private Map<String, Count> byName = new HashMap<>();

  Counts(LongAdder dropped) {
    this.dropped = dropped;
  }

  synchronized void add(String name, long accesses, long bytes, long misses, long since) {
    Count count = byName.size() < MAX_KEYS && Names.fits(name) ? byName.computeIfAbsent(name, Count::new)
        : byName.get(name);
    if (count == null) {
      dropped.increment();
      return;
    }
    count.accesses += accesses;
    count.bytes += bytes;
    count.misses += misses;
    count.since = Math.min(count.since, since);
  }

  void add(Count count) {
    add(count.name, count.accesses, count.bytes, count.misses, count.since);
  }

  /** Takes the counts of the busiest keys, up to the limit. The rest stay and keep adding up. */
  List<Count> take(int limit) {
    Map<String, Count> taken;
    synchronized (this) {
      taken = byName;
      byName = new HashMap<>(2 * taken.size());
    }
    List<Count> counts = new ArrayList<>(taken.values());
    if (counts.size() <= limit) {
      return counts;
    }
    counts.sort(Comparator.<Count>comparingLong(count -> -count.accesses).thenComparingLong(count -> count.since));
    counts.subList(limit, counts.size()).forEach(this::add);
    return counts.subList(0, limit);
  }
}
