package io.keyheat.jedis;

import java.util.ArrayList;
import java.util.List;
import redis.clients.jedis.util.KeyValue;

/** Measures and copies replies as Jedis has read them, before a command's builder gives them their type. */
final class Replies {
  /** What an element of a collection takes, besides its text. */
  private static final int ELEMENT_BYTES = 24;

  private Replies() {}

  static int size(Object reply) {
    if (reply instanceof byte[] bytes) {
      return bytes.length;
    }
    if (reply instanceof KeyValue<?, ?> pair) {
      return ELEMENT_BYTES + size(pair.getKey()) + size(pair.getValue());
    }
    int total = 0;
    if (reply instanceof List<?> elements) {
      for (Object element : elements) {
        total += ELEMENT_BYTES + size(element);
      }
    }
    return total;
  }

  static Object copy(Object reply) {
    if (reply instanceof byte[] bytes) {
      return bytes.clone();
    }
    if (reply instanceof KeyValue<?, ?> pair) {
      return KeyValue.of(copy(pair.getKey()), copy(pair.getValue()));
    }
    if (reply instanceof List<?> elements) {
      List<Object> copies = new ArrayList<>(elements.size());
      elements.forEach(element -> copies.add(copy(element)));
      return copies;
    }
    return reply;
  }
}
