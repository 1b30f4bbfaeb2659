package io.keyheat.jedis;

import io.keyheat.CommandKind;
import io.keyheat.FleetClient;
import io.keyheat.Integration;
import io.keyheat.Reply;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Protocol;

/** Answers one client's plain reads of hot keys from the cache, and announces its writes. */
final class Interceptor {
  /** What runs a command on Redis. */
  interface Server {
    <T> T execute(CommandObject<T> command);
  }

  private record View(Interceptor client, Object database, String signature) {}

  /** The connections that watch keys, and the threads that use them. Those read from Redis on any connection. */
  final Map<ObservedConnection, Thread> watchers = new ConcurrentHashMap<>();
  private final Integration fleet;
  /** That of the commonest read, which is then told by its identity. */
  private final View plainGet = new View(this, null, Protocol.Command.GET.name());

  Interceptor(FleetClient fleet) {
    this.fleet = fleet.integration();
  }

  /** {@code database} tells apart the databases that the client's connections have selected. */
  <T> T execute(CommandObject<T> command, Object database, Server server) {
    CommandArguments arguments = command.getArguments();
    CommandKind kind = Commands.kindOf(arguments);
    if (kind != CommandKind.CACHED) {
      try {
        return server.execute(command);
      } finally {
        observe(kind, arguments);
      }
    }
    String name = Commands.firstKey(arguments);
    if (fleet.mayCache(name) && (watchers.isEmpty() || !watchers.containsValue(Thread.currentThread()))) {
      View view = viewOf(arguments, database);
      Reply reply = fleet.cached(name, view);
      if (reply == null && fleet.isCovered(name)) {
        reply = fleet.load(name, view, () -> read(name, arguments, server));
      }
      if (reply != null) {
        // Most builders hand out parts of the reply itself.
        boolean makesCopy = command.getBuilder() == BuilderFactory.STRING;
        return command.getBuilder().build(makesCopy ? reply.value() : Replies.copy(reply.value()));
      }
    }
    return fleet.isCounting() ? command.getBuilder().build(read(name, arguments, server).value())
        : server.execute(command);
  }

  private View viewOf(CommandArguments arguments, Object database) {
    return database == null && arguments.getCommand() == Protocol.Command.GET && arguments.size() == 2 ? plainGet
        : new View(this, database, Commands.signature(arguments));
  }

  private Reply read(String name, CommandArguments arguments, Server server) {
    Object reply = server.execute(new CommandObject<>(arguments, BuilderFactory.RAW_OBJECT));
    int size = Replies.size(reply);
    fleet.countOwn(name, size, reply == null);
    return new Reply(reply, size);
  }

  /** Takes a command that has gone to Redis. A write that failed may still have run. */
  void observe(CommandKind kind, CommandArguments arguments) {
    if (kind.writes()) {
      Commands.keys(kind, arguments).forEach(fleet::written);
    } else if (kind == CommandKind.FLUSH) {
      fleet.flushed();
    } else if (kind == CommandKind.WATCH) {
      // Whatever client reads these keys next gets a value that is no older than the WATCH.
      Commands.keys(kind, arguments).forEach(fleet::forget);
    } else if (kind != CommandKind.OTHER && fleet.isCounting()) {
      Commands.keys(kind, arguments).forEach(name -> fleet.countOwn(name, 0, false));
    }
  }
}
