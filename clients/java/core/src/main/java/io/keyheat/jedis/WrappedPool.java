package io.keyheat.jedis;

import org.apache.commons.pool2.impl.GenericObjectPoolConfig;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.util.Pool;

/** A JedisPool that lends another pool's connections, each with an interceptor. It has none of its own. */
@SuppressWarnings("deprecation")
final class WrappedPool extends JedisPool {
  private final Pool<Jedis> real;
  private final Interceptor interceptor;

  WrappedPool(Pool<Jedis> real, Interceptor interceptor) {
    super(unused(), real.getFactory());
    this.real = real;
    this.interceptor = interceptor;
  }

  private static GenericObjectPoolConfig<Jedis> unused() {
    GenericObjectPoolConfig<Jedis> config = new GenericObjectPoolConfig<>();
    config.setJmxEnabled(false);
    return config;
  }

  @Override
  public Jedis getResource() {
    return ObservedConnection.install(real.getResource(), interceptor);
  }

  @Override
  public void returnResource(Jedis jedis) {
    real.returnResource(jedis);
  }

  @Override
  public void returnBrokenResource(Jedis jedis) {
    real.returnBrokenResource(jedis);
  }

  @Override
  public int getNumActive() {
    return real.getNumActive();
  }

  @Override
  public int getNumIdle() {
    return real.getNumIdle();
  }

  @Override
  public int getNumWaiters() {
    return real.getNumWaiters();
  }

  @Override
  public void destroy() {
    super.destroy();
    real.destroy();
  }
}
