package io.keyheat.jedis;

import io.keyheat.CommandKind;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol.Command;

/**
 * Stands in for a connection. Pipelines and transactions send commands and read replies in separate steps, so it keeps
 * the commands until their replies have been read, and then tells the interceptor.
 */
final class ObservedConnection extends Connection {
  private final Connection real;
  private final Interceptor interceptor;
  private final Interceptor.Server server;
  private final List<CommandArguments> unanswered = new ArrayList<>();
  /** Null for the client's own database, the number that was selected, or a unique object if that is not known. */
  private Object database;
  private boolean isInMulti;

  ObservedConnection(Connection real, Interceptor interceptor) {
    this.real = real;
    this.interceptor = interceptor;
    server = real::executeCommand;
    protocol = real.getRedisProtocol();
  }

  static Jedis install(Jedis jedis, Interceptor interceptor) {
    if (!(jedis.getConnection() instanceof ObservedConnection)) {
      Fields.set(Jedis.class, jedis, "connection", new ObservedConnection(jedis.getConnection(), interceptor));
    }
    return jedis;
  }

  @Override
  public <T> T executeCommand(CommandObject<T> command) {
    if (isInMulti || !unanswered.isEmpty() || changesState(command.getArguments())) {
      note(command.getArguments());
      return receive(() -> real.executeCommand(command));
    }
    return interceptor.execute(command, database, server);
  }

  private static boolean changesState(CommandArguments arguments) {
    CommandKind kind = Commands.kindOf(arguments);
    return kind == CommandKind.WATCH || kind == CommandKind.STATEFUL || kind == CommandKind.OTHER;
  }

  @Override
  public void sendCommand(CommandArguments arguments) {
    note(arguments);
    real.sendCommand(arguments);
  }

  private void note(CommandArguments arguments) {
    unanswered.add(arguments);
    boolean isReset = Commands.is(arguments, Command.RESET);
    if (isReset || Commands.is(arguments, Command.SELECT)) {
      database = new Object();
    }
    if (Commands.is(arguments, Command.WATCH)) {
      interceptor.watchers.put(this, Thread.currentThread());
    } else if (Commands.is(arguments, Command.MULTI)) {
      isInMulti = true;
    } else if (isReset || Commands.is(arguments, Command.EXEC) || Commands.is(arguments, Command.DISCARD)) {
      endTransaction();
    } else if (Commands.is(arguments, Command.UNWATCH) && !isInMulti) {
      endTransaction();
    }
  }

  private void endTransaction() {
    isInMulti = false;
    interceptor.watchers.remove(this);
  }

  private <T> T receive(Supplier<T> read) {
    try {
      return read.get();
    } finally {
      if (!isInMulti) {
        announce();
      }
    }
  }

  private void announce() {
    unanswered.forEach(arguments -> interceptor.observe(Commands.kindOf(arguments), arguments));
    unanswered.clear();
  }

  @Override
  public String getStatusCodeReply() {
    CommandArguments only = unanswered.size() == 1 ? unanswered.get(0) : null;
    String reply = receive(real::getStatusCodeReply);
    if (only != null && Commands.is(only, Command.SELECT)) {
      database = Commands.firstKey(only);
    }
    return reply;
  }

  @Override
  public byte[] getBinaryBulkReply() {
    return receive(real::getBinaryBulkReply);
  }

  @Override
  public Long getIntegerReply() {
    return receive(real::getIntegerReply);
  }

  @Override
  public List<byte[]> getBinaryMultiBulkReply() {
    return receive(real::getBinaryMultiBulkReply);
  }

  @Override
  public List<Object> getObjectMultiBulkReply() {
    return receive(real::getObjectMultiBulkReply);
  }

  @Override
  public List<Long> getIntegerMultiBulkReply() {
    return receive(real::getIntegerMultiBulkReply);
  }

  @Override
  public Object getOne() {
    return receive(real::getOne);
  }

  @Override
  public List<Object> getMany(int count) {
    return receive(() -> real.getMany(count));
  }

  /** A subscription reads with this, while another thread may send. */
  @Override
  public Object getUnflushedObject() {
    return real.getUnflushedObject();
  }

  /** Only a subscription calls this, and its commands need no announcing. */
  @Override
  protected void flush() {
    unanswered.clear();
    real.getMany(0);
  }

  @Override
  public int getSoTimeout() {
    return real.getSoTimeout();
  }

  @Override
  public void setSoTimeout(int millis) {
    real.setSoTimeout(millis);
  }

  @Override
  public void setTimeoutInfinite() {
    real.setTimeoutInfinite();
  }

  @Override
  public void rollbackTimeout() {
    real.rollbackTimeout();
  }

  @Override
  public void connect() {
    if (!real.isConnected()) {
      database = new Object(); // A reconnection selects nothing.
    }
    real.connect();
  }

  @Override
  public boolean isConnected() {
    return real.isConnected();
  }

  @Override
  public boolean isBroken() {
    return real.isBroken();
  }

  @Override
  public void setBroken() {
    real.setBroken();
  }

  @Override
  public void disconnect() {
    end(real::disconnect);
  }

  @Override
  public void close() {
    end(real::close);
  }

  private void end(Runnable ending) {
    try {
      ending.run();
    } finally {
      database = new Object();
      endTransaction();
      announce();
    }
  }

  @Override
  public String toString() {
    return real.toString();
  }
}
