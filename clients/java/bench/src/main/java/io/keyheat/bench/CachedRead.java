package io.keyheat.bench;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.keyheat.FleetClient;
import io.keyheat.FleetOptions;
import io.keyheat.jedis.KeyheatJedis;
import java.time.Duration;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.JedisPooled;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.executors.CommandExecutor;

/** A cached read beside a bare look-up in Caffeine. bench/libraries.py pins the keys and runs it. */
@State(Scope.Thread)
public class CachedRead {
  private static final int HOT_KEYS = 1000;
  private static final String VALUE = "x".repeat(100);
  private static final Duration HOUR = Duration.ofHours(1);

  private final String[] keys =
      new Random(1).ints(4096, 0, HOT_KEYS).mapToObj(key -> "product:" + key).toArray(String[]::new);
  private final Cache<String, String> plain = Caffeine.newBuilder().maximumSize(50_000).build();
  private final Cache<String, String> expiring =
      Caffeine.newBuilder().maximumSize(50_000).expireAfterWrite(HOUR).build();
  private FleetClient fleet;
  private UnifiedJedis jedis;
  private UnifiedJedis constant;
  private int next;

  @Setup
  public void fill() throws InterruptedException {
    fleet = new FleetClient(new FleetOptions(System.getenv("STORE")).lifetime(HOUR).lifetimeInDoubt(HOUR));
    while (fleet.status().hotKeys() < HOT_KEYS) {
      Thread.sleep(1);
    }
    jedis = KeyheatJedis.wrap(new JedisPooled("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), fleet);
    constant = new UnifiedJedis(new CommandExecutor() {
      private final byte[] reply = VALUE.getBytes();
      private Object last;

      @Override
      public <T> T executeCommand(CommandObject<T> command) {
        last = command.getArguments(); // So that it is built, as it must be for any real executor.
        return command.getBuilder().build(reply);
      }

      @Override
      public void close() {}
    });
    for (int key = 0; key < HOT_KEYS; key++) {
      plain.put("product:" + key, VALUE);
      expiring.put("product:" + key, VALUE);
      fleet.getOrLoad("product:" + key, () -> VALUE);
    }
  }

  private String key() {
    return keys[next++ & (keys.length - 1)];
  }

  @Benchmark
  public String bare() {
    return plain.getIfPresent(key());
  }

  @Benchmark
  public String bareWithExpiry() {
    return expiring.getIfPresent(key());
  }

  @Benchmark
  public String getOrLoad() {
    return fleet.getOrLoad(key(), () -> VALUE);
  }

  @Benchmark
  public String wrapped() {
    return jedis.get(key());
  }

  /** What Jedis itself costs, with an executor that answers at once. */
  @Benchmark
  public String clientAlone() {
    return constant.get(key());
  }
}
