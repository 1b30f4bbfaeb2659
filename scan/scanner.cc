// The first pass goes over all keys, and only those that it picks are measured.
#include "scan/scanner.h"

#include "core/key_name.h"
#include "core/quantity.h"
#include "redis/info.h"
#include "scan/databases.h"
#include "scan/key_walk.h"
#include "scan/reach.h"
#include "tables/counts.h"

namespace keyheat {
namespace {

constexpr double kMaxKeysInAPage = 500;
constexpr size_t kElementsPerKey = 16;  // What reading elements costs, against the limit on keys.
// Measuring needs an idle link, so at full speed picked keys wait until there are this many.
constexpr size_t kMaxWaitingKeys = 64;

// Only a server that says so is known not to.
bool may_compress_lists(RedisLink& link) {
  return field_of(*link.ask({"CONFIG", "GET", "list-compress-depth"}), "list-compress-depth") != "0";
}

// The server's own end of the connection is its address behind any NAT, Service or forwarded port.
Aliases aliases_of(RedisLink& link, const RedisTarget& node) {
  Fields client = fields_of(std::string(text_of(*link.ask({"CLIENT", "INFO"}))), ' ');
  Aliases aliases{node.label(), link.peer().text()};
  if (client.contains("laddr")) aliases.push_back(client["laddr"]);
  return aliases;
}

class Scanner {
 public:
  explicit Scanner(const ScanOptions& options)
      : options_(options),
        result_{.target = options.target.label(),
                .keyspace = Keyspace(options.top),
                .caveats = {.on_note = options.on_note},
                .started_at = unix_now()} {}

  ScanResult run() {
    const std::vector<Shard> shards = shards_of(options_, result_.caveats);
    for (size_t index = 0; index < shards.size() && !is_interrupted_; ++index)
      scan_shard(shards[index], shards.size() - index);
    const KeyTotals& totals = result_.keyspace.totals();
    if (is_interrupted_) result_.caveats.fail("it was interrupted");
    note_unknown(totals.keys_with_unknown_ttl, "TTL", "PTTL");
    note_unknown(totals.keys_with_unknown_memory, "memory", "MEMORY USAGE");
    if (totals.keys == 0 && !result_.is_partial())
      result_.caveats.note(fmt::format("{} holds no keys, so nothing was checked", result_.target));
    result_.ended_at = unix_now();
    return std::move(result_);
  }

 private:
  void scan_shard(const Shard& shard, size_t shards_left) {
    const RedisTarget& node =
        options_.prefers_replicas ? replica_of(shard, result_.caveats) : shard.members.front();
    label_ = node.label();
    rules_ = options_.rules.for_server(label_);
    ScannedServer& scanned = result_.servers.emplace_back(ScannedServer{label_, {{label_}}});
    for (const RedisTarget& member : shard.members) {
      if (&member != &node) scanned.copies.push_back({member.label()});
    }
    result_.keyspace.begin_server(rules_->patterns, shard.is_in_cluster);
    try {
      scan_node(node, shards_left);
    } catch (const Failure& failure) {
      is_interrupted_ = options_.is_cancelled();
      if (!is_interrupted_) result_.caveats.fail(failure.what());
      for (ScannedKey& key : picked_) key.memory_is_estimate |= !key.is_measured && key.type != "string";
      add_picked();
    }
    result_.keyspace.end_server();
    result_.big_keys.end_server(label_, result_.keyspace.learner());
  }

  void scan_node(const RedisTarget& node, size_t shards_left) {
    RedisLink link(node);
    // A server that lacks one of these is none the worse for it.
    link.ask({"CLIENT", "SETNAME", kScanClientName});
    link.ask({"READONLY"});
    result_.servers.back().copies.front() = aliases_of(link, node);
    Measuring server{
        .link = link,
        .thresholds = rules_->thresholds,
        .may_compress_lists = may_compress_lists(link),
        .leaves_untouched = !is_error(*link.ask({"CLIENT", "NO-TOUCH", "ON"})),
        .on_page = [this](size_t elements) { pace(std::max<size_t>(elements / kElementsPerKey, 1)); },
        .on_refusal = std::bind_front(&Scanner::note_refusal, this)};
    const std::vector<DatabaseSize> databases = databases_of(link, node, result_.caveats);
    // Shards are about the same size.
    expected_ = result_.keyspace.totals().keys;
    for (const DatabaseSize& database : databases) expected_ += database.keys * shards_left;
    for (const DatabaseSize& database : databases) {
      if (database.index != 0) link.need({"SELECT", std::to_string(database.index)});
      if (scan_database(server, database.index) == 0 && database.keys > 0 && size_of_database(link) > 0) {
        result_.caveats.fail(
            fmt::format("{} has keys in database {}, but its SCAN lists none", label_, database.index));
      }
    }
  }

