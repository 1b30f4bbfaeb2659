package io.keyheat.bench;

import io.keyheat.FleetClient;
import io.keyheat.jedis.KeyheatJedis;
import java.io.IOException;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisPooled;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.csc.CacheConfig;

/** The Java side of bench/libraries.py, which describes the modes and the output. */
public final class Sale {
  private static final int KEYS = 1_000_000;
  private static final Random RANDOM = new Random();

  private Sale() {}

  private static Map<String, Long> sell(UnifiedJedis jedis, int seconds) {
    Map<String, Long> lastRead = new HashMap<>();
    long start = System.nanoTime();
    for (long turn = 0; turn < seconds * 500L; turn++) {
      LockSupport.parkNanos(start + turn * 2_000_000 - System.nanoTime());
      for (int customer = 0; customer < 20; customer++) {
        long began = System.nanoTime();
        lastRead.put(jedis.hget("product:sale", "price"), began);
        jedis.get("product:" + (int) Math.pow(KEYS, RANDOM.nextDouble()));
      }
    }
    return lastRead;
  }

  private static void compareColdReads(UnifiedJedis[] clients, int reads) {
    long[][] times = new long[2][reads];
    for (int read = 0; read < 2 * reads; read++) {
      String key = "product:" + RANDOM.nextInt(KEYS);
      int which = (read + read / 2) % 2;
      long began = System.nanoTime();
      clients[which].get(key);
      times[which][read / 2] = System.nanoTime() - began;
    }
    Arrays.sort(times[0], reads / 2, reads);
    Arrays.sort(times[1], reads / 2, reads);
    System.out.println(times[0][reads * 3 / 4] + " " + times[1][reads * 3 / 4]);
  }

  public static void main(String[] arguments) throws IOException {
    HostAndPort server = new HostAndPort("127.0.0.1", Integer.parseInt(arguments[2]));
    JedisClientConfig config = DefaultJedisClientConfig.builder().resp3().build();
    int amount = Integer.parseInt(arguments[3]);
    UnifiedJedis plain = new JedisPooled(server, config);
    UnifiedJedis jedis = switch (arguments[0]) {
      case "plain" -> plain;
      case "tracking" -> new JedisPooled(server, config, CacheConfig.builder().build());
      default -> KeyheatJedis.wrap(plain, new FleetClient(arguments[1]));
    };
    if (arguments[0].equals("cold")) {
      compareColdReads(new UnifiedJedis[] {plain, jedis}, amount);
      return;
    }
    sell(jedis, 4);
    System.out.println("warm");
    Map<String, Long> lastRead = sell(jedis, amount);
    System.gc();
    System.out.println(Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory());
    System.in.read();
    Reference.reachabilityFence(jedis);
    lastRead.forEach((price, began) -> System.out.println(price + " " + began));
  }
}
