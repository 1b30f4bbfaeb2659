package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;

/** The address of a fleet's store, and the fleet's name. */
final class StoreAddress {
  /** One server of the store. The announced host is empty unless a cluster gives one. */
  record Node(String host, int port, String announcedHost) {
    @Override
    public String toString() {
      return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
  }

  /** java.net.URI refuses the underscores that names of containers often have. */
  private static final Pattern URL = Pattern.compile("(?:redis|valkey)(?<tls>s)?://"
      + "(?:(?<user>[^:@/]*)(?::(?<password>[^@/]*))?@)?"
      + "(?:\\[(?<ipv6>[0-9a-fA-F:.]+)]|(?<host>[\\w.-]+))(?::(?<port>\\d{1,5}))?(?:/(?<database>\\d{1,9})?)?");

  final Node seed;
  final boolean isTls;
  final SSLContext sslContext;
  final String user;
  final String password;
  final int database;
  final String fleet;
  /** The nodes that any of a member's threads last heard of, for one that has not reached the seed in time. */
  volatile List<Node> nodes = List.of();

  StoreAddress(FleetOptions options) {
    Matcher url = URL.matcher(Objects.toString(options.url, "").strip());
    if (!url.matches() || number(url.group("port"), 0) > 65535) {
      throw badUrl();
    }
    seed = new Node(Objects.toString(url.group("ipv6"), url.group("host")), number(url.group("port"), 6379), "");
    isTls = url.group("tls") != null;
    sslContext = options.sslContext;
    user = decode(url.group("user"));
    String given = decode(url.group("password"));
    password = given.isEmpty() ? System.getenv().getOrDefault("KEYHEAT_FLEET_PASSWORD", "") : given;
    database = number(url.group("database"), 0);
    fleet = options.fleet;
    if (fleet == null || !fleet.matches("[\\w.-]{1,64}")) {
      throw new IllegalArgumentException(
          "a fleet's name must be 1 to 64 letters, digits, dots, dashes and underscores");
    }
  }

  /** It does not quote the URL, since that may hold a password. */
  private static IllegalArgumentException badUrl() {
    return new IllegalArgumentException("the store's address must look like "
        + "redis://[USER[:PASSWORD]@]HOST[:PORT][/DB], or rediss:// for TLS; percent-encode special characters in a "
        + "password");
  }

  private static int number(String digits, int otherwise) {
    return digits == null ? otherwise : Integer.parseInt(digits);
  }

  private static String decode(String part) {
    try {
      return part == null ? "" : URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException quotesThePassword) {
      throw badUrl();
    }
  }
}
