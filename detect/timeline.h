// The load of the leading keys over time, in fixed memory. It is not thread safe.
#pragma once

#include <map>

#include "core/hash_filter.h"
#include "core/selection.h"
#include "tables/aggregates.h"

namespace keyheat {

class Timeline {
 public:
  static constexpr size_t kColumns = 120;
  static constexpr size_t kMaxKeys = 512;

  enum Measure : uint8_t { kAccesses, kBytes, kMisses, kMeasures };
  using Series = std::vector<uint64_t>;  // A count for each column, oldest first.

  struct Snapshot {
    struct Key {
      std::string server;
      KeySummary summary;
      std::array<Series, kMeasures> series;  // Zero until the key was busy enough to be followed.
      uint32_t bytes = 0;                    // Its size, as far as traffic has shown it.
      uint32_t elements = 0;
    };

    Nanos from = 0;
    Nanos step = 0;
    Series dropped;
    std::map<std::string, Series> commands;  // By server.
    std::vector<Key> keys;
  };

  // A live one has a column a second and forgets the oldest. A file's widens its columns to hold all of it.
  explicit Timeline(bool is_live) : is_live_(is_live), step_(is_live ? kSecond : kTick) {}

  void add(const Batch& batch, const Merged& merged);
  // All that came before `now` has been added.
  void on_tick(Nanos now);
  // The leaders by each measure, and those of `wanted` that are followed.
  Snapshot snapshot(const Aggregates& aggregates, std::span<const uint64_t> wanted) const;

 private:
  using Cells = std::array<uint64_t, kColumns>;
  using Quotas = std::array<size_t, kMeasures>;

  struct Key {
    std::array<uint64_t, kMeasures> this_second{};
    std::array<uint64_t, kMeasures> peak{};  // Of any second. A live one fades.
    int64_t active_in = 0;
    uint32_t bytes = 0;
    uint32_t elements = 0;
    std::string server;
    std::string name;
    std::array<Cells, kMeasures> cells{};
  };
  struct ServerCells {
    int64_t active_in = 0;
    Cells cells{};
  };
  // What a key must do in one tick to be followed. It rises until few keys pass.
  struct Gate {
    uint64_t floor = 1;
    size_t passed = 0;
  };

  int64_t advance_to(Nanos time);
  void end_second();
  Key& follow(uint64_t hash, std::string_view name, const Server& server, const Recent& before, size_t cell);
  void make_room();
  std::vector<uint64_t> leaders(const Quotas& quotas) const;
  template <typename Visit>
  void visit_cells(Visit visit);
  template <typename Test>
  void forget_if(Test test);

  bool is_live_;
  Nanos step_;
  Nanos origin_ = 0;
  Nanos second_ = 0;
  Nanos complete_until_ = 0;
  int64_t latest_ = 0;  // The newest column. A column's cell is its number modulo kColumns.
  std::array<Gate, 2> gates_;
  Cells dropped_{};
  HashFilter followed_;
  Selection selection_;
  absl::node_hash_map<uint64_t, Key, Prehashed> keys_;
  std::map<std::string, ServerCells> servers_;
};

}  // namespace keyheat
