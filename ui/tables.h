// A view model as tables of text for a terminal. Every string in them is printable.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ui/view_model.h"
#include "ui/watch_session.h"

namespace keyheat::ui {

enum class Tone : uint8_t {
  kPlain,
  kFaint,
  kStrong,
  kHeading,
  kSelected,
  kInfo,
  kWarning,
  kCritical,
  kTrend
};
enum class Order : uint8_t { kNow, kRate, kBytes, kMisses, kSize, kNone };

struct Column {
  enum Kind : uint8_t { kWord, kName, kNumber, kTrend };
  static constexpr int kOptional = 9;  // From this `spare` on, no name is shortened to keep the column.

  std::string title;
  Kind kind = kNumber;
  int spare = 0;  // On a narrow screen the highest goes first; 0 never goes.
  Order order = Order::kNone;
};

// What is known of one row.
struct Detail {
  struct Paragraph {
    std::string label;
    std::string text;
  };

  std::string title;
  std::vector<Paragraph> paragraphs;
};

struct Row {
  std::string id;
  std::vector<std::string> cells;
  std::array<double, static_cast<size_t>(Order::kNone)> weights{};
  std::vector<double> trend;
  Tone tone = Tone::kPlain;
  Detail detail;
  std::string words;  // What a filter looks in.
  WatchTerms watch;   // What Enter asks, if anything.
};

struct Table {
  // Those that have `filter`, in any letter case and with `*` for anything, the heaviest first.
  std::vector<const Row*> select(const std::string& filter, Order order) const;
  // `wanted`, or else the nearest that this table has.
  Order order_for(Order wanted) const;

  std::string title;
  std::vector<Column> columns;
  std::string why_empty;
  std::vector<Row> rows;
};

struct Tables {
  enum Name : uint8_t { kFindings, kKeys, kPatterns, kClients, kServers, kEnded, kCapture, kTime, kCount };

  bool is_blank() const { return all[kServers].rows.empty() && all[kFindings].rows.empty(); }

  std::array<Table, kCount> all;
  std::string clock;
  std::string span;
  std::string key_names;
  std::string caveats;  // What the marks on numbers mean.
  std::vector<std::string> warnings;
  size_t findings_omitted = 0;
  bool is_history = false;
  WatchTerms watched;
  std::string watch_text;  // The answer so far.
};

Tables tables_of(const ViewModel& model);

// The findings, and one table of keys.
std::string plain_text(const Tables& tables, Order order, size_t top);

}  // namespace keyheat::ui
