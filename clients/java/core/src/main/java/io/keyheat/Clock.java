package io.keyheat;

/** The monotonic clock, in nanoseconds that are always positive. */
final class Clock {
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1000 * MILLISECOND;
  static final long TICK = 100 * MILLISECOND;
  private static final long START = System.nanoTime() - 1;

  private Clock() {}

  static long now() {
    return System.nanoTime() - START;
  }
}
