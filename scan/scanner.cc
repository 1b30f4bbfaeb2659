// SCAN, TYPE and MEMORY USAGE touch no key, so they go over all; only the keys that they pick are measured.
#include "scan/scanner.h"

#include <thread>

#include "core/failure.h"
#include "core/key_name.h"
#include "detect/known_size.h"
#include "scan/reach.h"

namespace keyheat {
namespace {

constexpr double kMaxKeysInAPage = 500;
constexpr size_t kElementsPerKey = 16;  // What reading elements costs, against the limit on keys.

// Only a server that says so is known not to.
bool may_compress_lists(RedisLink& link) {
  const RedisReply setting = link.ask({"CONFIG", "GET", "list-compress-depth"});
  return setting->elements != 2 || text_of(*setting->element[1]) != "0";
}

class Scanner {
 public:
  explicit Scanner(const ScanOptions& options) : options_(options) {}

  ScanResult run() {
    const std::vector<RedisTarget> nodes = nodes_of(options_.target, options_.prefers_replicas);
    for (const RedisTarget& node : nodes) {
      result_.servers.push_back(node.label());
      try {
        scan_node(node, nodes.size() - result_.servers.size());
      } catch (const Failure& failure) {
        result_.failures.emplace_back(failure.what());
      }
    }
    keep_worst();
    return std::move(result_);
  }

 private:
  void scan_node(const RedisTarget& node, size_t nodes_left) {
    RedisLink link(node);
    server_ = node.label();
    rules_ = options_.rules.for_server(server_);
    // A server that lacks one of these is none the worse for it.
    link.ask({"CLIENT", "SETNAME", "keyheat-scan"});
    link.ask({"READONLY"});
    leaves_untouched_ = !is_error(*link.ask({"CLIENT", "NO-TOUCH", "ON"}));
    const Measuring server{
        link, rules_->thresholds, may_compress_lists(link),
        [this](size_t elements) { pace(std::max<size_t>(elements / kElementsPerKey, 1)); },
        [this](std::string_view command, const redisReply& error) { note_refusal(command, error); }};
    const std::vector<DatabaseSize> databases = databases_of(link, node);
    // Shards are about the same size.
    expected_ = result_.keys;
    for (const DatabaseSize& database : databases) expected_ += database.keys * (nodes_left + 1);
    for (const DatabaseSize& database : databases) {
      database_ = database.index;
      if (database_ != 0) link.need({"SELECT", std::to_string(database_)});
      scan_database(server);
    }
  }

  void scan_database(const Measuring& server) {
    const double page = options_.keys_per_second > 0
                            ? std::clamp(options_.keys_per_second / 50, 1.0, kMaxKeysInAPage)
                            : kMaxKeysInAPage;
    const std::string count = std::to_string(static_cast<int>(page));
    leaders_.clear();
    std::string cursor = "0";
    do {
      const RedisReply reply = server.link.need({"SCAN", cursor, "COUNT", count});
      if (reply->elements != 2) throw Failure("{} does not answer SCAN as Redis does", server_);
      cursor = text_of(*reply->element[0]);
      std::vector<ScannedKey> picked = pick(server, elements_of(*reply->element[1]));
      evaluate(server, picked);
      options_.on_progress(result_.keys, expected_);
      pace(reply->element[1]->elements);
    } while (cursor != "0");
    std::vector<ScannedKey> leaders;
    for (auto& [type, key] : leaders_) leaders.push_back(std::move(key));
    evaluate(server, leaders);
  }

  std::vector<ScannedKey> pick(const Measuring& server, std::span<redisReply*> names) {
    RedisLink& link = server.link;
    const std::string samples = std::to_string(kFirstSamples);
    for (const redisReply* name : names) {
      link.queue({"TYPE", text_of(*name)});
      link.queue({"MEMORY", "USAGE", text_of(*name), "SAMPLES", samples});
    }
    std::vector<ScannedKey> picked;
    for (const redisReply* name : names) {
      const RedisReply type = link.receive();
      const RedisReply memory = link.receive();
      if (is_error(*type)) note_refusal("TYPE", *type);
      if (is_error(*type) || text_of(*type) == "none") continue;
      if (is_error(*memory) && !leaves_untouched_) {
        throw Failure(
            "{} allows neither MEMORY USAGE nor CLIENT NO-TOUCH, so a scan would reset every key's idle "
            "time; allow one",
            server_);
      }
      ScannedKey key{.type = std::string(text_of(*type))};
      if (!is_error(*memory)) key.memory = static_cast<uint64_t>(memory->integer);
      if (!key.memory && has_only_memory(key.type)) note_refusal("MEMORY", *memory);
      ++result_.keys;
      ++result_.types[key.type].keys;
      // The largest of the keys that cannot be big is measured at the end.
      const bool may_be_big = key.memory.value_or(UINT64_MAX) >= least_memory(server, key.type);
      if (!may_be_big && key.memory <= leaders_[key.type].memory) continue;
      key.name = text_of(*name);
      (may_be_big ? picked.emplace_back() : leaders_[key.type]) = std::move(key);
    }
    return picked;
  }

