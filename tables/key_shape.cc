// A name is fields between separators, and a field is words between joiners (`_`, `-`, `.`).
#include "tables/key_shape.h"

#include <array>
#include <bit>

#include "core/ascii.h"
#include "core/key_name.h"
#include "core/name_words.h"

namespace keyheat {
namespace {

enum Kind : uint8_t { kPlain = 0, kSeparator = 1, kJoiner = 2, kDigit = 4, kOpaque = 8, kNotAscii = 16 };

constexpr auto kKinds = [] {
  std::array<uint8_t, 256> kinds{};
  for (size_t byte = 0; byte < kinds.size(); ++byte) {
    const auto c = static_cast<char>(byte);
    if (byte < ' ' || byte == 0x7f || c == '@') kinds[byte] = kOpaque;
    if (byte > 0x7f) kinds[byte] = kNotAscii;
    if (std::string_view(":/|{}#=, ").find(c) != std::string_view::npos) kinds[byte] = kSeparator;
    if (c == '_' || c == '-' || c == '.') kinds[byte] = kJoiner;
    if (is_digit(c)) kinds[byte] = kDigit;
  }
  return kinds;
}();

constexpr size_t kMaxFields = 16;
constexpr size_t kMaxWordLength = 24;

uint8_t kind_of(char c) { return kKinds[static_cast<uint8_t>(c)]; }

// In characters.
size_t length_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; }));
}

bool is_text(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t length = printable_prefix(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

// Hexadecimal ids, UUIDs and base64 tokens have parts with no digit.
bool is_plain_word(std::string_view word) {
  const auto capitals = static_cast<size_t>(std::ranges::count_if(word, is_upper));
  const bool is_cased_as_words = capitals * 3 <= word.size() || capitals == word.size();
  return length_of(word) <= kMaxWordLength && is_cased_as_words &&
         !(word.size() >= 4 && std::ranges::all_of(word, is_hex)) &&
         std::ranges::all_of(word, [](char c) { return (kind_of(c) & ~kNotAscii) == kPlain; });
}

// The length of the plain words, each with its joiner, that the range starts with.
template <typename Iterator>
size_t plain_words(Iterator begin, Iterator end) {
  Iterator at = begin;
  while (true) {
    const Iterator joiner = std::find_if(at, end, [](char c) { return kind_of(c) == kJoiner; });
    if (joiner == end || joiner == at) break;
    if (!is_plain_word({std::min(&*at, &*(joiner - 1)), static_cast<size_t>(joiner - at)})) break;
    at = joiner + 1;
  }
  return static_cast<size_t>(at - begin);
}

void append_shape(std::string_view field, uint8_t kinds, std::string& shape) {
  if ((kinds & kOpaque) != 0) {
    shape += '*';
    return;
  }
  const bool has_words = (kinds & kJoiner) != 0;
  const std::string_view head = field.substr(0, has_words ? plain_words(field.begin(), field.end()) : 0);
  const std::string_view rest = field.substr(head.size());
  if ((kinds & kDigit) == 0 && (rest.size() <= kMaxWordLength || length_of(rest) <= kMaxWordLength)) {
    shape += field;
    return;
  }
  const std::string_view tail =
      rest.substr(rest.size() - (has_words ? plain_words(rest.rbegin(), rest.rend()) : 0));
  const std::string_view id = rest.substr(0, rest.size() - tail.size());
  // "order123" keeps its word.
  const std::string_view word(id.begin(), length_of(id) > kMaxWordLength
                                              ? id.begin()
                                              : std::find_if_not(id.rbegin(), id.rend(), is_digit).base());
  const bool keeps_word = !word.empty() && is_plain_word(word) && !std::ranges::all_of(word, is_hex);
  shape += field.substr(0, head.size() + (keeps_word ? word.size() : 0));
  shape += '*';
  if (!tail.empty()) shape += tail;
}

}  // namespace

size_t field_length(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(name, kSeparator, kind_of) - name.begin());
}

void shape_of(std::string_view name, std::string& shape) {
  shape.clear();
  if (name.starts_with(kJavaString) && name.size() > kJavaString.size() + 2) {
    shape.append(kJavaString) += '*';
    name.remove_prefix(kJavaString.size() + 2);
  }
  for (size_t fields = 0; !name.empty(); ++fields) {
    size_t length = 0;
    uint8_t kinds = 0;
    for (; length < name.size() && kind_of(name[length]) != kSeparator; ++length)
      kinds |= kind_of(name[length]);
    if ((kinds & kNotAscii) != 0 && !is_text(name.substr(0, length))) kinds |= kOpaque;
    // In a binary id, a separator is chance.
    const bool is_binary = (kinds & kOpaque) != 0 && std::ranges::any_of(name, [](char c) {
                             return static_cast<unsigned char>(c) < ' ';
                           });
    if (fields == kMaxFields || is_binary) {
      shape += '*';
      return;
    }
    append_shape(name.substr(0, length), kinds, shape);
    if (length < name.size()) shape += name[length++];
    name.remove_prefix(length);
  }
}

uint64_t digit_blind_hash(std::string_view name) {
  using Bytes [[gnu::vector_size(16)]] = uint8_t;
  using Words [[gnu::vector_size(16)]] = uint64_t;
  const auto blind = [](uint64_t seed, uint64_t first, uint64_t second) {
    const auto bytes = std::bit_cast<Bytes>(Words{first, second});
    const auto words = std::bit_cast<Words>(bytes & ~(std::bit_cast<Bytes>(bytes - '0' < 10) & 15));
    return hash_words(words[0] ^ seed, words[1]);
  };
  uint64_t hash = 0;
  const size_t length = name.size();
  for (; name.size() > 32; name.remove_prefix(16))
    hash = blind(hash, load<uint64_t>(name.data()), load<uint64_t>(name.data() + 8));
  if (!NameWords::fit(name)) {
    uint64_t word = 0;
    for (const char c : name) word = word << 8 | static_cast<uint8_t>(c);
    return blind(0, word, 0) + length;
  }
  const auto [a, b, c, d] = NameWords(name).words();
  return blind(blind(hash, a, b), c, d) + length;
}

}  // namespace keyheat
