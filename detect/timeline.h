// The load of the leading keys over time, in fixed memory. It is not thread safe.
#pragma once

#include <map>

#include "detect/gate.h"

namespace keyheat {

class Timeline {
 public:
  static constexpr size_t kColumns = 120;
  static constexpr size_t kMaxKeys = 512;

  // A rate for each column, oldest first. It is the highest of any second that ends in the column.
  using Series = std::vector<double>;
  static constexpr double kUnknown = -1;  // The key was not followed then.

  struct Snapshot {
    struct Key {
      std::string server;
      KeySummary summary;
      PerMeasure<Series> series;
      uint32_t bytes = 0;  // Its size, as far as traffic has shown it.
      uint32_t elements = 0;
    };

    Nanos from = 0;
    Nanos step = 0;
    Series dropped;                          // Packets in all.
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

  // The amounts of the last second's ticks.
  struct LastSecond {
    // Returns their sum.
    double add(Nanos time, double amount);

    int64_t tick = 0;
    std::array<double, kTicksPerSecond> amounts{};
  };
  struct Key {
    int64_t known_from = 0;  // The first column that has all of its load.
    PerMeasure<LastSecond> last_second;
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
    LastSecond last_second;
    Cells cells{};
  };

  int64_t advance_to(Nanos time);
  void add(double& cell, LastSecond& last_second, Nanos time, double amount) const;
  void forget_flushed_sizes(const Batch& batch, const Merged& merged);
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
  int64_t latest_ = 0;             // The newest column. A column's cell is its number modulo kColumns.
  int64_t all_followed_from_ = 0;  // From this column on, no key that had an access was passed over.
  Gate gate_;                      // Its floors follow the traffic, so that a few new keys pass each second.
  PerMeasure<size_t> passed_;
  Cells dropped_{};
  Followed<Key> keys_;
  std::map<std::string, ServerCells> servers_;
};

}  // namespace keyheat
