package io.keyheat.jedis;

import io.keyheat.FleetClient;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.Pool;

/**
 * Wraps a Jedis client so that it caches plain reads, such as GET and HGETALL, of the hot keys that a rule or a pin
 * covers, and announces its writes. Pipelines, transactions and scripts always go to Redis. Wrappers never share a
 * cached value. Closing one closes the client in it, but not the fleet.
 */
public final class KeyheatJedis {
  private KeyheatJedis() {}

  /** For a JedisPooled, JedisCluster, JedisSentineled, RedisClient or RedisClusterClient. */
  public static UnifiedJedis wrap(UnifiedJedis client, FleetClient fleet) {
    return new WrappedClient(client, new Interceptor(fleet));
  }

  /** For a JedisPool or JedisSentinelPool. */
  @SuppressWarnings("deprecation")
  public static JedisPool wrap(Pool<Jedis> pool, FleetClient fleet) {
    return new WrappedPool(pool, new Interceptor(fleet));
  }

  /** For a single connection. It returns the same object. */
  public static Jedis wrap(Jedis jedis, FleetClient fleet) {
    return ObservedConnection.install(jedis, new Interceptor(fleet));
  }
}
