package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import redis.clients.jedis.util.JedisClusterCRC16;

/** How a fleet's state is split into shards, and which shard has a key. A single server has one. */
final class Shards {
  /** The shard that publishes the invalidations and tracks the agents. */
  static final int HOME = 0;
  static final int IN_CLUSTER = 16;
  private static final int SLOTS_PER_SHARD = 16384 / IN_CLUSTER;
  private static final int HASHED_BYTES = 256;
  private static final List<String> TAGS =
      List.of("10", "3", "61", "43", "11", "2", "60", "42", "12", "1", "63", "41", "13", "0", "62", "40");

  private Shards() {}

  static String tag(int shard, int shards) {
    return shards == 1 ? "all" : TAGS.get(shard);
  }

  static int slot(int shard) {
    return JedisClusterCRC16.getSlot(TAGS.get(shard));
  }

  static int of(String escaped, int shards) {
    if (shards == 1) {
      return 0;
    }
    byte[] name = escaped.getBytes(UTF_8);
    return JedisClusterCRC16.getSlot(Arrays.copyOf(name, Math.min(name.length, HASHED_BYTES))) / SLOTS_PER_SHARD;
  }
}
