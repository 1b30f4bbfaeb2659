package io.keyheat;

/** A value to cache, which nothing may change afterwards, and its size. Null stands for an absent key. */
public record Reply(Object value, int bytes) {
  public static Reply copyOf(byte[] value) {
    return value == null ? new Reply(null, 0) : new Reply(value.clone(), value.length);
  }
}
