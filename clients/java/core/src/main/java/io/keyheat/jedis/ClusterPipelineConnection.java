package io.keyheat.jedis;

import java.util.ArrayList;
import java.util.List;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Response;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisDataException;

/** Presents a cluster's pipeline, which spans its nodes, as the one connection that a wrapper's pipeline expects. */
final class ClusterPipelineConnection extends Connection {
  private final UnifiedJedis cluster;
  private final List<Response<Object>> responses = new ArrayList<>();
  private AbstractPipeline pipeline;

  ClusterPipelineConnection(UnifiedJedis cluster) {
    this.cluster = cluster;
  }

  private AbstractPipeline open() {
    try {
      // Its declared type differs between versions of Jedis.
      return (AbstractPipeline) UnifiedJedis.class.getMethod("pipelined").invoke(cluster);
    } catch (ReflectiveOperationException error) {
      throw error.getCause() instanceof RuntimeException cause ? cause : Fields.unsupported(error);
    }
  }

  @Override
  public <T> T executeCommand(CommandObject<T> command) {
    return cluster.executeCommand(command);
  }

  @Override
  public void sendCommand(CommandArguments arguments) {
    if (pipeline == null) {
      pipeline = open();
    }
    responses.add(pipeline.executeCommand(new CommandObject<>(arguments, BuilderFactory.RAW_OBJECT)));
  }

  @Override
  public List<Object> getMany(int count) {
    try {
      pipeline.sync();
      return responses.stream().map(ClusterPipelineConnection::replyOf).toList();
    } finally {
      responses.clear();
    }
  }

  private static Object replyOf(Response<Object> response) {
    try {
      return response.get();
    } catch (JedisDataException error) {
      return error;
    }
  }

  @Override
  public void close() {
    if (pipeline != null) {
      pipeline.close();
    }
  }
}
