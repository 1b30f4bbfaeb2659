import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.keyheat.FleetClient;
import io.keyheat.jedis.KeyheatJedis;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.stream.Collectors;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.AbstractTransaction;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.PipeliningBase;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.Response;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.JedisBinaryCommands;
import redis.clients.jedis.commands.JedisCommands;
import redis.clients.jedis.providers.PooledConnectionProvider;

/** The commands for wrapped Jedis clients. It keeps to what all supported versions of Jedis have. */
@SuppressWarnings("deprecation")
final class Wrapped {
  private final FleetClient fleet;
  private UnifiedJedis unified;
  private JedisPool pool;

  Wrapped(FleetClient fleet, String kind, int port, int database) {
    this.fleet = fleet;
    HostAndPort server = new HostAndPort("127.0.0.1", port);
    RedisProtocol protocol = kind.equals("resp3") ? RedisProtocol.RESP3 : null;
    JedisClientConfig config = DefaultJedisClientConfig.builder().database(database).protocol(protocol).build();
    switch (kind) {
      case "pool" -> pool = KeyheatJedis.wrap(new JedisPool(server, config), fleet);
      case "cluster" -> unified = KeyheatJedis.wrap(new JedisCluster(server), fleet);
      default -> unified =
          KeyheatJedis.wrap(new UnifiedJedis(new PooledConnectionProvider(server, config), protocol) {}, fleet);
    }
  }

  String run(List<String> words) throws ReflectiveOperationException {
    List<String> rest = words.subList(2, words.size());
    if (words.get(0).equals("disconnect")) {
      Runnable close = pool != null ? pool::close : unified::close;
      close.run();
      return "";
    }
    try (Jedis jedis = pool == null ? null : pool.getResource()) {
      JedisCommands client = jedis == null ? unified : jedis;
      return switch (words.get(0)) {
        case "do" -> spoil(execute(client, rest));
        case "pipeline" -> pipeline(client, rest);
        case "multi" -> transaction(jedis == null ? unified.multi() : jedis.multi(), rest);
        case "watch" -> watch(jedis, rest.get(0), rest.get(1));
        case "nested" -> Driver.text(fleet.getOrLoad(rest.get(0), () -> client.get(rest.get(0))));
        case "subscribe" -> subscribe(jedis, rest.get(0));
        default -> jedis.get(rest.get(1)) + jedis.select(Integer.parseInt(rest.get(0))).replace("OK", " ")
            + jedis.get(rest.get(1));
      };
    }
  }

  private Object execute(JedisCommands client, List<String> words) {
    JedisBinaryCommands binary = (JedisBinaryCommands) client;
    byte[][] rest = words.stream().skip(1).map(word -> word.getBytes(ISO_8859_1)).toArray(byte[][]::new);
    Command command = Command.valueOf(words.get(0));
    return switch (command) {
      case GET -> binary.get(rest[0]);
      case STRLEN -> binary.strlen(rest[0]);
      case HGET -> binary.hget(rest[0], rest[1]);
      case HMGET -> binary.hmget(rest[0], Arrays.copyOfRange(rest, 1, rest.length));
      case HGETALL -> new ArrayList<>(binary.hgetAll(rest[0]).values());
      case LRANGE -> binary.lrange(rest[0], Long.parseLong(words.get(2)), Long.parseLong(words.get(3)));
      case FLUSHDB -> client instanceof Jedis jedis ? jedis.flushDB() : unified.flushDB();
      case EVAL -> binary.eval(rest[0], Integer.parseInt(words.get(2)), Arrays.copyOfRange(rest, 2, rest.length));
      default -> client instanceof Jedis jedis ? jedis.sendCommand(command, rest)
          : unified.sendCommand(rest[0], command, rest);
    };
  }

  /** Gives a reply as text, and then overwrites it, as a careless caller might. */
  private static String spoil(Object reply) {
    if (reply instanceof byte[] bytes) {
      String text = new String(bytes, ISO_8859_1);
      Arrays.fill(bytes, (byte) 0);
      return text;
    }
    return reply instanceof Collection<?> elements
        ? elements.stream().map(Wrapped::spoil).collect(Collectors.joining(" "))
        : Driver.text(reply == null ? null : reply.toString());
  }

  private static Response<?> queue(PipeliningBase queue, List<String> lines) {
    Response<?> last = null;
    for (String line : lines) {
      String[] words = line.split(" ");
      last = words[0].equals("GET") ? queue.get(words[1]) : queue.set(words[1], words[2]);
    }
    return last;
  }

  private static String pipeline(JedisCommands client, List<String> lines) throws ReflectiveOperationException {
    Class<?> type = client instanceof Jedis ? Jedis.class : UnifiedJedis.class;
    try (AbstractPipeline pipeline = (AbstractPipeline) type.getMethod("pipelined").invoke(client)) {
      Response<?> last = queue(pipeline, lines);
      pipeline.sync();
      return spoil(last.get());
    }
  }

  private static String transaction(AbstractTransaction transaction, List<String> lines) {
    try (transaction) {
      Response<?> last = queue(transaction, lines);
      transaction.exec();
      return spoil(last.get());
    }
  }

  private String watch(Jedis jedis, String key, String value) {
    AbstractTransaction transaction = jedis == null ? unified.transaction(false) : null;
    JedisCommands client = jedis == null ? unified : jedis;
    Function<String, String> watch = jedis == null ? transaction::watch : jedis::watch;
    watch.apply(key);
    String seen = client.get(key) + " " + client.get(key) + " " + client.get(key);
    if (jedis == null) {
      transaction.multi();
    }
    transaction(jedis == null ? transaction : jedis.multi(), List.of("SET " + key + " " + value));
    return seen;
  }

  private String subscribe(Jedis jedis, String channel) {
    AtomicReference<String> confirmed = new AtomicReference<>();
    JedisPubSub listener = new JedisPubSub() {
      @Override
      public void onSubscribe(String name, int channels) {
        confirmed.set(name);
        unsubscribe();
      }
    };
    if (jedis == null) {
      unified.subscribe(listener, channel);
    } else {
      jedis.subscribe(listener, channel);
    }
    return confirmed.get();
  }
}
