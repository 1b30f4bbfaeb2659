package io.keyheat;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;

/**
 * A membership's three threads. The announcer sends invalidations and heartbeats, the reporter sends counts, and the
 * subscriber receives. Each has connections of its own, so that an invalidation never waits behind counts.
 */
final class Member {
  static final long HEARTBEAT_PERIOD = 250 * Clock.MILLISECOND;
  private static final long MIN_ANNOUNCE_INTERVAL = 10 * Clock.MILLISECOND;
  private static final System.Logger LOG = System.getLogger(FleetClient.class.getName());

  /** Null until the store has answered. */
  final AtomicReference<Rules> rules = new AtomicReference<>();
  final Subscriber subscriber;
  private final String id = UUID.randomUUID().toString();
  private final StoreAddress address;
  private final HotCache cache;
  private final Outbox outbox;
  private final Reporter reporter;
  private final List<Thread> threads;
  private final CountDownLatch stopped = new CountDownLatch(1);
  private volatile String announceTrouble = "";
  private boolean wasInTrouble;

  Member(StoreAddress address, HotCache cache, Outbox outbox) {
    this.address = address;
    this.cache = cache;
    this.outbox = outbox;
    subscriber = new Subscriber(this, new Store(address), cache);
    reporter = new Reporter(this, new Store(address), cache, outbox);
    threads = List.of(new Thread(this::announce, "keyheat-announcer"), new Thread(reporter, "keyheat-reporter"),
        new Thread(subscriber, "keyheat-subscriber"));
  }

  void start() {
    for (Thread thread : threads) {
      thread.setDaemon(true);
      thread.start();
    }
  }

  void close() {
    // Only the hot set tells which of a short job's writes others must hear of.
    long end = Clock.now() + Link.TIMEOUT_MILLIS * Clock.MILLISECOND;
    while (isRunning() && Clock.now() < end && cache.writes.hasAny() && !subscriber.isInStep && trouble().isEmpty()) {
      pause(MIN_ANNOUNCE_INTERVAL);
    }
    stopped.countDown();
    try {
      for (Thread thread : threads) {
        thread.join();
      }
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
    outbox.isWatched = true; // Nothing would send more counts.
  }

  boolean isRunning() {
    return stopped.getCount() > 0;
  }

  /** Sleeps, unless the member is closed meanwhile. An interrupt closes it. */
  void pause(long nanos) {
    try {
      stopped.await(nanos, TimeUnit.NANOSECONDS);
    } catch (InterruptedException interrupted) {
      stopped.countDown();
      Thread.currentThread().interrupt();
    }
  }

  static String describe(Exception error) {
    return error instanceof IOException && error.getMessage() != null ? error.getMessage() : error.toString();
  }

  String trouble() {
    return Stream.of(announceTrouble, subscriber.trouble, reporter.trouble).filter(text -> !text.isEmpty()).findFirst()
        .orElse("");
  }

  boolean isJoined() {
    return rules.get() != null && subscriber.isInStep && trouble().isEmpty();
  }

  boolean covers(HotKey hot) {
    Rules known = rules.get();
    return Clock.now() < hot.pinnedUntil || known != null && known.covers(Names.escape(hot.name));
  }

  private void announce() {
    try (Store store = new Store(address)) {
      while (isRunning()) {
        boolean isAnswered = send(store, outbox.takeInvalidations());
        logChange();
        pause(isAnswered ? MIN_ANNOUNCE_INTERVAL : HEARTBEAT_PERIOD);
        if (isAnswered && isRunning()) {
          outbox.awaitInvalidation(HEARTBEAT_PERIOD - MIN_ANNOUNCE_INTERVAL);
        }
      }
      Outbox.Invalidations last = outbox.takeInvalidations();
      if (!last.isEmpty()) {
        send(store, last);
      }
    } catch (InterruptedException interrupted) {
      stopped.countDown();
    }
  }

  /** Returns whether the store took them. */
  private boolean send(Store store, Outbox.Invalidations pending) {
    ShardStatus status = null;
    try {
      List<String> names = pending.names().stream().map(Names::escape).toList();
      status = report(store, Shards.HOME, Map.of("invalidate", names, "flush", pending.flush()));
      reconcile(store, Shards.HOME, status);
      announceTrouble = "";
    } catch (IOException | RuntimeException error) {
      announceTrouble = describe(error);
    }
    if (status == null) {
      outbox.requeue(pending);
    }
    return status != null;
  }

  private void logChange() {
    String trouble = trouble();
    if (!trouble.isEmpty() && !wasInTrouble) {
      LOG.log(Level.WARNING, "fleet {0}: {1}; reads go on", address.fleet, trouble);
      wasInTrouble = true;
    } else if (wasInTrouble && isJoined()) {
      LOG.log(Level.INFO, "joined fleet {0}", address.fleet);
      wasInTrouble = false;
    }
  }

  ShardStatus report(Store store, int shard, Map<String, Object> fields) throws IOException {
    Map<String, Object> request = new HashMap<>(fields);
    request.put("sender", id);
    long askedAt = Clock.now();
    ShardStatus status = store.ask(shard, "report", request, ShardStatus.class);
    status.askedAt = askedAt;
    subscriber.takeStatus(shard, status);
    outbox.dropped.add(status.dropped);
    if (shard == Shards.HOME && !status.full) {
      outbox.isWatched = status.watched;
    }
    return status;
  }

  /** Takes a shard's rules if they are later than the member's, and gives it the member's if they are earlier. */
  void reconcile(Store store, int shard, ShardStatus status) throws IOException {
    Rules known = rules.get();
    Rules.Version stored = new Rules.Version(status.rulesVersion, status.rulesSetAt);
    int order = known == null ? 1 : stored.compareTo(known.version());
    if (order > 0 && rules.compareAndSet(known, Rules.fetch(store, shard)) && known != null) {
      cache.flush(); // The new rules may cover other keys.
    }
    if (status.full) {
      throw new IOException("the store is out of memory, so nothing is counted; raise its maxmemory");
    }
    if (order < 0) {
      known.copyTo(store, shard);
    }
  }
}