  // The rest of an error could quote a key.
  void note_refusal(std::string_view command, const redisReply& error) {
    const std::string_view text = text_of(error);
    const std::string failure = fmt::format("{} refused {} with {}, so some keys were not measured", server_,
                                            command, escape(text.substr(0, text.find(' '))));
    if (std::ranges::find(result_.failures, failure) == result_.failures.end())
      result_.failures.push_back(failure);
  }

  void evaluate(const Measuring& server, std::span<ScannedKey> keys) {
    measure(server, keys);
    for (ScannedKey& key : keys) {
      key.name = stored_name(key.name);
      ScanResult::TypeSummary& type = result_.types[key.type];
      const auto rank = [](const ScannedKey& known) {
        return std::max(known.size.bytes, known.size.type == KeyType::kString ? 0 : known.size.elements);
      };
      if (type.server.empty() || rank(key) > rank(type.largest)) type = {type.keys, key, server_, database_};
      if (!rules_->ignores(key.name)) add_findings(key);
    }
  }

  void add_findings(const ScannedKey& key) {
    const KnownSize known(key.size);
    for (const ReasonInfo& reason : kBigReasons) {
      if (known.excess(reason, rules_->thresholds) <= 1) continue;
      Patterns patterns;
      patterns.set_globs(rules_->patterns);
      const Nanos now = unix_now();
      const Episode episode{.reason = reason.id,
                            .lower_bound = !known.is_exact(reason),
                            .value = known.value(reason),
                            .threshold = rules_->thresholds.*reason.threshold,
                            .first_seen = now,
                            .last_seen = now};
      const uint64_t id = hash_bytes(key.name, hash_bytes(server_) + static_cast<uint64_t>(database_));
      Finding& finding = result_.findings.current.emplace_back(
          Finding{episode, Subject::kKey, server_, {}, key.name, id, patterns.pattern_of(key.name)});
      finding.size = key.size;
      finding.module_type = key.size.type == KeyType::kUnknown ? key.type : "";
      finding.database = static_cast<Database>(database_);
      finding.expiry = key.expiry;
    }
    if (result_.findings.current.size() > 4 * Finding::kMaxOfAKind) keep_worst();
  }

  // SCAN may give a key twice.
  void keep_worst() {
    std::vector<Finding>& all = result_.findings.current;
    absl::flat_hash_set<std::pair<uint64_t, Reason>> seen;
    std::ranges::sort(all, is_worse);
    std::erase_if(all,
                  [&](const Finding& finding) { return !seen.emplace(finding.id, finding.reason).second; });
    const size_t kept = std::min(all.size(), Finding::kMaxOfAKind);
    result_.findings.omitted += all.size() - kept;
    all.resize(kept);
  }

  // Time that was lost to a slow server is not made up in a burst.
  void pace(size_t keys) {
    if (options_.keys_per_second <= 0) return;
    const Nanos now = monotonic_now();
    due_at_ = std::max(due_at_, now - kTick) +
              static_cast<Nanos>(static_cast<double>(keys) / options_.keys_per_second * kSecond);
    std::this_thread::sleep_for(std::chrono::nanoseconds(due_at_ - now));
  }

  const ScanOptions& options_;
  ScanResult result_;
  uint64_t expected_ = 0;
  Nanos due_at_ = monotonic_now();
  // Of the database at hand.
  std::string server_;
  std::shared_ptr<const RuleSet> rules_;
  bool leaves_untouched_ = false;
  int database_ = 0;
  std::map<std::string, ScannedKey> leaders_;
};

}  // namespace

ScanResult scan(const ScanOptions& options) { return Scanner(options).run(); }

}  // namespace keyheat
