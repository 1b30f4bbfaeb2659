package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;

/** The files that keyheat's libraries have in common, which the build takes from clients/go/internal/shared. */
final class Shared {
  private Shared() {}

  static String read(String file) {
    try (InputStream content = Shared.class.getResourceAsStream(file)) {
      return new String(content.readAllBytes(), UTF_8);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** The rest of each line that begins with this kind. */
  static List<String> lines(String file, String kind) {
    return read(file).lines().filter(line -> line.startsWith(kind + " ")).map(line -> line.substring(kind.length() + 1))
        .toList();
  }
}
