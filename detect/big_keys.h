// The keys that traffic has shown to be big.
#pragma once

#include <deque>

#include "core/hash_filter.h"
#include "detect/evidence.h"
#include "detect/known_size.h"
#include "detect/server_watch.h"
#include "tables/aggregates.h"

namespace keyheat {

class BigKeys {
 public:
  static constexpr size_t kMaxKeys = 16 << 10;
  static constexpr size_t kMaxCounted = 900'000;  // Lesser ones, of which only the number is known.
  static constexpr size_t kMaxNewsInATick = 100;
  static constexpr Nanos kLongestUnseen = 3600 * kSecond;

  BigKeys(const ServerWatches& watches, FindingEvents& news, uint64_t& changes)
      : watches_(watches), news_(news), changes_(changes) {}

  void observe(const Batch& batch, const Merged& merged);
  void on_tick(Nanos now, bool ages);
  void apply_rules();

  // Appends the worst, and returns how many more there are.
  size_t list(std::vector<Finding>& findings) const;

 private:
  struct Mark {
    Nanos first_seen = 0;  // 0 while the key is not over.
    double peak = 0;
    bool peak_is_exact = false;
    bool announced = false;
  };
  struct Key {
    std::string name;
    uint16_t server = 0;
    Database database = kUnknownDatabase;
    Nanos told_at = 0;  // When its latest observation was true.
    Nanos seen_at = 0;
    KnownSize known;
    std::array<Mark, kBigReasons> marks;
    Evidence evidence{4};
    std::vector<Finding::Point> history;
  };
  using Keys = absl::node_hash_map<uint64_t, Key, Prehashed>;
  // No key within these is big.
  struct Floors {
    uint32_t bytes;
    uint32_t elements;
  };
  // Kept apart, so that a flush costs nothing for the keys of other servers.
  struct OfServer {
    absl::flat_hash_set<uint64_t, Prehashed> held;
    absl::flat_hash_set<uint64_t, Prehashed> counted;
    double floor = 0;  // The excess that earns a place.
    Nanos flushed_at = 0;
    Database flushed = kUnknownDatabase;
    bool is_unchanged = false;  // No key has been taken in since that flush.
  };

  // In big_keys.cc: following the facts.
  void apply(const Batch& batch, const Batch::KeyEvent& event, const Merged& merged);
  Keys::iterator admit(const Batch& batch, const Batch::KeyEvent& event, uint16_t server, Nanos time);
  void flush(uint16_t server, Database database, Nanos time);
  void review(Keys::iterator entry, std::string_view cause, Nanos time);
  void remove(Keys::iterator entry, std::string_view cause);
  void make_room();
  Keys::iterator hold(uint64_t hash, Key&& key);
  void drop(Keys::iterator entry);
  void count(uint64_t hash, uint16_t server);
  void uncount(uint64_t hash, uint16_t server) { counted_ -= servers_[server].counted.erase(hash); }
  void forget_counted(OfServer& server) { counted_ -= std::exchange(server.counted, {}).size(); }
  double excess(uint16_t server, const KnownSize& known) const;

  // In big_findings.cc: telling of them.
  void end(uint64_t hash, Key& key, size_t mark, std::string_view cause);
  void queue(uint64_t hash, uint16_t server);
  void announce();
  Finding finding(uint64_t hash, const Key& key, size_t mark) const;

  const ServerWatches& watches_;
  FindingEvents& news_;
  uint64_t& changes_;
  Keys keys_;
  HashFilter held_;
  std::vector<OfServer> servers_ = std::vector<OfServer>(Aggregates::kMaxServers);
  size_t counted_ = 0;
  std::optional<Key> renamed_;
  std::vector<Floors> floors_;                       // By the servers of the batch at hand.
  std::vector<bool> watched_;                        // By its rows.
  std::array<std::deque<uint64_t>, 2> unannounced_;  // Those of servers with few, and the rest.
  size_t news_left_ = kMaxNewsInATick;
  Nanos now_ = 0;
  Nanos counted_since_ = 0;
};

}  // namespace keyheat
