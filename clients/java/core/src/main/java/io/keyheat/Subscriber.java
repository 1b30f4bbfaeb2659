package io.keyheat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * Receives the fleet's events and keeps the hot set in step with the store. It subscribes before it lists, so that it
 * misses no change in between. Pub/Sub can lose messages, so a gap in their numbers brings a new listing.
 */
final class Subscriber implements Runnable {
  private static final long TRUST_LEASE = Clock.SECOND;
  private static final int MAX_RESTORED = 10_000;

  private record Event(
      String event, String part, long epoch, long seq, Integer db, List<String> keys, List<JsonObject> about) {}

  volatile boolean isInStep;
  volatile String trouble = "";
  private final Member member;
  private final Store store;
  private final HotCache cache;
  private final Map<Integer, ShardStatus> statuses = new ConcurrentHashMap<>();
  /** A bit for each shard that has hot keys. */
  private volatile int holdingKeys;
  private List<ShardCopy> shards = List.of();
  private ShardStatus home = new ShardStatus();
  private long listAt;

  Subscriber(Member member, Store store, HotCache cache) {
    this.member = member;
    this.store = store;
    this.cache = cache;
  }

  /** For any thread. */
  void takeStatus(int shard, ShardStatus status) {
    statuses.put(shard, status);
  }

  /** For any thread. */
  boolean holdsKeys(int shard) {
    return (holdingKeys >> shard & 1) != 0;
  }

  @Override
  public void run() {
    try (store) {
      while (member.isRunning()) {
        try {
          follow();
        } catch (IOException | RuntimeException error) {
          trouble = Member.describe(error);
        }
        setInStep(false);
        member.pause(Member.HEARTBEAT_PERIOD);
      }
    } finally {
      restart(0);
    }
  }

  private void restart(int count) {
    if (count != shards.size()) {
      shards.forEach(shard -> shard.keepOnly(Map.of()));
      shards = Stream.generate(() -> new ShardCopy(cache, count)).limit(count).toList();
    }
    shards.forEach(shard -> shard.isListed = false);
  }

  private void follow() throws IOException {
    store.forgetTopology();
    // Invalidations are published on this node, so they need not cross a cluster's bus.
    try (Link link = Link.open(store.address, store.owner(Shards.HOME))) {
      link.call("SUBSCRIBE", Names.STORE_PREFIX + store.address.fleet + ":events");
      restart(store.shards());
      while (member.isRunning()) {
        catchUp();
        boolean hasMissed = shards.stream().anyMatch(ShardCopy::hasMissedEvents);
        String message = link.receiveMessage();
        if (message != null) {
          apply(message);
        } else if (hasMissed) {
          throw new IOException("some of the fleet's events did not arrive");
        }
      }
    }
  }

  private void catchUp() throws IOException {
    boolean mayList = Clock.now() >= listAt;
    boolean areInStep = true;
    int holding = 0;
    for (int index = 0; index < shards.size(); index++) {
      ShardCopy shard = shards.get(index);
      ShardStatus status = statuses.remove(index);
      if (status != null) {
        shard.check(status);
        home = index == Shards.HOME ? status : home;
      }
      if (!shard.isListed && mayList) {
        list(index);
      }
      holding |= shard.keys.isEmpty() ? 0 : 1 << index;
      areInStep &= shard.isListed && !shard.hasMissedEvents();
    }
    holdingKeys = holding;
    if (areInStep) {
      trouble = "";
    }
    setInStep(areInStep);
  }

  private void setInStep(boolean value) {
    isInStep = value;
    cache.trustUntil(value && !home.doubt ? home.askedAt + TRUST_LEASE : 0);
  }

  private void list(int index) throws IOException {
    setInStep(false);
    ShardCopy shard = shards.get(index);
    Map<String, JsonObject> keys = new HashMap<>();
    try {
      ShardStatus status = fetchKeys(index, keys);
      if (status.epoch != shard.epoch && !shard.keys.isEmpty()) {
        restore(index);
        status = fetchKeys(index, keys);
      }
      shard.replace(status, keys);
    } catch (IOException error) {
      trouble = Member.describe(error);
      listAt = Clock.now() + Member.HEARTBEAT_PERIOD;
    }
    if (store.shards() != shards.size()) {
      throw new IOException("the store has become another kind of server");
    }
  }

  /** Returns the status as the first page was read. */
  private ShardStatus fetchKeys(int index, Map<String, JsonObject> keys) throws IOException {
    keys.clear();
    long askedAt = Clock.now();
    ShardStatus first = null;
    String cursor = "0";
    do {
      ShardStatus page = store.ask(index, "list", Map.of("cursor", cursor), ShardStatus.class);
      first = first == null ? page : first;
      for (int place = 0; place < page.keys.size(); place++) {
        keys.put(page.keys.get(place), page.about.get(place));
      }
      cursor = page.cursor;
    } while (!cursor.equals("0") && keys.size() < ShardCopy.MAX_FLEET_KEYS);
    first.askedAt = askedAt;
    return first;
  }

  /** Gives a shard that has lost its data the hot keys that it had, pins first. */
  private void restore(int index) throws IOException {
    Map<String, JsonObject> known = shards.get(index).keys;
    List<String> names = known.keySet().stream()
        .sorted(Comparator.<String>comparingLong(name -> -ShardCopy.time(known.get(name), "pinned_until"))
            .thenComparingLong(name -> -ShardCopy.time(known.get(name), "last")))
        .limit(MAX_RESTORED / shards.size()).toList();
    store.ask(index, "restore", Map.of("keys", names, "about", names.stream().map(known::get).toList()),
        ShardStatus.class);
  }

  /** Null for anything but an event of this fleet. A channel spans the server's databases. */
  private Event parse(String message) {
    try {
      Event event = Store.JSON.fromJson(message, Event.class);
      return event == null || event.event() == null || event.db() != null && event.db() != store.address.database
          ? null : event;
    } catch (JsonParseException notAnEvent) {
      return null;
    }
  }

  private void apply(String message) {
    Event event = parse(message);
    if (event == null) {
      return;
    }
    ShardCopy shard = null;
    for (int index = 0; index < shards.size(); index++) {
      if (Shards.tag(index, shards.size()).equals(event.part())
          && shards.get(index).advance(event.epoch(), event.seq())) {
        shard = shards.get(index);
      }
    }
    List<String> keys = event.keys() == null ? List.of() : event.keys();
    if (event.event().equals("flush")) {
      cache.flush();
    } else if (event.event().equals("invalidate")) {
      keys.forEach(name -> cache.invalidate(Names.unescape(name)));
    } else if (shard != null && event.event().equals("cold")) {
      keys.forEach(shard::setCold);
    } else if (shard != null && event.event().equals("hot")) {
      for (int place = 0; place < keys.size(); place++) {
        shard.setHot(keys.get(place), event.about().get(place));
      }
    }
  }
}
