package io.keyheat;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** One hot key, and the loads of it that are under way. */
final class HotKey {
  /** A load that replaces a slow one shares its result, which is null if it failed. */
  record PendingLoad(Ticket ticket, CompletableFuture<Reply> result) {}

  final String name;
  /** By view. Guarded by this. */
  final Map<Object, PendingLoad> loads = new HashMap<>();
  /** Most keys have one view, and a hit on this one needs no second look-up. */
  volatile CachedValue latest;
  volatile long version;
  volatile long pinnedUntil;

  HotKey(String name, long pinnedUntil) {
    this.name = name;
    this.pinnedUntil = pinnedUntil;
  }

  synchronized void setLatest(CachedValue value) {
    latest = value;
  }

  synchronized void forget(CachedValue value) {
    if (latest == value) {
      latest = null;
    }
  }

  synchronized void invalidate() {
    version++;
  }
}
