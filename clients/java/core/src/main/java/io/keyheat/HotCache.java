package io.keyheat;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.RemovalCause;
import io.keyheat.FleetClient.Loader;
import io.keyheat.HotKey.PendingLoad;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;

/**
 * The hot keys and their cached values. It does no I/O.
 *
 * <p>A write raises its key's version, and a value is served only while the key has the version at which its load
 * began. That rejects a stale load, and ends every view of a key at once.
 */
final class HotCache {
  private record ViewId(String name, Object view) {}

  /** A stretch of time in which every write is announced. Once it has ended it is never extended. */
  static final class TrustPeriod {
    volatile long until;
  }

  /** What the cache holds, and its hits so far. */
  record Usage(int hotKeys, int entries, long bytes, long hits) {}

  private static final double MIN_JITTER = 0.6;

  final RecentWrites writes = new RecentWrites();
  private final long lifetime;
  private final long doubtLifetime;
  private final long maxBytes;
  private final Outbox outbox;
  private final Map<String, HotKey> hotKeys = new ConcurrentHashMap<>();
  private final Cache<ViewId, CachedValue> values;
  private final LongAdder reportedHits = new LongAdder();
  private volatile TrustPeriod trust = new TrustPeriod();
  private volatile long reportedAt = Clock.now();

  HotCache(FleetOptions options, Outbox outbox) {
    this.outbox = outbox;
    lifetime = options.lifetime.toNanos();
    doubtLifetime = Math.min(lifetime, options.lifetimeInDoubt.toNanos());
    maxBytes = options.maxBytes;
    // No value weighs less than its share of the bytes, so one limit bounds their number too.
    int minWeight = (int) Math.min((maxBytes - 1) / options.maxEntries + 1, Integer.MAX_VALUE);
    values = Caffeine.newBuilder()
        .maximumWeight(maxBytes)
        .weigher((ViewId id, CachedValue value) -> Math.max(minWeight, value.reply().bytes()))
        .removalListener((ViewId id, CachedValue value, RemovalCause cause) -> {
          value.ticket().hot.forget(value);
          report(value);
        })
        .build();
  }

  HotKey hotKey(String name) {
    return hotKeys.get(name);
  }

  /** Null on a miss, and for a null key. */
  Reply get(HotKey hot, Object view) {
    if (hot == null) {
      return null;
    }
    CachedValue cached = hot.latest;
    if (cached == null || cached.view() != view && !cached.view().equals(view)) {
      cached = values.getIfPresent(new ViewId(hot.name, view));
    }
    if (cached == null || !cached.isFresh(Clock.now())) {
      return null;
    }
    cached.hits().increment();
    return cached.reply();
  }

  Ticket ticket(HotKey hot) {
    if (hot == null) {
      return Ticket.NONE;
    }
    Ticket ticket = new Ticket(hot, hot.version, trust);
    // The key may have cooled since it was looked up, and then no write would raise this version.
    return hotKey(hot.name) == hot ? ticket : Ticket.NONE;
  }

  boolean put(Object view, Reply reply, Ticket ticket) {
    if (!ticket.isCurrent() || reply.bytes() > maxBytes) {
      return false;
    }
    double jitter = ThreadLocalRandom.current().nextDouble(MIN_JITTER, 1);
    long expiresAt = ticket.takenAt + (long) (jitter * lifetime);
    CachedValue value =
        new CachedValue(view, reply, ticket, expiresAt, (long) (jitter * doubtLifetime), new LongAdder());
    ticket.hot.setLatest(value); // First, so that its eviction finds it there.
    values.put(new ViewId(ticket.hot.name, view), value);
    return true;
  }

  /** Runs the loader and caches its reply, unless another caller is loading the same version of the value. */
  <E extends Exception> Reply load(HotKey hot, Object view, Loader<Reply, E> loader) throws E {
    while (hot != null && !Thread.currentThread().isInterrupted()) {
      Ticket ticket;
      PendingLoad pending;
      synchronized (hot) {
        Reply cached = get(hot, view);
        if (cached != null) {
          return cached;
        }
        ticket = ticket(hot);
        pending = hot.loads.get(view);
        boolean isShared = pending != null && pending.ticket().isCurrent();
        if (!isShared || ticket.takenAt - pending.ticket().takenAt >= doubtLifetime) {
          pending = new PendingLoad(ticket, isShared ? pending.result() : new CompletableFuture<>());
          hot.loads.put(view, pending);
        }
      }
      if (pending.ticket() == ticket) {
        return runLoad(hot, view, pending, loader);
      }
      Reply shared = await(pending);
      if (shared != null) {
        countHits(hot.name, shared, 1, pending.ticket().takenAt);
        return shared;
      }
    }
    return loader.load();
  }

