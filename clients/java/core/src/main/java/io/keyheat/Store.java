package io.keyheat;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import io.keyheat.StoreAddress.Node;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Runs the script on the right node for each shard of a store. It belongs to one thread. After any failure, MOVED
 * included, it fetches the topology again.
 */
final class Store implements AutoCloseable {
  static final Gson JSON = new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
      .disableHtmlEscaping().create();
  private static final int FORMAT = 1;
  private static final String SCRIPT = Shared.read("fleet.lua");

  private interface Exchange<T> {
    T with(Link link) throws IOException;
  }

  private record Failure(IOException error, long retryAt) {
    /** Backs off for as long as the attempt took, so that a slow node cannot keep delaying the others. */
    static Failure since(long triedAt, IOException error) {
      return new Failure(error, Clock.now() + Math.max(Clock.TICK, Clock.now() - triedAt));
    }
  }

  final StoreAddress address;
  private final Map<Node, Link> links = new HashMap<>();
  private final Map<Node, Failure> failures = new HashMap<>();
  private List<Node> seeds;
  /** By shard; null where no node has its slot. */
  private Node[] owners;
  private boolean isKnown;
  private Failure lookUp = new Failure(null, 0);

  Store(StoreAddress address) {
    this.address = address;
    seeds = new ArrayList<>(List.of(address.seed));
  }

  /** Runs an exchange with a node, unless that has failed a moment ago. */
  private <T> T use(Node node, Exchange<T> exchange) throws IOException {
    long triedAt = Clock.now();
    Failure failed = failures.get(node);
    if (failed != null && triedAt < failed.retryAt()) {
      throw failed.error();
    }
    try {
      if (!links.containsKey(node)) {
        links.put(node, Link.open(address, node));
      }
      return exchange.with(links.get(node));
    } catch (IOException | RuntimeException error) {
      // A new connection loads the script again, and finds the new primary behind the same name.
      IOException named = new IOException((drop(node) ? node + ": " : "") + error.getMessage(), error);
      failures.put(node, Failure.since(triedAt, named));
      isKnown = false;
      throw named;
    }
  }

  private boolean drop(Node node) {
    try (Link link = links.remove(node)) {
      return link != null;
    }
  }

  void forgetTopology() {
    isKnown = false;
  }

  /** Fails only if the topology has never been fetched. */
  int shards() throws IOException {
    long triedAt = Clock.now();
    if (!isKnown && triedAt >= lookUp.retryAt()) {
      try {
        owners = use(seeds.get(0), this::fetchOwners);
        isKnown = true;
        lookUp = Failure.since(triedAt, null);
        failures.values().removeIf(failed -> failed.retryAt() < triedAt);
        List.copyOf(links.keySet()).stream().filter(node -> !Arrays.asList(owners).contains(node)).forEach(this::drop);
      } catch (IOException error) {
        lookUp = Failure.since(triedAt, error);
        seeds.addAll(address.nodes.stream().filter(node -> !seeds.contains(node)).toList());
        Collections.rotate(seeds, -1);
      }
    }
    if (owners == null) {
      throw lookUp.error();
    }
    return owners.length;
  }

  private Node[] fetchOwners(Link seed) throws IOException {
    Node asked = seeds.get(0);
    Set<Node> known = new LinkedHashSet<>(List.of(asked, address.seed));
    Node[] found = {asked};
    if (Link.text(seed.call("INFO", "cluster")).contains("cluster_enabled:1")) {
      found = new Node[Shards.IN_CLUSTER];
      for (Object reply : (List<?>) seed.call("CLUSTER", "SLOTS")) {
        List<?> range = (List<?>) reply;
        List<Node> nodes = range.stream().skip(2).map(about -> nodeOf((List<?>) about, asked)).toList();
        known.addAll(nodes);
        for (int shard = 0; shard < found.length; shard++) {
          if ((Long) range.get(0) <= Shards.slot(shard) && Shards.slot(shard) <= (Long) range.get(1)) {
            found[shard] = nodes.get(0);
          }
        }
      }
    }
    seeds = new ArrayList<>(known);
    address.nodes = List.copyOf(known);
    return found;
  }

  private static Node nodeOf(List<?> about, Node asked) {
    List<String> metadata = about.size() > 3 ? ((List<?>) about.get(3)).stream().map(Link::text).toList() : List.of();
    int named = metadata.indexOf("hostname");
    String host = Link.text(about.get(0));
    // A node that does not know its own address is the one that was asked.
    return new Node(host.isEmpty() || host.equals("?") ? asked.host() : host, ((Long) about.get(1)).intValue(),
        named < 0 ? "" : metadata.get(named + 1));
  }

  Node owner(int shard) throws IOException {
    if (shard >= shards() || owners[shard] == null) {
      isKnown = false;
      throw new IOException(
          "the cluster at " + address.seed + " has slots that no node serves; see `redis-cli --cluster check`");
    }
    return owners[shard];
  }

  /** Runs an operation of the script. */
  <T> T ask(int shard, String operation, Map<String, Object> fields, Class<T> replyType) throws IOException {
    return use(owner(shard), link -> {
      if (link.scriptHash == null) {
        link.scriptHash = Link.text(link.call("SCRIPT", "LOAD", SCRIPT));
      }
      Map<String, Object> request = new HashMap<>(fields);
      request.putAll(
          Map.of("format", FORMAT, "db", address.database, "op", operation, "sent", Clock.now() / Clock.MILLISECOND));
      String key = Names.STORE_PREFIX + address.fleet + ":{" + Shards.tag(shard, owners.length) + "}";
      return JSON.fromJson(Link.text(link.call("EVALSHA", link.scriptHash, "1", key, JSON.toJson(request))), replyType);
    });
  }

  @Override
  public void close() {
    links.values().forEach(Link::close);
  }
}
