package io.keyheat;

import java.io.IOException;
import java.util.Comparator;
import java.util.Map;

/** A member's copy of the fleet's rules: which keys they cover, and which counts the store should hear of. */
final class Rules {
  /** The number is -1 if the fleet has no rules, and the store then applies the built-in limits. */
  record Version(long number, long setAt) implements Comparable<Version> {
    @Override
    public int compareTo(Version other) {
      return Comparator.comparingLong(Version::number).thenComparingLong(Version::setAt).compare(this, other);
    }
  }

  private record Stored(long version, long setAt, String yaml, String limits, String files) {}

  private record Limit(double count) {}

  private record Limits(Limit accesses, Limit bytes, Limit misses, Matcher rules, Matcher ignore) {}

  private record Matcher(Map<String, Object> keys, Map<String, Object> prefixes) {}

  private final Stored stored;
  private final Limits limits;
  private final int[] ruleLengths;
  private final int[] ignoreLengths;

  private Rules(Stored stored) {
    this.stored = stored;
    limits = Store.JSON.fromJson(stored.limits(), Limits.class);
    ruleLengths = prefixLengths(limits.rules());
    ignoreLengths = prefixLengths(limits.ignore());
  }

  static Rules fetch(Store store, int shard) throws IOException {
    return new Rules(store.ask(shard, "rules", Map.of(), Stored.class));
  }

  void copyTo(Store store, int shard) throws IOException {
    store.ask(shard, "copy_rules", Map.of("version", stored.version(), "set_at", stored.setAt(), "yaml", stored.yaml(),
        "limits", stored.limits(), "files", stored.files()), ShardStatus.class);
  }

  Version version() {
    return new Version(stored.version(), stored.setAt());
  }

  /** The store lists them too, but in bytes. */
  private static int[] prefixLengths(Matcher matcher) {
    return matcher == null ? null : matcher.prefixes().keySet().stream().mapToInt(String::length).distinct().toArray();
  }

  private static boolean matches(Matcher matcher, int[] lengths, String escaped) {
    if (matcher == null) {
      return false;
    }
    for (int length : lengths) {
      if (length <= escaped.length() && matcher.prefixes().containsKey(escaped.substring(0, length))) {
        return true;
      }
    }
    return matcher.keys().containsKey(escaped);
  }

  private boolean ignores(String escaped) {
    return matches(limits.ignore(), ignoreLengths, escaped);
  }

  boolean covers(String escaped) {
    return matches(limits.rules(), ruleLengths, escaped) && !ignores(escaped);
  }

  /** As for an agent: a hundredth of the limit's rate, since as many members may share it. */
  private static long ifBusy(long events, Limit limit) {
    boolean isBusy = limit != null
        && (limit.count() < 200 || events >= Math.max(2, (long) (limit.count() / 100 * Clock.TICK / Clock.SECOND)));
    return isBusy ? events : 0;
  }

  /**
   * Cuts a tick's count down to what is reported, and returns whether any is left. That is the accesses of a key under
   * a rule, and the measures by which a key is busy, unless its name is sensitive and under no rule.
   */
  boolean selectOwn(Counts.Count count) {
    String name = Names.escape(count.name);
    count.misses = ifBusy(count.misses, limits.misses());
    if (limits.bytes() == null || count.bytes < limits.bytes().count() / 10 * Clock.TICK / Clock.SECOND) {
      count.bytes = 0;
    }
    if (covers(name)) {
      return true;
    }
    count.accesses = ifBusy(count.accesses, limits.accesses());
    return count.accesses + count.bytes + count.misses > 0 && !name.startsWith(Names.STORE_PREFIX) && !ignores(name)
        && !Names.isSensitive(name);
  }
}
