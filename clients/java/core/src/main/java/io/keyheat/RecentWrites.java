package io.keyheat;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * When the program last wrote each key. Other members may cache a key before this one learns that it is hot, so a write
 * in between is announced afterwards. Keys share slots, so a collision can cause an extra invalidation but never a
 * missed one.
 */
final class RecentWrites {
  private static final int SLOTS = 1 << 15;
  private static final long CLOCK_ERROR = 2 * Clock.MILLISECOND;

  private final AtomicLongArray times = new AtomicLongArray(SLOTS);
  private final AtomicLong unknownAt = new AtomicLong();
  private volatile boolean hasAny;

  void add(String name) {
    if (!hasAny) {
      hasAny = true;
    }
    times.accumulateAndGet(name.hashCode() & (SLOTS - 1), Clock.now(), Math::max);
  }

  /** Takes a write whose keys are not known. */
  void addUnknown() {
    hasAny = true;
    unknownAt.accumulateAndGet(Clock.now(), Math::max);
  }

  boolean hasAny() {
    return hasAny;
  }

  boolean hasSince(String name, long since) {
    long latest = Math.max(times.get(name.hashCode() & (SLOTS - 1)), unknownAt.get());
    return latest != 0 && latest >= since - CLOCK_ERROR;
  }
}
