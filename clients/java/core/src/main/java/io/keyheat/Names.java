package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.util.HexFormat;
import java.util.regex.Pattern;

/**
 * Key names, here and as the store has them. Here a name is its key decoded as UTF-8, with each invalid byte kept as
 * one of the lone surrogates U+DC80 to U+DCFF. So a key that is a string is its own name.
 */
final class Names {
  static final String STORE_PREFIX = "keyheat:";
  private static final int MAX_BYTES = 1024;
  private static final int RAW_BYTES = 0xdc00;
  private static final Pattern SENSITIVE_ANYWHERE = sensitive("anywhere");
  private static final Pattern SENSITIVE_RUN = sensitive("run");
  private static final Pattern SENSITIVE_NOISE = sensitive("noise");

  private Names() {}

  static String of(byte[] key) {
    String text = new String(key, UTF_8);
    if (text.indexOf('\ufffd') < 0) {
      return text;
    }
    CharsetDecoder decoder = UTF_8.newDecoder();
    ByteBuffer bytes = ByteBuffer.wrap(key);
    CharBuffer name = CharBuffer.allocate(key.length);
    while (decoder.decode(bytes, name, true).isError()) {
      name.put((char) (RAW_BYTES | bytes.get() & 0xff));
    }
    return name.flip().toString();
  }

  private static byte[] bytesOf(int character) {
    return (character & ~0xff) == RAW_BYTES ? new byte[] {(byte) character}
        : Character.toString(character).getBytes(UTF_8);
  }

  /** Whether a fleet takes a name of this length. */
  static boolean fits(String name) {
    return name.length() <= MAX_BYTES / 3
        || name.length() <= MAX_BYTES && name.codePoints().map(each -> bytesOf(each).length).sum() <= MAX_BYTES;
  }

  private static boolean isVisible(int character) {
    int type = Character.getType(character);
    // Java 17 has Unicode 13, and later versions added these format characters.
    boolean isLaterFormat = character == 0x890 || character == 0x891 || character >= 0x13439 && character <= 0x1343f;
    return !isLaterFormat && (character & 0xfffe) != 0xfffe && type != Character.CONTROL && type != Character.FORMAT
        && type != Character.SURROGATE && type != Character.LINE_SEPARATOR && type != Character.PARAGRAPH_SEPARATOR;
  }

  /** Writes a backslash as two, and each byte of anything but a visible character as {@code \xNN}. */
  static String escape(String name) {
    int plain = 0;
    while (plain < name.length() && name.charAt(plain) >= ' ' && name.charAt(plain) <= '~'
        && name.charAt(plain) != '\\') {
      plain++;
    }
    if (plain == name.length()) {
      return name;
    }
    StringBuilder text = new StringBuilder();
    name.codePoints().forEach(character -> {
      if (character == '\\') {
        text.append("\\\\");
      } else if (isVisible(character)) {
        text.appendCodePoint(character);
      } else {
        text.append(HexFormat.of().withPrefix("\\x").formatHex(bytesOf(character)));
      }
    });
    return text.toString();
  }

  static String unescape(String escaped) {
    if (escaped.indexOf('\\') < 0) {
      return escaped;
    }
    byte[] text = escaped.getBytes(UTF_8);
    ByteArrayOutputStream key = new ByteArrayOutputStream();
    for (int at = 0; at < text.length; at++) {
      if (text[at] == '\\' && at + 3 < text.length && text[at + 1] == 'x' && HexFormat.isHexDigit(text[at + 2])
          && HexFormat.isHexDigit(text[at + 3])) {
        key.write(HexFormat.fromHexDigit(text[at + 2]) << 4 | HexFormat.fromHexDigit(text[at + 3]));
        at += 3;
      } else {
        key.write(text[at]);
        at += text[at] == '\\' && at + 1 < text.length && text[at + 1] == '\\' ? 1 : 0;
      }
    }
    return of(key.toByteArray());
  }

  private static Pattern sensitive(String kind) {
    return Pattern.compile(String.join("|", Shared.lines("sensitive.txt", kind)));
  }

  /** Whether a name may hold a credential or a person. */
  static boolean isSensitive(String escaped) {
    return SENSITIVE_ANYWHERE.matcher(escaped).find()
        || SENSITIVE_RUN.matcher(escaped).results().anyMatch(run -> SENSITIVE_NOISE.matcher(run.group()).find());
  }
}
