// Stored names, their slots and their text.
#include "core/key_name.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <charconv>

#include "core/ascii.h"

namespace keyheat {
namespace {

struct Character {
  utf8proc_int32_t code;
  utf8proc_ssize_t bytes;  // Negative for invalid UTF-8.
};

Character first_character(std::string_view text) {
  Character character{};
  character.bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &character.code);
  return character;
}

// CRC-16/XMODEM, as the cluster specification defines slots.
uint16_t crc16(std::string_view bytes) {
  uint32_t crc = 0;
  for (const char byte : bytes) {
    crc ^= uint32_t{static_cast<uint8_t>(byte)} << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
  }
  return static_cast<uint16_t>(crc);
}

}  // namespace

void NameBuilder::append(std::string_view piece) {
  if (!hash_ && start_.size() + piece.size() > kMaxLongNameBytes) {
    hash_ = std::make_unique<XXH3_state_t>();
    XXH3_64bits_reset(hash_.get());
    XXH3_64bits_update(hash_.get(), start_.data(), start_.size());
  }
  if (hash_) XXH3_64bits_update(hash_.get(), piece.data(), piece.size());
  start_.append(piece.substr(0, kMaxLongNameBytes + 1 - start_.size()));
}

std::string_view NameBuilder::finish() {
  if (start_.size() <= kWholeNameBytes) return start_;
  XXH64_canonical_t digest;
  XXH64_canonicalFromHash(
      &digest, hash_ ? XXH3_64bits_digest(hash_.get()) : XXH3_64bits(start_.data(), start_.size()));
  hash_.reset();
  return cut_.assign(start_, 0, kWholeNameBytes).append(std::begin(digest.digest), std::end(digest.digest));
}

void NameBuilder::clear() {
  start_.clear();
  hash_.reset();
}

std::string stored_name(std::string_view name) {
  NameBuilder builder;
  builder.append(name);
  return std::string(builder.finish());
}

std::optional<uint16_t> cluster_slot(std::string_view stored) {
  const std::string_view tag = hash_tag(stored);
  if (tag.empty() && is_cut(stored)) return std::nullopt;
  return crc16(tag.empty() ? stored : tag) % 16384;
}

size_t printable_prefix(std::string_view bytes) {
  if (bytes.front() >= ' ' && bytes.front() <= '~') return 1;
  const Character character = first_character(bytes);
  if (character.bytes <= 0 || (character.code & 0xfffe) == 0xfffe) return 0;
  switch (utf8proc_category(character.code)) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_CF:  // Direction marks and other invisible characters.
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
      return 0;
    default:
      return static_cast<size_t>(character.bytes);
  }
}

std::string escape(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = printable_prefix(bytes);
    if (length == 0) {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes.front()));
    } else {
      if (bytes.front() == '\\') text += '\\';
      text.append(bytes.substr(0, length));
    }
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string unescape(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    if (text.size() >= 4 && text.starts_with("\\x") && is_hex(text[2]) && is_hex(text[3])) {
      uint8_t byte = 0;
      std::from_chars(text.begin() + 2, text.begin() + 4, byte, 16);
      bytes += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      bytes += text.front();
      text.remove_prefix(text.starts_with("\\\\") ? 2 : 1);
    }
  }
  return bytes;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += character.bytes > 0 ? static_cast<size_t>(utf8proc_charwidth(character.code)) : 1;
    text.remove_prefix(character.bytes > 0 ? static_cast<size_t>(character.bytes) : 1);
  }
  return width;
}

}  // namespace keyheat
