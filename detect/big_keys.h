// The keys that traffic has shown to be big.
#pragma once

#include <deque>

#include "detect/evidence.h"
#include "detect/known_size.h"
#include "detect/server_watch.h"
#include "tables/store.h"

namespace keyheat {

class BigKeys {
 public:
  static constexpr size_t kMostKeys = 16 << 10;
  static constexpr size_t kMostCounted = 900'000;  // Lesser ones, of which only the number is known.
  static constexpr size_t kMostNewsInATick = 100;
  static constexpr Nanos kLongestUnseen = 3600 * kSecond;

  BigKeys(const ServerWatches& watches, News& news, uint64_t& changes)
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
    Nanos told_at = 0;  // When its latest fact was true.
    Nanos seen_at = 0;
    KnownSize known;
    std::array<Mark, kBigReasons> marks;
    Evidence evidence{4};
    std::vector<Finding::Point> history;
  };
  using Keys = absl::node_hash_map<uint64_t, Key, Prehashed>;

  // In big_keys.cc: following the facts.
  void apply(const Batch& batch, const Batch::Touch& touch, const Merged& merged);
  Keys::iterator admit(const Batch& batch, const Batch::Touch& touch, uint16_t server, Nanos time);
  void flush(uint16_t server, Database database, Nanos time);
  void review(Keys::iterator entry, std::string_view cause, Nanos time);
  void remove(Keys::iterator entry, std::string_view cause);
  void make_room();
  double excess(uint16_t server, const KnownSize& known) const;
  static uint64_t counted_id(uint64_t hash, uint16_t server) {
    return hash - hash % Store::kMostServers + server;
  }

  // In big_findings.cc: telling of them.
  void end(uint64_t hash, Key& key, size_t mark, std::string_view cause);
  void announce();
  Finding finding(uint64_t hash, const Key& key, size_t mark) const;

  struct CountedHash {
    size_t operator()(uint64_t id) const { return std::rotr(id, 10); }
  };
  struct Flushed {
    Nanos time = 0;
    Database database = kUnknownDatabase;
  };

  const ServerWatches& watches_;
  News& news_;
  uint64_t& changes_;
  Keys keys_;
  absl::flat_hash_set<uint64_t, CountedHash> counted_;
  std::vector<double> floors_ = std::vector<double>(Store::kMostServers);  // The excess that earns a place.
  std::vector<Flushed> flushed_ = std::vector<Flushed>(Store::kMostServers);
  std::optional<Key> renamed_;
  std::vector<uint8_t> watched_;  // By the rows of the batch at hand.
  std::deque<uint64_t> unannounced_;
  size_t news_left_ = kMostNewsInATick;
  Nanos now_ = 0;
  Nanos counted_since_ = 0;
};

}  // namespace keyheat