  // Returns how many names SCAN gave.
  size_t scan_database(Measuring& server, int database) {
    const bool is_paced = options_.keys_per_second > 0;
    const double page =
        is_paced ? std::clamp(options_.keys_per_second / 50, 1.0, kMaxKeysInAPage) : kMaxKeysInAPage;
    const KeyWalk::Visit visit = [&](ScannedKey& key) {
      if (!key.memory) note_lack_of_memory(server);
      needs_measuring(server, key) ? picked_.push_back(key) : add(key);
    };
    size_t names = 0;
    for (KeyWalk walk(server, {.server = label_, .database = database}, static_cast<size_t>(page));
         !walk.is_done();) {
      const size_t listed = walk.step(!is_paced && picked_.size() < kMaxWaitingKeys, visit);
      names += listed;
      if (walk.is_idle()) {
        measure(server, picked_);
        add_picked();
      }
      pace(std::max<size_t>(listed, 1));
    }
    measure_largest_of_types(server, database);
    return names;
  }

  void add(ScannedKey& key) {
    if (is_cut(key.name)) key.name = stored_name(key.name);
    result_.keyspace.add(key);
  }

  void add_picked() {
    for (ScannedKey& key : std::exchange(picked_, {})) {
      add(key);
      result_.big_keys.add(key, *rules_);
    }
  }

  void measure_largest_of_types(const Measuring& server, int database) {
    std::vector<ScannedKey> keys;
    for (const auto& [name, type] : result_.keyspace.types()) {
      const ScannedKey& key = type.largest;
      if (!key.is_measured && key.server == label_ && key.database == database && !is_cut(key.name))
        keys.push_back(key);
    }
    measure(server, keys);
    for (const ScannedKey& key : keys) result_.keyspace.set_size_of_largest(key);
  }

  // The rest of an error could quote a key.
  void note_refusal(std::string_view command, const redisReply& error) {
    const std::string_view text = text_of(error);
    result_.caveats.fail(fmt::format("{} refused {} with {}, so some keys were not measured", label_, command,
                                     escape(text.substr(0, text.find(' ')))));
  }

  void note_lack_of_memory(const Measuring& server) {
    if (std::exchange(lacks_memory_, label_) == label_) return;
    result_.caveats.note(
        fmt::format("{} {}, so every collection is read, and a key's memory is estimated as the bytes of its "
                    "name and contents",
                    label_,
                    server.knows_memory ? "does not allow MEMORY USAGE"
                                        : "has only a rough MEMORY USAGE, as Kvrocks does"));
  }

  void note_unknown(uint64_t keys, std::string_view what, std::string_view command) {
    if (keys == 0) return;
    result_.caveats.note(fmt::format("the {} of {} of the keys is unknown, because {} did not give it", what,
                                     count_text(static_cast<double>(keys)), command));
  }

  // Time that was lost to a slow server is not made up in a burst. A signal cuts the sleep short.
  void pace(size_t keys) {
    options_.on_progress(result_.keyspace.totals().keys, expected_);
    if (options_.keys_per_second <= 0) return;
    const Nanos now = monotonic_now();
    due_at_ = std::max(due_at_, now - kTick) +
              static_cast<Nanos>(static_cast<double>(keys) / options_.keys_per_second * kSecond);
    const timespec due{due_at_ / kSecond, due_at_ % kSecond};
    while (!options_.is_cancelled() &&
           clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, nullptr) == EINTR) {
    }
  }

  const ScanOptions& options_;
  ScanResult result_;
  uint64_t expected_ = 0;
  Nanos due_at_ = monotonic_now();
  bool is_interrupted_ = false;
  std::string lacks_memory_;  // The last server that did.
  // Of the server at hand.
  std::string label_;
  std::shared_ptr<const RuleSet> rules_;
  std::vector<ScannedKey> picked_;
};

}  // namespace

ScanResult scan(const ScanOptions& options) { return Scanner(options).run(); }

}  // namespace keyheat
