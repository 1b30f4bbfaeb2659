// A key's name as the tables store it, and as text.
//
// A stored name is the name itself up to kWholeNameBytes. A longer one is stored as its first
// kWholeNameBytes and eight bytes of a hash of all of it, so its length shows that it was cut.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/hash.h"

namespace keyheat {

inline constexpr size_t kWholeNameBytes = 256;
inline constexpr size_t kStoredNameBytes = kWholeNameBytes + sizeof(uint64_t);

// Up to this length, NameBuilder can still give the whole of a name that it cuts.
inline constexpr size_t kMaxLongNameBytes = 1024;

constexpr bool is_cut(std::string_view stored) { return stored.size() > kWholeNameBytes; }
constexpr std::string_view known_part(std::string_view stored) { return stored.substr(0, kWholeNameBytes); }

// Builds a stored name from pieces, in bounded memory.
class NameBuilder {
 public:
  void append(std::string_view piece);
  // Valid until the next call.
  std::string_view finish();
  // All that was appended, unless that is past kMaxLongNameBytes.
  std::optional<std::string_view> whole() const {
    return start_.size() <= kMaxLongNameBytes ? std::optional<std::string_view>(start_) : std::nullopt;
  }
  void clear();
  size_t memory_bytes() const { return start_.capacity() + cut_.capacity(); }

 private:
  std::string start_;
  std::string cut_;
  std::unique_ptr<XXH3_state_t> hash_;  // Only while the name is past kMaxLongNameBytes.
};

std::string stored_name(std::string_view name);

// What Redis Cluster hashes in place of the whole name. Empty if the name has no hash tag.
constexpr std::string_view hash_tag(std::string_view stored) {
  const std::string_view name = known_part(stored);
  const size_t open = name.find('{');
  const size_t close = open == std::string_view::npos ? open : name.find('}', open);
  return close == std::string_view::npos ? std::string_view() : name.substr(open + 1, close - open - 1);
}

// Java's serialiser, which is Spring Data's default, writes this and a length of two bytes before a string.
inline constexpr std::string_view kJavaString{"\xac\xed\x00\x05t", 5};

// The Redis Cluster slot, unless it depends on the part of the name that was cut.
std::optional<uint16_t> cluster_slot(std::string_view stored);

// The length of the printable UTF-8 character that `bytes` starts with, or 0.
size_t printable_prefix(std::string_view bytes);

// Keeps printable UTF-8, doubles a backslash and writes any other byte as \xNN.
std::string escape(std::string_view bytes);

// The inverse of escape(). A backslash that starts no escape stands for itself.
std::string unescape(std::string_view text);

// How many terminal columns escaped text takes.
size_t display_width(std::string_view text);

}  // namespace keyheat
