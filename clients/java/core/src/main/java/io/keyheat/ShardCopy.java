package io.keyheat;

import com.google.gson.JsonObject;
import java.util.HashMap;
import java.util.Map;

/** A member's copy of one shard's hot keys, and whether it is in step with the store. It does no I/O. */
final class ShardCopy {
  static final int MAX_FLEET_KEYS = 131_072;
  /** An event counts as missed this long after a status has had its number. */
  private static final long EVENT_TIMEOUT = 500 * Clock.MILLISECOND;

  /** What the store says of each key, by escaped name. */
  final Map<String, JsonObject> keys = new HashMap<>();
  boolean isListed;
  long epoch;
  private final HotCache cache;
  private final int maxKeys;
  private long seq;
  private long listedSeq;
  private long listedAt;
  /** From the store's clock to ours, erring on the early side. */
  private long clockOffset;
  private long lastEventAt;
  private long expectedSeq;
  private long expectedSince;

  ShardCopy(HotCache cache, int shards) {
    this.cache = cache;
    maxKeys = MAX_FLEET_KEYS / shards;
  }

  static long time(JsonObject about, String field) {
    return about.has(field) ? about.get(field).getAsLong() : 0;
  }

  void setHot(String name, JsonObject about) {
    if (keys.size() < maxKeys || keys.containsKey(name)) {
      keys.put(name, about);
      cache.setHot(Names.unescape(name), time(about, "since") * Clock.MILLISECOND + clockOffset,
          time(about, "pinned_until") * Clock.MILLISECOND + clockOffset);
    }
  }

  void setCold(String name) {
    keys.remove(name);
    cache.setCold(Names.unescape(name));
  }

  void keepOnly(Map<String, JsonObject> listed) {
    keys.keySet().stream().filter(name -> !listed.containsKey(name)).toList().forEach(this::setCold);
  }

  /** Takes a complete listing. */
  void replace(ShardStatus status, Map<String, JsonObject> listed) {
    isListed = true;
    epoch = status.epoch;
    seq = status.seq;
    listedSeq = status.seq;
    listedAt = status.askedAt;
    expectedSeq = 0;
    clockOffset = status.askedAt - status.now * Clock.MILLISECOND;
    keepOnly(listed);
    listed.forEach(this::setHot);
  }

  /** A shard that was listed before its first write takes the epoch that this began. */
  private boolean isSameEpoch(long other) {
    if (epoch == 0 && keys.isEmpty()) {
      epoch = other;
    }
    return epoch == other;
  }

  /** Returns whether an event is later than the listing. */
  boolean advance(long eventEpoch, long eventSeq) {
    if (!isSameEpoch(eventEpoch)) {
      isListed = false;
      return true;
    }
    if (eventSeq <= listedSeq) {
      return false;
    }
    isListed &= eventSeq == seq + 1;
    seq = eventSeq;
    lastEventAt = Clock.now();
    return true;
  }

  /** Compares the position in a status with that of the events received. */
  void check(ShardStatus status) {
    if (status.askedAt <= listedAt) {
      return;
    }
    clockOffset = status.askedAt - status.now * Clock.MILLISECOND;
    if (!isSameEpoch(status.epoch) || status.seq < seq && lastEventAt < status.askedAt) {
      isListed = false;
    } else if (expectedSeq <= seq) {
      expectedSeq = status.seq;
      expectedSince = status.askedAt;
    }
  }

  boolean hasMissedEvents() {
    return isListed && expectedSeq > seq && Clock.now() - expectedSince > EVENT_TIMEOUT;
  }
}
