// A collection's bytes are those of its elements, as in traffic. They are added up page by page, and not
// kept.
#include "scan/measure.h"

#include <absl/container/flat_hash_set.h>

#include "core/hash.h"

namespace keyheat {
namespace {

// MEMORY USAGE walks this many elements in a few milliseconds, even if each misses the CPU's caches.
constexpr uint64_t kMaxWalked = 5000;
constexpr uint64_t kSamplesOfLargeTable = 1000;
constexpr uint64_t kPageBytes = 128 << 10;  // Aimed at.
constexpr uint64_t kMaxReplyBytes = 4 << 20;
constexpr uint64_t kMaxPageElements = 256;
constexpr uint64_t kMaxCompression = 100;  // LZF shrinks text to an 88th at best.
// Reading stops at these, and the size is then a lower bound. The first two apply once the key is known to be
// big.
constexpr uint64_t kEnoughBytes = 8 << 20;
constexpr uint64_t kEnoughElements = 100'000;
constexpr uint64_t kMaxReadMemory = 16 << 20;
constexpr uint64_t kMaxBytes = kMaxReadMemory - kMaxReplyBytes;
constexpr uint64_t kMaxElements = 1'000'000;
constexpr uint64_t kMaxPages = 25'000;
constexpr size_t kSampledElements = 2048;

struct TypeCommands {
  std::string_view name;
  KeyType type;
  std::string_view length;
  std::string_view page;
};

constexpr auto kTypes = std::to_array<TypeCommands>({
    {"string", KeyType::kString, "STRLEN", ""},
    {"list", KeyType::kList, "LLEN", "LRANGE"},
    {"hash", KeyType::kHash, "HLEN", "HSCAN"},
    {"set", KeyType::kSet, "SCARD", "SSCAN"},
    {"zset", KeyType::kSortedSet, "ZCARD", "ZSCAN"},
    {"stream", KeyType::kStream, "XLEN", "XRANGE"},
    {"vectorset", KeyType::kVectorSet, "VCARD", ""},
    {"array", KeyType::kUnknown, "ARCOUNT", ""},
    {"", KeyType::kUnknown, "", ""},
});

const TypeCommands& commands_of(std::string_view type) {
  return *std::ranges::find(kTypes.begin(), kTypes.end() - 1, type, &TypeCommands::name);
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
  return key.memory && (key.size.elements <= kMaxWalked || key.type == "array" ||
                        (is_ordered(key) && *key.memory <= kMaxReplyBytes));
}

// A key that has just changed its type is as good as gone, which is no failure.
bool is_refused(const Measuring& server, std::string_view command, const redisReply& reply) {
  if (is_error(reply) && text_of(reply).find("WRONGTYPE") == std::string_view::npos)
    server.on_refusal(command, reply);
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

  // A lower bound of the whole.
  uint64_t bytes() const { return std::max(bytes_, sampled_bound_); }
  uint64_t bytes_read() const { return bytes_; }
  uint64_t likely_bytes() const {
    const double scale =
        static_cast<double>(key_.size.elements) / static_cast<double>(std::max<uint64_t>(elements_, 1));
    return static_cast<uint64_t>(static_cast<double>(bytes_) * scale);
  }
  uint64_t elements() const { return elements_; }
  // Whether the rest is more than will be read.
  bool is_out_of_reach() const {
    const bool goes_singly = is_ordered(key_) && !has_whole_memory(key_);
    return key_.size.elements > (goes_singly ? kMaxPages : kEnoughElements);
  }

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
    // A packed collection comes whole and in order.
    if (cursor_ == "0") sampled_bound_ = 0;
    return cursor_ != "0";
  }

  void add_element(uint64_t bytes) {
    bytes_ += bytes;
    largest_ = std::max(largest_, bytes);
    ++elements_;
    if (sample_.size() == kSampledElements) return;
    sample_.push_back(bytes);
    if (sample_.size() == kSampledElements && is_out_of_reach() && !is_ordered(key_) && server_.knows_memory)
      bound_from_sample();
  }

