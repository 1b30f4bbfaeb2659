// A collection's bytes are those of its elements, as in traffic. They are added up page by page, and not
// kept.
#include "scan/measure.h"

#include <absl/container/flat_hash_set.h>

#include "core/hash.h"

namespace keyheat {
namespace {

// MEMORY USAGE walks this many elements in well under a millisecond.
constexpr uint64_t kMaxWalked = 5000;
constexpr uint64_t kPageBytes = 128 << 10;  // Aimed at.
constexpr uint64_t kMaxReplyBytes = 4 << 20;
constexpr uint64_t kMaxPageElements = 256;
constexpr uint64_t kMaxCompression = 100;  // LZF shrinks text to an 88th at best.
// Reading stops at these, and the size is then a lower bound. The first two apply once the key is known to be
// big.
constexpr uint64_t kEnoughBytes = 8 << 20;
constexpr uint64_t kEnoughElements = 100'000;
constexpr uint64_t kMaxBytes = (16 << 20) - kMaxReplyBytes;
constexpr uint64_t kMaxElements = 1'000'000;
constexpr uint64_t kMaxPages = 25'000;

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

bool may_be_compressed(const Measuring& server, std::string_view type) {
  return server.may_compress_lists && type == type_name(KeyType::kList);
}

// With less memory than this, a key cannot be over `total_bytes`.
double least_heavy_memory(const Measuring& server, std::string_view type) {
  return server.thresholds.total_bytes / (may_be_compressed(server, type) ? kMaxCompression : 2);
}

bool is_ordered(const ScannedKey& key) {
  return key.size.type == KeyType::kList || key.size.type == KeyType::kStream;
}

// Whether MEMORY USAGE has walked all of it. In a list or a stream it counts nodes of some kilobytes each, so
// one that comes to little has fewer than kMaxWalked.
bool has_whole_memory(const ScannedKey& key) {
  return key.memory &&
         (key.size.elements <= kMaxWalked || (is_ordered(key) && *key.memory <= kMaxReplyBytes));
}

// A key that has just changed its type is as good as gone, which is no failure.
bool is_refused(const Measuring& server, std::string_view command, const redisReply& reply) {
  if (is_error(reply) && !text_of(reply).starts_with("WRONGTYPE")) server.on_refusal(command, reply);
  return is_error(reply);
}

// Reads one collection, a page at a time.
class Pager {
 public:
  Pager(const Measuring& server, const ScannedKey& key)
      : server_(server), key_(key), cursor_(key.size.type == KeyType::kStream ? "-" : "0") {}

  // Returns whether there is more.
  bool read_page() {
    const uint64_t count = page_elements();
    const std::string_view command = commands_of(key_.type).page;
    if (key_.size.type == KeyType::kList) {
      return add_range(
          *ask({command, key_.name, std::to_string(elements_), std::to_string(elements_ + count - 1)}),
          count);
    }
    if (key_.size.type == KeyType::kStream)
      return add_range(*ask({command, key_.name, cursor_, "+", "COUNT", std::to_string(count)}), count);
    return add_scan(*ask({command, key_.name, cursor_, "COUNT", std::to_string(count)}));
  }

  uint64_t bytes() const { return bytes_; }
  uint64_t elements() const { return elements_; }

 private:
  // Nothing tells an element's size before it is read, so a page is large only where the key's memory, or
  // chance, rules out a large reply.
  uint64_t page_elements() const {
    const uint64_t by_largest = std::clamp<uint64_t>(kPageBytes / (largest_ + 1), 1, kMaxPageElements);
    const uint64_t most_bytes =
        key_.memory.value_or(0) * (may_be_compressed(server_, key_.type) ? kMaxCompression : 1);
    if (has_whole_memory(key_) && most_bytes <= bytes_ + kMaxReplyBytes) return by_largest;
    // A list or a stream may have all its large elements side by side. A scan visits elements in random
    // order, so after many small ones, two large ones in a short page are most unlikely.
    return is_ordered(key_) ? 1 : std::min(by_largest, elements_ / 32 + 1);
  }

  // An error has no elements, so it ends the reading.
  RedisReply ask(RedisLink::Words command) {
    RedisReply page = server_.link.ask(command);
    is_refused(server_, *command.begin(), *page);
    return page;
  }

  bool add_range(const redisReply& page, uint64_t asked) {
    if (page.elements == 0) return false;
    for (const redisReply* element : elements_of(page)) add_element(payload_of(*element));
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
      add_element(payload_of(*items[index]) + (step == 2 ? payload_of(*items[index + 1]) : 0));
    }
    cursor_ = text_of(*page.element[0]);
    return cursor_ != "0";
  }

  void add_element(uint64_t bytes) {
    bytes_ += bytes;
    largest_ = std::max(largest_, bytes);
    ++elements_;
  }

