package io.keyheat;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** What a Redis command does to its keys, for keyheat's wrappers. The shared file commands.txt describes each kind. */
public enum CommandKind {
  WRITE, WRITE_TWO, WRITE_ALL, WRITE_PAIRS, WRITE_STORE, SCRIPT, CACHED, READ, READ_ALL, FLUSH, WATCH, STATEFUL, OTHER;

  private static final Map<String, CommandKind> BY_NAME = new HashMap<>();

  static {
    for (CommandKind kind : values()) {
      for (String line : Shared.lines("commands.txt", kind.name().toLowerCase(Locale.ROOT))) {
        for (String name : line.split(" ")) {
          BY_NAME.put(name, kind);
        }
      }
    }
  }

  /** A command that is not known may write its first argument. */
  public static CommandKind of(String command) {
    return BY_NAME.getOrDefault(command.toLowerCase(Locale.ROOT), WRITE);
  }

  public boolean writes() {
    return compareTo(SCRIPT) <= 0;
  }
}
