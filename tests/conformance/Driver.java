import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.keyheat.FleetClient;
import io.keyheat.FleetOptions;
import io.keyheat.Integration;
import io.keyheat.Ticket;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** The Java library, driven by lines of standard input. tests/conformance/drivers.py has the commands. */
public final class Driver {
  private final Map<String, FleetClient> fleets = new HashMap<>();
  private final Map<String, Wrapped> clients = new HashMap<>();
  private Ticket ticket;

  public static void main(String[] none) throws IOException {
    Driver driver = new Driver();
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      try {
        System.out.println("+" + driver.run(
            Arrays.stream(line.split(" ", -1)).map(word -> new String(Base64.getDecoder().decode(word), ISO_8859_1))
                .toList()));
      } catch (Exception error) {
        error.printStackTrace();
        System.out.println("!" + error.getMessage());
      }
    }
  }

  static String text(String value) {
    return value == null ? "-" : value;
  }

  private static String flag(boolean value) {
    return value ? "1" : "0";
  }

  private static String load(String value) throws IOException {
    if (value.equals("!")) {
      throw new IOException("the loader failed");
    }
    return value.equals("-") ? null : value;
  }

  private String run(List<String> words) throws Exception {
    FleetClient fleet = fleets.get(words.get(1));
    String key = words.size() > 2 ? Integration.nameOf(words.get(2).getBytes(ISO_8859_1)) : "";
    switch (words.get(0)) {
      case "open" -> fleets.put(words.get(1), open(words));
      case "close" -> fleet.close();
      case "remove" -> fleet.remove(key);
      case "count" -> fleet.count(key, Integer.parseInt(words.get(3)));
      case "connect" -> clients.put(words.get(1), new Wrapped(fleets.get(words.get(2)), words.get(3),
          Integer.parseInt(words.get(4)), Integer.parseInt(words.get(5))));
      default -> {
        return fleet == null ? clients.get(words.get(1)).run(words) : ask(fleet, key, words);
      }
    }
    return "";
  }

  private String ask(FleetClient fleet, String key, List<String> words) throws Exception {
    return switch (words.get(0)) {
      case "read" -> text(fleet.getOrLoad(key, () -> load(words.get(3))));
      case "crowd" -> crowd(fleet, key, Integer.parseInt(words.get(3)), Integer.parseInt(words.get(4)));
      case "set" -> flag(fleet.setIfHot(key, load(words.get(3)), ticket));
      case "hot" -> flag(fleet.isHot(key));
      case "get" -> {
        FleetClient.Lookup<String> found = fleet.get(key);
        ticket = found.ticket();
        yield found.hit() ? text(found.value()) : "miss";
      }
      default -> {
        FleetClient.Status now = fleet.status();
        yield "%s %s %d %d %d %d %d %s".formatted(flag(now.joined()), flag(now.inDoubt()), now.hotKeys(), now.entries(),
            now.bytes(), now.hits(), now.droppedReports(), now.trouble());
      }
    };
  }

  private static FleetClient open(List<String> words) throws Exception {
    FleetOptions options = new FleetOptions(words.get(2)).fleet(words.get(3))
        .lifetime(Duration.ofMillis(Long.parseLong(words.get(4))))
        .lifetimeInDoubt(Duration.ofMillis(Long.parseLong(words.get(5))))
        .maxEntries(Integer.parseInt(words.get(6))).maxBytes(Long.parseLong(words.get(7)));
    return new FleetClient(words.get(8).isEmpty() ? options : options.sslContext(trusting(words.get(8))));
  }

  private static SSLContext trusting(String file) throws Exception {
    KeyStore authorities = KeyStore.getInstance("PKCS12");
    authorities.load(null, null);
    try (InputStream pem = new FileInputStream(file)) {
      authorities.setCertificateEntry("store", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(authorities);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context;
  }

  private static String crowd(FleetClient fleet, String key, int callers, int loadMillis) throws Exception {
    AtomicInteger loads = new AtomicInteger();
    Callable<String> read = () -> fleet.getOrLoad(key, () -> {
      loads.incrementAndGet();
      Thread.sleep(loadMillis);
      return "crowd";
    });
    ExecutorService threads = Executors.newFixedThreadPool(callers);
    int served = 0;
    for (Future<String> value : threads.invokeAll(Collections.nCopies(callers, read))) {
      served += "crowd".equals(value.get()) ? 1 : 0;
    }
    threads.shutdown();
    return loads + " " + served;
  }
}