  private Reply await(PendingLoad pending) {
    try {
      return pending.result().get(pending.ticket().takenAt + doubtLifetime - Clock.now(), TimeUnit.NANOSECONDS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      return null;
    } catch (ExecutionException | TimeoutException slow) {
      return null;
    }
  }

  private <E extends Exception> Reply runLoad(HotKey hot, Object view, PendingLoad pending, Loader<Reply, E> loader)
      throws E {
    Reply loaded = null;
    try {
      loaded = loader.load();
      CachedValue other = values.getIfPresent(new ViewId(hot.name, view));
      if (other == null || other.ticket().takenAt <= pending.ticket().takenAt) {
        put(view, loaded, pending.ticket());
      }
      return loaded;
    } finally {
      synchronized (hot) {
        hot.loads.computeIfPresent(view, (same, latest) -> latest.result() == pending.result() ? null : latest);
      }
      pending.result().complete(loaded);
    }
  }

  /**
   * Takes one of the program's own writes. It notes the write and then looks for the key, and {@link #setHot} does the
   * reverse, so one of them sees the other.
   */
  void written(String name) {
    writes.add(name);
    if (invalidate(name)) {
      outbox.invalidate(name);
    }
  }

  void writtenUnder(String prefix) {
    writes.addUnknown();
    hotKeys.keySet().stream().filter(name -> name.startsWith(prefix)).forEach(this::written);
  }

  /** Returns whether the key is hot. */
  boolean invalidate(String name) {
    HotKey hot = hotKey(name);
    if (hot != null) {
      hot.invalidate();
    }
    return hot != null;
  }

  void flush() {
    hotKeys.values().forEach(HotKey::invalidate);
  }

  /** Takes a key that other members may have been caching from {@code since} on. */
  void setHot(String name, long since, long pinnedUntil) {
    HotKey known = hotKeys.putIfAbsent(name, new HotKey(name, pinnedUntil));
    if (known != null) {
      known.pinnedUntil = pinnedUntil;
    } else if (writes.hasSince(name, since)) {
      outbox.invalidate(name);
    }
  }

  void setCold(String name) {
    HotKey hot = hotKeys.remove(name);
    if (hot != null) {
      hot.invalidate();
    }
  }

  /** Takes the time up to which every write can be expected to be announced. A past time begins doubt. */
  void trustUntil(long until) {
    long now = Clock.now();
    if (trust.until > now) {
      trust.until = Math.max(until, now);
    } else if (until > now) {
      TrustPeriod period = new TrustPeriod();
      period.until = until;
      trust = period;
    }
  }

  boolean isInDoubt() {
    return Clock.now() >= trust.until;
  }

  private void countHits(String name, Reply served, long hits, long since) {
    reportedHits.add(hits);
    outbox.reported.add(name, hits, hits * served.bytes(), served.value() == null ? hits : 0, since);
  }

  private void report(CachedValue value) {
    long hits = value.hits().sumThenReset();
    if (hits > 0) {
      countHits(value.ticket().hot.name, value.reply(), hits, Math.max(value.ticket().takenAt, reportedAt));
    }
  }

  /** Reports the hits since its last call, so that cached keys stay hot, and frees the values that have ended. */
  void sweep() {
    long now = Clock.now();
    values.asMap().forEach((id, value) -> {
      if (value.hits().sum() > 0) {
        values.getIfPresent(id); // Most hits bypass Caffeine, which evicts by what it sees.
      }
      report(value);
      if (!value.isFresh(now)) {
        values.asMap().remove(id, value);
      }
    });
    reportedAt = now;
  }

  Usage usage() {
    values.cleanUp();
    long now = Clock.now();
    int entries = 0;
    long bytes = 0;
    for (CachedValue value : values.asMap().values()) {
      // Reporting them here keeps the total from ever falling.
      report(value);
      if (value.isFresh(now)) {
        entries++;
        bytes += value.reply().bytes();
      }
    }
    return new Usage(hotKeys.size(), entries, bytes, reportedHits.sum());
  }
}
