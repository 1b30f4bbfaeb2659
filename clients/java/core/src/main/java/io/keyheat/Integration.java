package io.keyheat;

import io.keyheat.FleetClient.Loader;
import io.keyheat.FleetClient.Lookup;

/**
 * What the wrappers of Redis clients need of a {@link FleetClient}. A name is a key as {@link #nameOf} gives it. A view
 * is any object whose equality tells a read from others of the same key, such as by its client and its command.
 */
public final class Integration {
  private final HotCache cache;
  private final Outbox outbox;
  private final Member member;
  /** The name that the application's own loader is reading on this thread. */
  private final ThreadLocal<String> loading = new ThreadLocal<>();

  Integration(HotCache cache, Outbox outbox, Member member) {
    this.cache = cache;
    this.outbox = outbox;
    this.member = member;
  }

  public static String nameOf(byte[] key) {
    return Names.of(key);
  }

  /** Whether the key is hot, and the read is not already being cached by {@link FleetClient#getOrLoad}. */
  public boolean mayCache(String name) {
    return cache.hotKey(name) != null && !name.equals(loading.get());
  }

  /** Whether a hot key is pinned or under one of the fleet's rules. */
  public boolean isCovered(String name) {
    HotKey hot = cache.hotKey(name);
    return hot != null && member.covers(hot);
  }

  /** The cached reply, or null. */
  public Reply cached(String name, Object view) {
    return cache.get(cache.hotKey(name), view);
  }

  /** Loads and caches a reply, or waits for another caller who is doing so. */
  public <E extends Exception> Reply load(String name, Object view, Loader<Reply, E> loader) throws E {
    return cache.load(cache.hotKey(name), view, loader);
  }

  /** The first step of a read that must not block. */
  public Lookup<Reply> lookUp(String name, Object view) {
    Reply cached = cached(name, view);
    return new Lookup<>(cached != null, cached, cached != null ? Ticket.NONE : cache.ticket(cache.hotKey(name)));
  }

  /** The second step, after a miss. */
  public void store(String name, Object view, Reply reply, Ticket ticket) {
    if (ticket.isCurrentFor(name)) {
      cache.put(view, reply, ticket);
    }
  }

  /** Whether accesses are to be counted, because no agent sees them. */
  public boolean isCounting() {
    return !outbox.isWatched;
  }

  /** Takes an access that went to Redis. */
  public void countOwn(String name, int replyBytes, boolean isMiss) {
    if (isCounting() && !name.equals(loading.get())) {
      outbox.countOwn(name, replyBytes, isMiss);
    }
  }

  /** Takes a write that has run, or may have. */
  public void written(String name) {
    cache.written(name);
    countOwn(name, 0, false);
  }

  /** Takes a write of any keys with this prefix. */
  public void writtenUnder(String prefix) {
    cache.writtenUnder(prefix);
  }

  /** Takes a command that may have changed every key. */
  public void flushed() {
    cache.flush();
    outbox.flush();
  }

  /** Makes the next read of a key here go to Redis. */
  public void forget(String name) {
    cache.invalidate(name);
  }

  <E extends Exception> Object loadDirectly(String name, Object view, Loader<Reply, E> loader) throws E {
    return cache.load(cache.hotKey(name), view, () -> {
      String outer = loading.get();
      loading.set(name);
      try {
        Reply loaded = loader.load();
        outbox.countOwn(name, loaded.bytes(), loaded.value() == null);
        return loaded;
      } finally {
        loading.set(outer);
      }
    }).value();
  }
}
