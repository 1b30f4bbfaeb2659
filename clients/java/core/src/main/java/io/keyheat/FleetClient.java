package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * A local cache that holds only a fleet's hot keys, and drops a value when anyone writes its key. Make one for each
 * process. It is thread safe, and only {@link #close} waits for the store.
 *
 * <p>A null value stands for a key that does not exist, which is cached like any value.
 */
public final class FleetClient implements AutoCloseable {
  /** Reads a value from where it lives. */
  @FunctionalInterface
  public interface Loader<T, E extends Exception> {
    T load() throws E;
  }

  /** The result of {@link #get}: a value on a hit, and a ticket on a miss. */
  public record Lookup<T>(boolean hit, T value, Ticket ticket) {}

  /**
   * The client at one moment.
   *
   * @param joined it is connected, and has the current hot set
   * @param inDoubt values get the shorter lifetime
   * @param trouble the current error with the store, or empty
   */
  public record Status(
      boolean joined, boolean inDoubt, String trouble, int hotKeys, int entries, long bytes, long hits,
      long droppedReports) {}

  private static final Object TEXT_VIEW = new Object();
  private static final Object BINARY_VIEW = new Object();

  private final String name;
  private final Outbox outbox = new Outbox();
  private final HotCache cache;
  private final Member member;
  private final Integration integration;

  /** Joins the default fleet at the store that {@link FleetOptions#FleetOptions} describes. */
  public FleetClient(String url) {
    this(new FleetOptions(url));
  }

  /** Connects in the background. Throws an IllegalArgumentException only for a bad URL or fleet name. */
  public FleetClient(FleetOptions options) {
    StoreAddress address = new StoreAddress(options);
    name = address.fleet;
    cache = new HotCache(options, outbox);
    member = new Member(address, cache, outbox);
    integration = new Integration(cache, outbox, member);
    member.start();
  }

  /**
   * The cached value, or else what {@code loader} returns. Of the callers that miss one hot key together, one loads and
   * the rest wait for it; one more tries for each lifetime in doubt that this takes. An exception from the loader
   * reaches only its own caller. The loader must not call this method for the same key.
   */
  public <E extends Exception> String getOrLoad(String key, Loader<String, E> loader) throws E {
    Reply cached = integration.cached(key, TEXT_VIEW);
    return (String) (cached != null ? cached.value() : integration.loadDirectly(key, TEXT_VIEW, () -> {
      String value = loader.load();
      return new Reply(value, value == null ? 0 : isHot(key) ? value.getBytes(UTF_8).length : value.length());
    }));
  }

  /** The same for binary keys and values. Each caller gets a copy of its own. */
  public <E extends Exception> byte[] getOrLoad(byte[] key, Loader<byte[], E> loader) throws E {
    String keyName = Names.of(key);
    Reply cached = integration.cached(keyName, BINARY_VIEW);
    byte[] value = (byte[]) (cached != null ? cached.value()
        : integration.loadDirectly(keyName, BINARY_VIEW, () -> Reply.copyOf(loader.load())));
    return value == null ? null : value.clone();
  }

  /** The first step of {@link #getOrLoad}. On a miss, read the value and hand it to {@link #setIfHot}. */
  public Lookup<String> get(String key) {
    Reply cached = integration.cached(key, TEXT_VIEW);
    if (cached != null) {
      return new Lookup<>(true, (String) cached.value(), Ticket.NONE);
    }
    outbox.countOwn(key, 0, false);
    return new Lookup<>(false, null, cache.ticket(cache.hotKey(key)));
  }

  /** Caches a value and returns true if the key has been hot and unwritten since the ticket was taken. */
  public boolean setIfHot(String key, String value, Ticket ticket) {
    return ticket.isCurrentFor(key)
        && cache.put(TEXT_VIEW, new Reply(value, value == null ? 0 : value.getBytes(UTF_8).length), ticket);
  }

  /**
   * Drops the key's values here at once, and asks every other member to. Call it after a write that went through
   * neither the Jedis wrapper nor Spring.
   */
  public void remove(String key) {
    cache.written(key);
  }

  public void remove(byte[] key) {
    remove(Names.of(key));
  }

  /** Whether the fleet has the key as hot. */
  public boolean isHot(String key) {
    return cache.hotKey(key) != null;
  }

  public boolean isHot(byte[] key) {
    return isHot(Names.of(key));
  }

  /** Counts accesses of any string of up to 1,024 bytes. Reads through this library are counted without it. */
  public void count(String key, int accesses) {
    if (accesses > 0) {
      outbox.reported.add(key, accesses, 0, 0, Clock.now());
    }
  }

  public void count(byte[] key, int accesses) {
    count(Names.of(key), accesses);
  }

  public void count(String key) {
    count(key, 1);
  }

  /** The connection, any trouble, and the cache's size and hits. */
  public Status status() {
    HotCache.Usage usage = cache.usage();
    return new Status(member.isJoined(), cache.isInDoubt(), member.trouble(), usage.hotKeys(), usage.entries(),
        usage.bytes(), usage.hits(), outbox.dropped.sum());
  }

  /** The fleet's name. */
  public String name() {
    return name;
  }

  /** For keyheat's wrappers of Redis clients. Applications do not need it, and it may change. */
  public Integration integration() {
    return integration;
  }

  /** Sends the last invalidations and leaves the fleet. Later reads go to their loaders or to Redis. */
  @Override
  public void close() {
    member.close();
  }
}