  const Measuring& server_;
  const ScannedKey& key_;
  std::string cursor_;
  absl::flat_hash_set<uint64_t, Prehashed> seen_;
  uint64_t bytes_ = 0;
  uint64_t elements_ = 0;
  uint64_t largest_ = 0;
};

// A scan returns all of a packed collection at once. Only raised limits let one grow large.
bool is_packed(const Measuring& server, const ScannedKey& key) {
  const RedisReply encoding = server.link.ask({"OBJECT", "ENCODING", key.name});
  return text_of(*encoding) == "listpack" || text_of(*encoding) == "ziplist" ||
         text_of(*encoding) == "listpackex";
}

void read_size(const Measuring& server, ScannedKey& key) {
  const uint64_t memory = key.memory.value_or(0);
  if (memory > kMaxReplyBytes && !is_ordered(key) && is_packed(server, key)) {
    constexpr uint64_t kMaxHeaderBytes = 32;  // Of an element. The allocator adds less than half.
    key.size.bytes = memory / 2 - std::min(memory / 2, kMaxHeaderBytes * key.size.elements);
    return;
  }
  Pager pager(server, key);
  bool has_more = true;
  for (uint64_t pages = 0; has_more && pages < kMaxPages; ++pages) {
    const uint64_t before = pager.elements();
    has_more = pager.read_page();
    server.on_page(pager.elements() - before);
    const bool is_big = static_cast<double>(pager.bytes()) > server.thresholds.total_bytes;
    if (pager.elements() >= (is_big ? kEnoughElements : kMaxElements) ||
        pager.bytes() >= (is_big ? kEnoughBytes : kMaxBytes))
      break;
  }
  key.size.bytes = pager.bytes();
  key.size.exact_bytes = pager.elements() == key.size.elements;
}

void ask_lengths(const Measuring& server, std::span<ScannedKey> keys) {
  RedisLink& link = server.link;
  for (const ScannedKey& key : keys) {
    link.queue({commands_of(key.type).length, key.name});
    link.queue({"PTTL", key.name});
  }
  for (ScannedKey& key : keys) {
    const RedisReply reply = link.receive();
    const RedisReply ttl = link.receive();
    if (!is_error(*ttl))
      key.expiry = ttl->integer == -1 ? SizeObservation::Expiry::kNone : SizeObservation::Expiry::kSet;
    const TypeCommands& commands = commands_of(key.type);
    const KeyType type = commands.type;
    key.size = {.type = type};
    if (type == KeyType::kUnknown || is_refused(server, commands.length, *reply)) continue;
    const auto length = static_cast<uint64_t>(reply->integer);
    if (type == KeyType::kString) key.size = {.bytes = length, .type = type, .exact_bytes = true};
    if (type > KeyType::kString) key.size = {.elements = length, .type = type, .exact_elements = true};
  }
}

void unsample_memory(const Measuring& server, std::span<ScannedKey> keys) {
  RedisLink& link = server.link;
  const auto was_sampled = [](const ScannedKey& key) {
    return key.memory && key.size.elements > kFirstSamples &&
           (key.size.elements <= kMaxWalked || is_ordered(key));
  };
  for (const ScannedKey& key : keys) {
    if (was_sampled(key)) link.queue({"MEMORY", "USAGE", key.name, "SAMPLES", std::to_string(kMaxWalked)});
  }
  for (ScannedKey& key : keys) {
    if (!was_sampled(key)) continue;
    const RedisReply reply = link.receive();
    key.memory = static_cast<uint64_t>(reply->integer);
    if (is_refused(server, "MEMORY", *reply)) key.memory.reset();
  }
}

}  // namespace

// An element takes two bytes at least, and one in a sampled key takes thirty-two. A compressed list of many
// elements still has its plain ends and its nodes.
uint64_t least_memory(const Measuring& server, std::string_view type) {
  const Thresholds& limits = server.thresholds;
  const double by_elements =
      std::min(kFirstSamples * 32.0, 2 * limits.elements) / (may_be_compressed(server, type) ? 8 : 1);
  return static_cast<uint64_t>(
      std::min({by_elements, limits.string_bytes, least_heavy_memory(server, type)}));
}

bool has_only_memory(std::string_view type) {
  const TypeCommands& commands = commands_of(type);
  return commands.type != KeyType::kString && commands.page.empty();
}

void measure(const Measuring& server, std::span<ScannedKey> keys) {
  // The server runs a whole pipeline before it serves anyone else.
  constexpr size_t kKeysAtOnce = 16;
  ask_lengths(server, keys);
  for (size_t first = 0; first < keys.size(); first += kKeysAtOnce)
    unsample_memory(server, keys.subspan(first, std::min(kKeysAtOnce, keys.size() - first)));
  for (ScannedKey& key : keys) {
    if (key.size.type == KeyType::kString) continue;
    const bool memory_is_whole = key.memory && key.size.elements <= kMaxWalked;
    if (has_only_memory(key.type)) {
      if (memory_is_whole) key.size.bytes = key.memory.value_or(0);
      key.size.exact_bytes = memory_is_whole;
    } else if (key.size.elements > 0 && (!memory_is_whole || static_cast<double>(key.memory.value_or(0)) >
                                                                 least_heavy_memory(server, key.type))) {
      read_size(server, key);
    }
  }
}

}  // namespace keyheat
