// The load of the leading keys over time, in fixed memory. It is not thread safe.
#pragma once

#include <map>

#include "detect/gate.h"

namespace keyheat {

class Timeline {
 public:
  static constexpr size_t kColumns = 120;
  static constexpr size_t kMaxKeys = 512;

  using Series = std::vector<double>;  // An amount for each column, oldest first.

  struct Snapshot {
    struct Key {
      std::string server;
      KeySummary summary;
      PerMeasure<Series> series;  // Zero until the key was busy enough to be followed.
      uint32_t bytes = 0;         // Its size, as far as traffic has shown it.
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

  void on_batch(const Batch& batch, const Merged& merged);
  // All that came before `now` has been added.
  void on_tick(Nanos now);
  // The leaders by each measure, and those of `wanted` that are followed.
  Snapshot snapshot(const Aggregates& aggregates, std::span<const uint64_t> wanted) const;

 private:
  using Cells = std::array<double, kColumns>;

  struct Key {
    Load this_second;
    Load peak;  // Of any second. A live one fades.
    int64_t last_column = 0;
    uint32_t bytes = 0;
    uint32_t elements = 0;
    std::string server;
    std::string name;
    PerMeasure<Cells> cells;
  };
  struct ServerCells {
    int64_t last_column = 0;
    Cells cells{};
  };

  int64_t advance_to(Nanos time);
  void end_second();
  Key& follow(const Batch& batch, size_t row, const Merged& merged, size_t cell);
  void make_room();
  std::vector<uint64_t> leaders(const PerMeasure<size_t>& quotas) const;
  template <typename Visit>
  void visit_cells(Visit visit);

  bool is_live_;
  Nanos step_;
  Nanos origin_ = 0;
  Nanos second_ = 0;
  Nanos complete_until_ = 0;
  int64_t latest_ = 0;  // The newest column. A column's cell is its number modulo kColumns.
  Gate gate_;           // Its floors follow the traffic, so that a few new keys pass each second.
  PerMeasure<size_t> passed_;
  Cells dropped_{};
  Followed<Key> keys_;
  std::map<std::string, ServerCells> servers_;
};

}  // namespace keyheat