  // A hash table is scanned in random order. With each size capped at the median, Hoeffding's inequality puts
  // the true mean above 0.85 of the sample's, in all but one case in a billion.
  void bound_from_sample() {
    std::ranges::sort(sample_);
    uint64_t capped = 0;
    for (const uint64_t bytes : sample_) capped += std::min(bytes, sample_[kSampledElements / 2]);
    sampled_bound_ = static_cast<uint64_t>(0.85 * static_cast<double>(capped) / kSampledElements *
                                           static_cast<double>(key_.size.elements));
  }

  const Measuring& server_;
  const ScannedKey& key_;
  std::string cursor_;
  absl::flat_hash_set<uint64_t, Prehashed> seen_;
  uint64_t bytes_ = 0;
  uint64_t elements_ = 0;
  uint64_t largest_ = 0;
  std::vector<uint64_t> sample_;  // The sizes of the first elements.
  uint64_t sampled_bound_ = 0;
};

// A scan returns all of a packed collection at once. Only raised limits let one grow large.
bool is_packed(const Measuring& server, const ScannedKey& key) {
  const RedisReply encoding = server.link.ask({"OBJECT", "ENCODING", key.name});
  return text_of(*encoding) == "listpack" || text_of(*encoding) == "ziplist" ||
         text_of(*encoding) == "listpackex";
}

// Sending one element of many megabytes holds the server up, whatever the size of a page.
bool is_too_heavy_to_read(const Measuring& server, const ScannedKey& key) {
  const uint64_t memory = key.memory.value_or(0);
  // The memory of a stream's consumer groups says nothing of its entries.
  if (memory <= kMaxReplyBytes || key.has_consumer_groups) return false;
  if (has_whole_memory(key) && (memory > kMaxReadMemory || memory / key.size.elements > kMaxReplyBytes))
    return true;
  return !is_ordered(key) && is_packed(server, key);
}

// Returns the bytes of all its elements, as those that were read suggest.
uint64_t read_size(const Measuring& server, ScannedKey& key) {
  if (is_too_heavy_to_read(server, key)) {
    constexpr uint64_t kMaxHeaderBytes = 64;  // Of an element. The allocator adds less than half.
    const uint64_t half = key.memory.value_or(0) / 2;
    key.size.bytes = half - std::min(half, kMaxHeaderBytes * key.size.elements);
    return key.size.bytes;
  }
  Pager pager(server, key);
  bool has_more = true;
  for (uint64_t pages = 0; has_more && pages < kMaxPages; ++pages) {
    const uint64_t before = pager.elements();
    has_more = pager.read_page();
    key.size.bytes = pager.bytes();
    server.on_page(pager.elements() - before);
    const bool is_big = static_cast<double>(pager.bytes()) > server.thresholds.total_bytes;
    if (is_big ? pager.is_out_of_reach() || pager.bytes() >= kEnoughBytes
               : pager.elements() >= kMaxElements || pager.bytes_read() >= kMaxBytes)
      break;
  }
  key.size.exact_bytes = pager.elements() == key.size.elements;
  return pager.likely_bytes();
}

void ask_lengths(const Measuring& server, std::span<ScannedKey> keys) {
  for (const ScannedKey& key : keys) {
    if (const std::string_view length = commands_of(key.type).length; !length.empty())
      server.link.queue({length, key.name});
  }
  for (ScannedKey& key : keys) {
    const TypeCommands& commands = commands_of(key.type);
    key.size = {.type = commands.type};
    if (!commands.length.empty()) {
      const RedisReply reply = server.link.receive();
      if (is_refused(server, commands.length, *reply)) continue;
      const bool is_string = commands.type == KeyType::kString;
      (is_string ? key.size.bytes : key.size.elements) = static_cast<uint64_t>(reply->integer);
      (is_string ? key.size.exact_bytes : key.size.exact_elements) = true;
    }
    key.is_measured = true;
    key.memory_is_estimate = key.size.elements > kFirstSamples;
  }
}

void resample_memory(const Measuring& server, std::span<ScannedKey> keys) {
  std::vector<ScannedKey*> asked;
  const auto collect = [&] {
    for (ScannedKey* key : std::exchange(asked, {})) {
      const RedisReply reply = server.link.receive();
      if (is_refused(server, "MEMORY", *reply) || reply->type != REDIS_REPLY_INTEGER) {
        key->is_measured = false;
        continue;
      }
      key->memory = static_cast<uint64_t>(reply->integer);
      key->memory_is_estimate = !has_whole_memory(*key);
    }
  };
  uint64_t walked = 0;
  for (ScannedKey& key : keys) {
    if (!key.memory || !key.memory_is_estimate) continue;
    const uint64_t samples =
        key.size.elements <= kMaxWalked || is_ordered(key) ? kMaxWalked : kSamplesOfLargeTable;
    server.link.queue({"MEMORY", "USAGE", key.name, "SAMPLES", std::to_string(samples)});
    asked.push_back(&key);
    // The server runs a whole pipeline before it serves anyone else.
    walked += std::min(key.size.elements, samples);
    if (walked < kMaxWalked) continue;
    collect();
    walked = 0;
  }
  collect();
}

// XINFO STREAM would tell too, but it sends two entries. A server that refuses leaves the question open.
bool has_consumer_groups(const Measuring& server, const ScannedKey& key) {
  return server.link.ask({"XINFO", "GROUPS", key.name})->elements > 0;
}

bool may_be_heavy(const Measuring& server, const ScannedKey& key) {
  return !key.memory || key.size.elements > kMaxWalked ||
         static_cast<double>(*key.memory) > least_heavy_memory(server, key.type);
}

void measure_by_memory(const Measuring& server, ScannedKey& key) {
  if (!server.knows_memory) {
    const RedisReply memory = server.link.ask({"MEMORY", "USAGE", key.name});
    if (memory->type == REDIS_REPLY_INTEGER) key.memory = static_cast<uint64_t>(memory->integer);
    key.memory_is_estimate = true;
  }
  key.size.bytes = key.memory.value_or(0);
  key.size.exact_bytes = key.memory && !key.memory_is_estimate;
}

void measure_contents(const Measuring& server, ScannedKey& key) {
  if (has_only_memory(key.type)) return measure_by_memory(server, key);
  const bool is_heavy = may_be_heavy(server, key);
  if (key.size.type == KeyType::kStream &&
      (is_heavy || static_cast<double>(key.size.elements) > server.thresholds.elements))
    key.has_consumer_groups = has_consumer_groups(server, key);
  const uint64_t likely_bytes = key.size.elements > 0 && is_heavy ? read_size(server, key) : key.size.bytes;
  if (key.size.exact_elements && key.size.elements == 0) key.size.exact_bytes = true;
  // Where the server does not tell a key's memory, its name and its contents stand in for it.
  if (!key.memory) {
    key.memory = key.name.size() + likely_bytes;
    key.memory_is_estimate = true;
  }
  // The samples may have missed large elements that the reading has met.
  if (key.memory_is_estimate && !may_be_compressed(server, key.type))
    key.memory = std::max(key.memory.value_or(0), key.size.bytes);
}

}  // namespace

bool needs_measuring(const Measuring& server, const ScannedKey& key) {
  if (!key.memory) return true;
  const Thresholds& limits = server.thresholds;
  const auto memory = static_cast<double>(*key.memory);
  if (key.type == "string") return memory >= std::min(limits.string_bytes, limits.total_bytes);
  // An element takes two bytes at least. In a sampled key it takes thirty-two, or half that in Valkey's
  // tables, all of which are newer than NO-TOUCH. A compressed list still has its plain ends and its nodes.
  const double sampled = kFirstSamples * (server.leaves_untouched ? 16.0 : 32.0);
  const double by_elements =
      std::min(sampled, 2 * limits.elements) / (may_be_compressed(server, key.type) ? 8 : 1);
  return memory >= std::min(by_elements, least_heavy_memory(server, key.type));
}

bool has_only_memory(std::string_view type) {
  const TypeCommands& commands = commands_of(type);
  return commands.type != KeyType::kString && commands.page.empty();
}

void measure(const Measuring& server, std::span<ScannedKey> keys) {
  ask_lengths(server, keys);
  resample_memory(server, keys);
  for (ScannedKey& key : keys) {
    if (key.is_measured) measure_contents(server, key);
  }
}

}  // namespace keyheat
