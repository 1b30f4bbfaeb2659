package io.keyheat.jedis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.keyheat.CommandKind;
import io.keyheat.Integration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.args.Rawable;

/** Reads a command's kind and keys from its arguments. */
final class Commands {
  private static final CommandKind[] KINDS = Arrays.stream(Protocol.Command.values())
      .map(command -> CommandKind.of(text(command))).toArray(CommandKind[]::new);

  private Commands() {}

  static String text(Rawable argument) {
    return new String(argument.getRaw(), ISO_8859_1);
  }

  static boolean is(CommandArguments arguments, Protocol.Command command) {
    return arguments.getCommand() instanceof Protocol.Command known ? known == command
        : text(arguments.getCommand()).equalsIgnoreCase(command.name());
  }

  static CommandKind kindOf(CommandArguments arguments) {
    return arguments.getCommand() instanceof Protocol.Command known ? KINDS[known.ordinal()]
        : CommandKind.of(text(arguments.getCommand()));
  }

  /** The name of the first argument, or the empty string. */
  static String firstKey(CommandArguments arguments) {
    Iterator<Rawable> words = arguments.iterator();
    words.next();
    return words.hasNext() ? Integration.nameOf(words.next().getRaw()) : "";
  }

  /** The names of the arguments that are keys, or may be. */
  static List<String> keys(CommandKind kind, CommandArguments arguments) {
    if (kind == CommandKind.WRITE || kind == CommandKind.READ || kind == CommandKind.CACHED) {
      return List.of(firstKey(arguments));
    }
    List<Rawable> words = new ArrayList<>(arguments.size());
    arguments.forEach(words::add);
    List<String> keys = new ArrayList<>();
    for (int index = 1; index < words.size(); index++) {
      if (isKey(kind, words, index)) {
        keys.add(Integration.nameOf(words.get(index).getRaw()));
      }
    }
    return keys;
  }

  private static boolean isKey(CommandKind kind, List<Rawable> words, int index) {
    return switch (kind) {
      case WRITE_ALL, READ_ALL, WATCH -> true;
      case WRITE_TWO -> index <= 2;
      case WRITE_PAIRS -> index % 2 == 1;
      case WRITE_STORE -> List.of("store", "storedist").stream().anyMatch(text(words.get(index - 1))::equalsIgnoreCase);
      case SCRIPT -> index > 2 && index - 2 <= keyCount(words.get(2));
      default -> false;
    };
  }

  private static int keyCount(Rawable word) {
    try {
      return Integer.parseInt(text(word));
    } catch (NumberFormatException refusedByRedis) {
      return 0;
    }
  }

  /** What tells a read from others of the same key: its command and the arguments after the key. */
  static String signature(CommandArguments arguments) {
    if (arguments.size() == 2 && arguments.getCommand() instanceof Protocol.Command known) {
      return known.name();
    }
    StringBuilder signature = new StringBuilder();
    int index = 0;
    for (Rawable word : arguments) {
      if (index++ != 1) {
        signature.append(word.getRaw().length).append(':').append(text(word));
      }
    }
    return signature.toString();
  }
}
