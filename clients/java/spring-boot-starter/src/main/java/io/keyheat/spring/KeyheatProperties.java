package io.keyheat.spring;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.util.unit.DataSize;

/**
 * The {@code keyheat.*} properties. {@link io.keyheat.FleetOptions} has their meanings and defaults.
 *
 * @param sslBundle the name of one of the application's SSL bundles, for a {@code rediss://} store
 */
@ConfigurationProperties("keyheat")
public record KeyheatProperties(
    String url, String fleet, String sslBundle, Integer maxEntries, DataSize maxBytes, Duration lifetime,
    Duration lifetimeInDoubt) {
  /** It leaves out the URL, since that may hold a password. */
  @Override
  public String toString() {
    return "KeyheatProperties[fleet=" + fleet + "]";
  }
}
