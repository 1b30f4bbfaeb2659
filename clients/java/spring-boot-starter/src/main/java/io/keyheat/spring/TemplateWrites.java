package io.keyheat.spring;

import io.keyheat.CommandKind;
import io.keyheat.Integration;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.InfrastructureProxy;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * Announces the writes on one connection of a RedisTemplate, since applications often use one to change a cache's keys.
 * The connection's methods are named after their commands.
 */
final class TemplateWrites {
  private static final Map<String, CommandKind> KINDS = new ConcurrentHashMap<>();

  private final RedisConnection connection;
  private final Integration fleet;
  /** Pipelines and transactions run their commands later. */
  private final List<Runnable> unannounced = new ArrayList<>();

  private TemplateWrites(RedisConnection connection, Integration fleet) {
    this.connection = connection;
    this.fleet = fleet;
  }

  /** The result has the factory's own class, and stands for it where Spring binds connections to transactions. */
  static RedisConnectionFactory observe(RedisConnectionFactory factory, Integration fleet) {
    ProxyFactory proxy = new ProxyFactory(factory);
    proxy.setProxyTargetClass(true);
    proxy.addInterface(InfrastructureProxy.class);
    proxy.addAdvice((MethodInterceptor) call -> {
      Object result = call.getMethod().getDeclaringClass() == InfrastructureProxy.class ? factory : call.proceed();
      Class<?> type = result instanceof RedisClusterConnection ? RedisClusterConnection.class : RedisConnection.class;
      return result instanceof RedisConnection made ? new TemplateWrites(made, fleet).proxy(type, made) : result;
    });
    return (RedisConnectionFactory) proxy.getProxy(factory.getClass().getClassLoader());
  }

  private Object proxy(Class<?> type, Object target) {
    return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
        (self, method, arguments) -> method.getName().equals("equals") ? self == arguments[0]
            : invoke(target, method, arguments));
  }

  private Object invoke(Object target, Method method, Object[] arguments) throws Throwable {
    String name = method.getName();
    try {
      Object result = AopUtils.invokeJoinpointUsingReflection(target, method, arguments);
      return name.endsWith("ommands") && method.getReturnType().isInterface() ? proxy(method.getReturnType(), result)
          : result;
    } finally {
      note(name.equals("execute") ? CommandKind.of((String) arguments[0]) : kindOf(name), arguments);
      if (!unannounced.isEmpty() && (name.equals("close") || !connection.isPipelined() && !connection.isQueueing())) {
        unannounced.forEach(Runnable::run);
        unannounced.clear();
      }
    }
  }

  private static CommandKind kindOf(String method) {
    return KINDS.computeIfAbsent(method, name -> CommandKind.of(name.replaceFirst("WithScores?$|WithValues$", "")));
  }

  private void note(CommandKind kind, Object[] arguments) {
    if (kind == CommandKind.FLUSH) {
      unannounced.add(fleet::flushed);
    } else if (kind.writes() && arguments != null) {
      Arrays.stream(arguments).flatMap(TemplateWrites::byteArrays).limit(kind == CommandKind.WRITE ? 1 : Long.MAX_VALUE)
          .map(Integration::nameOf).forEach(key -> unannounced.add(() -> fleet.written(key)));
    }
  }

  private static Stream<byte[]> byteArrays(Object argument) {
    if (argument instanceof Map<?, ?> pairs) {
      return pairs.keySet().stream().flatMap(TemplateWrites::byteArrays);
    }
    return argument instanceof byte[][] several ? Arrays.stream(several)
        : argument instanceof byte[] one ? Stream.of(one) : Stream.empty();
  }
}
