package io.keyheat.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.keyheat.FleetClient;
import io.keyheat.micrometer.FleetMetrics;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.cache.RedisCacheConfiguration;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.data.redis.core.SessionCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import redis.clients.jedis.Jedis;

/** Whole Spring Boot applications on a real Redis, which is their store too. There are no agents and no rules. */
class StarterTest {
  private static final String KEY = "products::1";

  /** Business code that knows nothing of keyheat. A product is a list, so that a caller can change it. */
  static class Catalogue {
    static final AtomicInteger PRICE = new AtomicInteger();

    @Cacheable("products")
    public List<Integer> find(int id) {
      return new ArrayList<>(List.of(PRICE.get()));
    }

    @Cacheable(cacheNames = "products", sync = true)
    public List<Integer> findOnce(int id) {
      return find(id);
    }

    @Cacheable("products")
    public CompletableFuture<List<Integer>> findLater(int id) {
      return CompletableFuture.completedFuture(find(id));
    }

    @CachePut("products")
    public List<Integer> put(int id) {
      return find(id);
    }

    @CacheEvict("products")
    public void evict(int id) {}

    @CacheEvict(cacheNames = "products", allEntries = true)
    public void clear() {}
  }

  /** The application. */
  @Configuration(proxyBeanMethods = false)
  @EnableAutoConfiguration
  @EnableCaching
  static class Shop {
    @Bean
    Catalogue catalogue() {
      return new Catalogue();
    }

    @Bean
    @ConditionalOnProperty("own-manager")
    CacheManager cacheManager(RedisConnectionFactory connections) {
      RedisCacheConfiguration idle =
          RedisCacheConfiguration.defaultCacheConfig().entryTtl(Duration.ofHours(1)).enableTimeToIdle();
      return RedisCacheManager.builder(connections).withCacheConfiguration("idle", idle).transactionAware().build();
    }
  }

  private final List<ConfigurableApplicationContext> shops = new ArrayList<>();
  private Process server;
  private int port;
  private Jedis redis;

  @BeforeEach
  void startRedis() throws IOException {
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    // Debian's redis-tools has the server under this name.
    String start = "exec -a redis-server $(command -v redis-server || command -v redis-check-rdb) --save '' "
        + "--bind 127.0.0.1 --port " + port;
    server = new ProcessBuilder("bash", "-c", start).start();
    assertTrue(server.inputReader().lines().anyMatch(line -> line.contains("eady to accept")), "install redis-tools");
    redis = new Jedis("127.0.0.1", port);
  }

  @AfterEach
  void stop() {
    shops.forEach(ConfigurableApplicationContext::close);
    redis.close();
    server.destroyForcibly();
  }

  private ConfigurableApplicationContext open(String... settings) {
    shops.add(SpringApplication.run(Shop.class, Stream.concat(Stream.of(settings), Stream.of(
        "--spring.main.banner-mode=off", "--logging.level.root=warn", "--spring.data.redis.host=127.0.0.1",
        "--spring.data.redis.port=" + port)).toArray(String[]::new)));
    return shops.get(shops.size() - 1);
  }

  /** Values live so long that only an invalidation can end one. */
  private ConfigurableApplicationContext join(String setting) {
    return open(setting, "--keyheat.url=redis://127.0.0.1:" + port + "/1", "--keyheat.lifetime=1h",
        "--keyheat.lifetime-in-doubt=1h");
  }

  private static void eventually(BooleanSupplier probe) {
    long end = System.nanoTime() + Duration.ofSeconds(30).toNanos();
    while (!probe.getAsBoolean()) {
      assertTrue(System.nanoTime() < end, "timed out");
      Thread.yield();
    }
  }

  private static void heat(ConfigurableApplicationContext shop, String key) {
    shop.getBean(FleetClient.class).count(key, 10_000);
    eventually(() -> shop.getBean(FleetClient.class).isHot(key));
  }

  private boolean staysOffRedis(Runnable read) {
    redis.configResetStat();
    read.run();
    return !redis.info("commandstats").contains("cmdstat_get");
  }

  @ParameterizedTest
  @ValueSource(strings = {"--spring.data.redis.client-type=lettuce", "--spring.data.redis.client-type=jedis",
      "--own-manager=true"})
  void hotKeysLeaveRedisAndEveryKindOfWriteIsSeen(String setting) {
    ConfigurableApplicationContext shop = join(setting);
    Catalogue here = shop.getBean(Catalogue.class);
    Catalogue there = join(setting).getBean(Catalogue.class);
    StringRedisTemplate template = shop.getBean(StringRedisTemplate.class);
    heat(shop, KEY);
    List<Runnable> writes = List.of(() -> here.put(1), () -> here.evict(1), here::clear, () -> template.delete(KEY),
        () -> template.unlink(List.of("other", KEY)), () -> template.executePipelined(deletion(false)),
        () -> template.execute(deletion(true)));
    for (Runnable write : writes) {
      eventually(
          () -> staysOffRedis(() -> List.of(here.find(1), here.findOnce(1), there.find(1)).forEach(List::clear)));
      assertEquals(List.of(Catalogue.PRICE.get()), here.find(1));
      List<Integer> expected = List.of(Catalogue.PRICE.incrementAndGet());
      write.run();
      assertEquals(expected, here.findOnce(1));
      eventually(() -> there.find(1).equals(expected));
    }
    eventually(() -> here.find(2) != null && redis.exists("products::2"));
    assertTrue(!staysOffRedis(() -> here.find(2)), "a cold key is read from Redis");
  }

  private static SessionCallback<Object> deletion(boolean isTransaction) {
    return new SessionCallback<>() {
      @Override
      @SuppressWarnings("unchecked")
      public <K, V> Object execute(RedisOperations<K, V> operations) {
        if (isTransaction) {
          operations.multi();
        }
        operations.delete((K) KEY);
        return isTransaction ? operations.exec() : null;
      }
    };
  }

  @Test
  void aKeyBecomesHotByItsReadsAloneAndShowsInTheMetrics() {
    ConfigurableApplicationContext shop = join("--own-manager=true");
    FleetClient fleet = shop.getBean(FleetClient.class);
    CacheManager caches = shop.getBean(CacheManager.class);
    caches.getCache("products").putIfAbsent("big", new byte[4 << 20]);
    eventually(() -> caches.getCache("products").get("big") != null && fleet.isHot("products::big"));

    heat(shop, KEY);
    eventually(() -> staysOffRedis(() -> shop.getBean(Catalogue.class).findLater(1).join()));
    MeterRegistry registry = new SimpleMeterRegistry();
    shop.getBean(FleetMetrics.class).bindTo(registry);
    assertTrue(registry.get("keyheat.client.hits").tag("fleet", "default").functionCounter().count() > 0);
    assertTrue(registry.get("keyheat.client.size").gauge().value() > 0);
    assertEquals(1, registry.get("keyheat.client.in.doubt").gauge().value());

    heat(shop, "idle::1");
    caches.getCache("idle").put(1, "kept alive");
    for (int read = 0; read < 3; read++) {
      redis.expire("idle::1", 100);
      assertEquals("kept alive", caches.getCache("idle").get(1, String.class));
      assertTrue(redis.ttl("idle::1") > 100);
    }
  }

  @Test
  void anEmptyUrlTurnsItOff() {
    assertNull(open("--keyheat.url=").getBeanProvider(FleetClient.class).getIfAvailable());
  }
}
