package io.keyheat;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/** The counts and invalidations that have yet to be sent. Any thread may add to them without waiting for the store. */
final class Outbox {
  /** The keys that were written, or all of them. */
  record Invalidations(Set<String> names, boolean flush) {
    boolean isEmpty() {
      return names.isEmpty() && !flush;
    }
  }

  /** Key reports that were not counted, here or in the store. */
  final LongAdder dropped = new LongAdder();
  /** What no agent can see: hits, and calls of {@link FleetClient#count}. */
  final Counts reported = new Counts(dropped);
  /** The program's accesses to its servers, while no agent watches them. */
  final Counts own = new Counts(dropped);
  volatile boolean isWatched;

  private Invalidations pending = new Invalidations(new HashSet<>(), false);

  void countOwn(String name, int bytes, boolean isMiss) {
    if (!isWatched) {
      own.add(name, 1, bytes, isMiss ? 1 : 0, Clock.now());
    }
  }

  synchronized void invalidate(String name) {
    if (pending.names().size() >= Counts.MAX_KEYS) {
      flush();
    } else if (!pending.flush() && pending.names().add(name)) {
      notifyAll();
    }
  }

  synchronized void flush() {
    pending = new Invalidations(Set.of(), true);
    notifyAll();
  }

  synchronized Invalidations takeInvalidations() {
    Invalidations taken = pending;
    pending = new Invalidations(new HashSet<>(), false);
    return taken;
  }

  void requeue(Invalidations invalidations) {
    invalidations.names().forEach(this::invalidate);
    if (invalidations.flush()) {
      flush();
    }
  }

  synchronized void awaitInvalidation(long nanos) throws InterruptedException {
    if (pending.isEmpty()) {
      TimeUnit.NANOSECONDS.timedWait(this, nanos);
    }
  }
}
