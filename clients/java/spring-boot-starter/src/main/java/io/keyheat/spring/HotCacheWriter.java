package io.keyheat.spring;

import io.keyheat.FleetClient.Lookup;
import io.keyheat.Integration;
import io.keyheat.Reply;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.springframework.aop.support.AopUtils;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.util.ClassUtils;

/**
 * Answers a RedisCacheWriter's reads of hot keys from the local cache, and announces its writes. It caches serialized
 * values, so each caller gets an object of its own. It is a proxy because the interface differs between Spring Data
 * Redis 3 and 4.
 */
final class HotCacheWriter implements InvocationHandler {
  /** From version 4 on, put, evict and clear may return before Redis has run them. These two do not. */
  private static final Method EVICT_NOW = blockingMethod("evictIfPresent");
  private static final Method CLEAR_NOW = blockingMethod("invalidate");

  private final RedisCacheWriter real;
  private final Integration fleet;

  private HotCacheWriter(RedisCacheWriter real, Integration fleet) {
    this.real = real;
    this.fleet = fleet;
  }

  static RedisCacheWriter wrap(RedisCacheWriter real, Integration fleet) {
    return (RedisCacheWriter) Proxy.newProxyInstance(RedisCacheWriter.class.getClassLoader(),
        new Class<?>[] {RedisCacheWriter.class}, new HotCacheWriter(real, fleet));
  }

  private static Method blockingMethod(String name) {
    return ClassUtils.getMethodIfAvailable(RedisCacheWriter.class, name, String.class, byte[].class);
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
    if (arguments == null || arguments.length < 2 || !(arguments[1] instanceof byte[] key)) {
      Object result = forward(method, arguments);
      return result instanceof RedisCacheWriter other ? wrap(other, fleet) : result;
    }
    String cache = (String) arguments[0];
    String name = Integration.nameOf(key);
    if (method.getName().equals("get") || method.getName().equals("retrieve")) {
      return read(method, arguments, cache, key, name);
    }
    if (method.getName().equals("store")) {
      return ((CompletableFuture<?>) forward(method, arguments)).whenComplete((none, error) -> fleet.written(name));
    }
    return write(method, arguments, cache, key, name);
  }

  private Object write(Method method, Object[] arguments, String cache, byte[] key, String name) throws Throwable {
    boolean isPattern = method.getName().matches("clean|clear|invalidate");
    Runnable announce =
        isPattern ? () -> fleet.writtenUnder(name.split("[*?\\[\\\\]", 2)[0]) : () -> fleet.written(name);
    // A write that is announced before it has run would let the old value be cached again.
    boolean mayRunLater = EVICT_NOW != null && real.supportsAsyncRetrieve() && (isPattern || fleet.mayCache(name));
    try {
      if (mayRunLater && !isOnEventLoop()) {
        return writeNow(method, arguments);
      }
      Object result = forward(method, arguments);
      if (mayRunLater) {
        // This read follows the write on its connection.
        real.retrieve(cache, key).whenComplete((value, error) -> announce.run());
      }
      return result;
    } finally {
      announce.run();
    }
  }

  /** Such a thread may be the one that reads Redis's replies, so it must not wait for one. */
  private static boolean isOnEventLoop() {
    String type = Thread.currentThread().getClass().getName();
    return type.startsWith("io.netty.") || type.startsWith("reactor.");
  }

  private Object forward(Method method, Object[] arguments) throws Throwable {
    return AopUtils.invokeJoinpointUsingReflection(real, method, arguments);
  }

  private Object writeNow(Method method, Object[] arguments) throws Throwable {
    if (method.getName().equals("put")) {
      try {
        return real.store((String) arguments[0], (byte[]) arguments[1], (byte[]) arguments[2], (Duration) arguments[3])
            .join();
      } catch (CompletionException error) {
        throw error.getCause();
      }
    }
    return forward(switch (method.getName()) {
      case "evict", "remove" -> EVICT_NOW;
      case "clear", "clean" -> CLEAR_NOW;
      default -> method;
    }, arguments);
  }

  private Object read(Method method, Object[] arguments, String cache, byte[] key, String name) throws Throwable {
    boolean hasLoader = arguments.length == 5;
    // With time-to-idle each read must reach Redis, to renew the key's expiry.
    boolean renews = hasLoader ? (Boolean) arguments[4] : arguments.length == 3 && arguments[2] != null;
    if (renews) {
      fleet.countOwn(name, 0, false);
      return forward(method, arguments);
    }
    if (method.getName().equals("retrieve")) {
      return retrieve(cache, key, name);
    }
    boolean isHot = fleet.mayCache(name);
    byte[] value = isHot ? getHot(cache, key, name) : hasLoader ? null : counted(name, real.get(cache, key));
    return value == null && hasLoader ? getOrLoad(method, arguments, name, isHot) : value;
  }

  private byte[] getHot(String cache, byte[] key, String name) {
    Reply reply = fleet.cached(name, this);
    return copy(reply != null ? reply
        : fleet.load(name, this, () -> Reply.copyOf(counted(name, real.get(cache, key)))));
  }

  /** The writer stores what the loader gives, if it has to call it. */
  private Object getOrLoad(Method method, Object[] arguments, String name, boolean isHot) throws Throwable {
    Supplier<?> loader = (Supplier<?>) arguments[2];
    AtomicBoolean hasLoaded = new AtomicBoolean();
    arguments[2] = (Supplier<?>) () -> {
      hasLoaded.set(true);
      return loader.get();
    };
    try {
      byte[] value = (byte[]) forward(method, arguments);
      return isHot ? value : counted(name, value);
    } finally {
      if (hasLoaded.get()) {
        fleet.written(name);
      } else if (isHot) {
        fleet.forget(name); // It is cached as absent, but Redis has it.
      }
    }
  }

  private CompletableFuture<byte[]> retrieve(String cache, byte[] key, String name) {
    Lookup<Reply> found = fleet.lookUp(name, this);
    if (found.hit()) {
      return CompletableFuture.completedFuture(copy(found.value()));
    }
    return real.retrieve(cache, key).thenApply(value -> {
      if (fleet.mayCache(name)) {
        fleet.store(name, this, Reply.copyOf(value), found.ticket());
      }
      return counted(name, value);
    });
  }

  private byte[] counted(String name, byte[] value) {
    fleet.countOwn(name, value == null ? 0 : value.length, value == null);
    return value;
  }

  private static byte[] copy(Reply reply) {
    return reply.value() == null ? null : ((byte[]) reply.value()).clone();
  }
}
