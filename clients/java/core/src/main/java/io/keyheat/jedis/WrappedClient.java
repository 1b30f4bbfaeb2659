package io.keyheat.jedis;

import java.util.Map;
import redis.clients.jedis.AbstractTransaction;
import redis.clients.jedis.BinaryJedisPubSub;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.executors.CommandExecutor;
import redis.clients.jedis.providers.ClusterConnectionProvider;
import redis.clients.jedis.providers.ConnectionProvider;

/** A UnifiedJedis that runs its commands through another, and past an interceptor. */
final class WrappedClient extends UnifiedJedis {
  private final UnifiedJedis real;
  private final boolean isCluster;

  /** This is the one constructor that all supported versions of Jedis have, so the parts are set afterwards. */
  WrappedClient(UnifiedJedis real, Interceptor interceptor) {
    super((ConnectionProvider) null, RedisProtocol.RESP2);
    this.real = real;
    ConnectionProvider connections = (ConnectionProvider) Fields.get(UnifiedJedis.class, real, "provider");
    CommandExecutor commands = (CommandExecutor) Fields.get(UnifiedJedis.class, real, "executor");
    isCluster = connections instanceof ClusterConnectionProvider;
    set("commandObjects", Fields.get(UnifiedJedis.class, real, "commandObjects"));
    set("executor", new Executor(commands, commands::executeCommand, interceptor));
    set("provider", connections == null ? null : new Provider(connections, interceptor));
  }

  private void set(String field, Object value) {
    Fields.set(UnifiedJedis.class, this, field, value);
  }

  private record Executor(CommandExecutor real, Interceptor.Server server, Interceptor interceptor)
      implements CommandExecutor {
    @Override
    public <T> T executeCommand(CommandObject<T> command) {
      return interceptor.execute(command, null, server);
    }

    @Override
    public <T> T broadcastCommand(CommandObject<T> command) {
      return interceptor.execute(command, null, real::broadcastCommand);
    }

    @Override
    public void close() {
      // The wrapper closes the whole client.
    }
  }

  /** Pipelines and transactions take their connections from here. */
  private final class Provider implements ConnectionProvider {
    private final ConnectionProvider connections;
    private final Interceptor interceptor;

    Provider(ConnectionProvider connections, Interceptor interceptor) {
      this.connections = connections;
      this.interceptor = interceptor;
    }

    @Override
    public Connection getConnection() {
      return new ObservedConnection(isCluster ? new ClusterPipelineConnection(real) : connections.getConnection(),
          interceptor);
    }

    @Override
    public Connection getConnection(CommandArguments arguments) {
      return new ObservedConnection(connections.getConnection(arguments), interceptor);
    }

    @Override
    public Map<?, ?> getConnectionMap() {
      return connections.getConnectionMap();
    }

    @Override
    public void close() {
      // The wrapper closes the whole client.
    }
  }

  @Override
  public AbstractTransaction transaction(boolean doMulti) {
    if (isCluster) {
      throw new UnsupportedOperationException("Jedis has no transactions on a cluster");
    }
    return super.transaction(doMulti);
  }

  @Override
  public void subscribe(JedisPubSub listener, String... channels) {
    real.subscribe(listener, channels);
  }

  @Override
  public void subscribe(BinaryJedisPubSub listener, byte[]... channels) {
    real.subscribe(listener, channels);
  }

  @Override
  public void psubscribe(JedisPubSub listener, String... patterns) {
    real.psubscribe(listener, patterns);
  }

  @Override
  public void psubscribe(BinaryJedisPubSub listener, byte[]... patterns) {
    real.psubscribe(listener, patterns);
  }

  @Override
  public void close() {
    real.close();
  }
}
