package io.keyheat.jedis;

import java.lang.reflect.Field;

/** Reaches the protected fields of a Jedis client, which has no way to add an interceptor once it is made. */
final class Fields {
  private Fields() {}

  private static Field find(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  static <T> Object get(Class<T> owner, T client, String name) {
    try {
      return find(owner, name).get(client);
    } catch (ReflectiveOperationException error) {
      throw unsupported(error);
    }
  }

  static <T> void set(Class<T> owner, T client, String name, Object value) {
    try {
      find(owner, name).set(client, value);
    } catch (ReflectiveOperationException error) {
      throw unsupported(error);
    }
  }

  static IllegalStateException unsupported(Exception cause) {
    return new IllegalStateException("keyheat cannot wrap this version of Jedis; use 5.2 to 8", cause);
  }
}
