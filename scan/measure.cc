// A collection's bytes are those of its elements, as in traffic. They are added up page by page, and not
// kept.
#include "scan/measure.h"

#include <absl/container/flat_hash_set.h>

#include "core/hash.h"

namespace keyheat {
namespace {

// MEMORY USAGE walks this many elements in well under a millisecond.
constexpr uint64_t kMostWalked = 5000;
constexpr uint64_t kPageBytes = 128 << 10;
constexpr uint64_t kMostPageElements = 256;
// Reading stops here once the key is known to be big; its size is then a lower bound.
constexpr uint64_t kEnoughBytes = 8 << 20;
constexpr uint64_t kEnoughElements = 100'000;

struct TypeCommands {
  KeyType type;
  std::string_view length;
  std::string_view page;
};

constexpr auto kTypes = std::to_array<TypeCommands>({
    {KeyType::kString, "STRLEN", ""},
    {KeyType::kList, "LLEN", "LRANGE"},
    {KeyType::kHash, "HLEN", "HSCAN"},
    {KeyType::kSet, "SCARD", "SSCAN"},
    {KeyType::kSortedSet, "ZCARD", "ZSCAN"},
    {KeyType::kStream, "XLEN", "XRANGE"},
    {KeyType::kVectorSet, "VCARD", ""},
    {KeyType::kUnknown, "EXISTS", ""},
});

const TypeCommands& commands_of(std::string_view type) {
  return *std::find_if(kTypes.begin(), kTypes.end() - 1,
                       [&](const TypeCommands& known) { return type_name(known.type) == type; });
}

uint64_t payload_of(const redisReply& reply) {  // NOLINT(misc-no-recursion): hiredis bounds the nesting
  uint64_t bytes = text_of(reply).size();
  for (const redisReply* element : elements_of(reply)) bytes += payload_of(*element);
  return bytes;
}

// Reads one collection, a page at a time.
class Pager {
 public:
  Pager(RedisLink& link, const ScannedKey& key)
      : link_(link), key_(key), cursor_(key.size.type == KeyType::kStream ? "-" : "0") {}

  // Returns whether there is more.
  bool read_page() {
    const uint64_t average =
        elements_ == 0 ? key_.memory.value_or(0) / key_.size.elements : bytes_ / elements_;
    const uint64_t count = std::clamp<uint64_t>(kPageBytes / (average + 1), 1, kMostPageElements);
    const std::string_view command = commands_of(key_.type).page;
    if (key_.size.type == KeyType::kList) {
      return add_range(
          *link_.ask({command, key_.name, std::to_string(elements_), std::to_string(elements_ + count - 1)}),
          count);
    }
    if (key_.size.type == KeyType::kStream)
      return add_range(*link_.ask({command, key_.name, cursor_, "+", "COUNT", std::to_string(count)}), count);
    return add_scan(*link_.ask({command, key_.name, cursor_, "COUNT", std::to_string(count)}));
  }

  uint64_t bytes() const { return bytes_; }
  uint64_t elements() const { return elements_; }

 private:
  bool add_range(const redisReply& page, uint64_t asked) {
    if (page.elements == 0) return false;
    bytes_ += payload_of(page);
    elements_ += page.elements;
    const redisReply& last = *elements_of(page).back();
    if (last.elements > 0) cursor_ = "(" + std::string(text_of(*last.element[0]));
    return page.elements == asked;
  }

  // A scan may give an element twice.
  bool add_scan(const redisReply& page) {
    if (page.elements != 2) return false;
    const std::span<redisReply*> items = elements_of(*page.element[1]);
    const size_t step = key_.size.type == KeyType::kSet ? 1 : 2;
    for (size_t index = 0; index + step <= items.size(); index += step) {
      if (!seen_.insert(hash_bytes(text_of(*items[index]))).second) continue;
      bytes_ += payload_of(*items[index]) + (step == 2 ? payload_of(*items[index + 1]) : 0);
      ++elements_;
    }
    cursor_ = text_of(*page.element[0]);
    return cursor_ != "0";
  }

  RedisLink& link_;
  const ScannedKey& key_;
  std::string cursor_;
  absl::flat_hash_set<uint64_t, Prehashed> seen_;
  uint64_t bytes_ = 0;
  uint64_t elements_ = 0;
};

void weigh(RedisLink& link, ScannedKey& key, double threshold, const std::function<void(size_t)>& on_read) {
  Pager pager(link, key);
  for (bool more = true; more;) {
    const uint64_t before = pager.elements();
    more = pager.read_page();
    on_read(pager.elements() - before);
    const bool is_big = static_cast<double>(pager.bytes()) > threshold;
    if (pager.elements() >= (is_big ? 1 : 10) * kEnoughElements || (is_big && pager.bytes() >= kEnoughBytes))
      break;
  }
  key.size.bytes = pager.bytes();
  key.size.exact_bytes = pager.elements() == key.size.elements;
}

void ask_lengths(RedisLink& link, std::span<ScannedKey> keys) {
  for (const ScannedKey& key : keys) {
    link.queue({commands_of(key.type).length, key.name});
    link.queue({"PTTL", key.name});
  }
  for (ScannedKey& key : keys) {
    const auto length = static_cast<uint64_t>(link.receive()->integer);
    const RedisReply ttl = link.receive();
    if (!is_error(*ttl)) key.expiry = ttl->integer == -1 ? Fact::Expiry::kNone : Fact::Expiry::kSet;
    const KeyType type = commands_of(key.type).type;
    key.size = {.type = type};
    if (type == KeyType::kString) key.size = {.bytes = length, .type = type, .exact_bytes = true};
    if (type > KeyType::kString) key.size = {.elements = length, .type = type, .exact_elements = true};
  }
}

void unsample_memory(RedisLink& link, std::span<ScannedKey> keys) {
  const auto was_sampled = [](const ScannedKey& key) {
    return key.memory && key.size.elements > kFirstSamples && key.size.elements <= kMostWalked;
  };
  for (const ScannedKey& key : keys) {
    if (was_sampled(key)) link.queue({"MEMORY", "USAGE", key.name, "SAMPLES", std::to_string(kMostWalked)});
  }
  for (ScannedKey& key : keys) {
    if (was_sampled(key)) key.memory = static_cast<uint64_t>(link.receive()->integer);
  }
}

}  // namespace

void measure(RedisLink& link, std::span<ScannedKey> keys, const Thresholds& thresholds,
             const std::function<void(size_t)>& on_read) {
  // The server runs a whole pipeline before it serves anyone else.
  constexpr size_t kKeysAtOnce = 16;
  ask_lengths(link, keys);
  for (size_t first = 0; first < keys.size(); first += kKeysAtOnce)
    unsample_memory(link, keys.subspan(first, std::min(kKeysAtOnce, keys.size() - first)));
  for (ScannedKey& key : keys) {
    if (key.size.type == KeyType::kString) continue;
    const bool memory_is_whole = key.memory && key.size.elements <= kMostWalked;
    if (commands_of(key.type).page.empty()) {
      // A module's own account of its memory is all that there is.
      if (memory_is_whole) key.size.bytes = key.memory.value_or(0);
      key.size.exact_bytes = memory_is_whole;
    } else if (key.size.elements > 0 && (!memory_is_whole || static_cast<double>(key.memory.value_or(0)) >
                                                                 thresholds.total_bytes / 2)) {
      weigh(link, key, thresholds.total_bytes, on_read);
    }
  }
}

}  // namespace keyheat
