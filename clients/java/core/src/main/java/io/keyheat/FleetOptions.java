package io.keyheat;

import java.time.Duration;
import javax.net.ssl.SSLContext;

/** The settings of a {@link FleetClient}, which reads them once. */
public final class FleetOptions {
  final String url;
  String fleet = "default";
  SSLContext sslContext;
  int maxEntries = 50_000;
  long maxBytes = 64L << 20;
  Duration lifetime = Duration.ofSeconds(5);
  Duration lifetimeInDoubt = Duration.ofSeconds(1);

  /**
   * Takes the store, as {@code redis://[USER[:PASSWORD]@]HOST[:PORT][/DB]} or {@code rediss://}. For a cluster it is
   * any node. Without a password in it, that of the environment variable KEYHEAT_FLEET_PASSWORD is used.
   */
  public FleetOptions(String url) {
    this.url = url;
  }

  /** The fleet's name, by default {@code default}. */
  public FleetOptions fleet(String name) {
    fleet = name;
    return this;
  }

  /** For {@code rediss://}. By default it is the JVM's. */
  public FleetOptions sslContext(SSLContext context) {
    sslContext = context;
    return this;
  }

  /** Bounds the number of cached values. The default is 50,000. */
  public FleetOptions maxEntries(int entries) {
    maxEntries = (int) positive(entries, "maxEntries");
    return this;
  }

  /** Bounds the size of the cached values. The default is 64 MiB. */
  public FleetOptions maxBytes(long bytes) {
    maxBytes = positive(bytes, "maxBytes");
    return this;
  }

  /** Ends a value that nothing invalidates, after a random 60 to 100% of it. The default is 5 s. */
  public FleetOptions lifetime(Duration duration) {
    positive(duration.toNanos(), "lifetime");
    lifetime = duration;
    return this;
  }

  /** Takes the place of the lifetime while a write could go unseen. The default is 1 s. */
  public FleetOptions lifetimeInDoubt(Duration duration) {
    positive(duration.toNanos(), "lifetimeInDoubt");
    lifetimeInDoubt = duration;
    return this;
  }

  private static long positive(long value, String name) {
    if (value <= 0) {
      throw new IllegalArgumentException("keyheat's " + name + " must be more than zero");
    }
    return value;
  }
}
