// A scan's result as it is shown, and the formats that show it.
#pragma once

#include "exporter/view.h"
#include "scan/scanner.h"
#include "scan/traffic.h"

namespace keyheat {

struct ShownPattern {
  std::string name;  // Under the view's policy.
  PatternTotals totals;
  std::optional<Expiries::Burst> burst;
  PatternTraffic traffic;
};

// Something about the keyspace that no single key shows.
struct Remark {
  bool is_warning() const { return kind == "expiry_burst"; }

  std::string_view kind;
  std::optional<std::string> pattern;
  std::string text;
};

struct ScanReport {
  ScanReport(ScanResult scanned, std::optional<Traffic> joined, View shown_as, size_t rows);

  // The first `top` patterns, and then all the others as one.
  std::vector<ShownPattern> leading_patterns() const;
  // None where the slot's largest key is hidden, since a guess at its name could be checked against the slot.
  std::optional<int> number_of(const HeavySlot& slot) const;

  ScanResult result;
  std::optional<Traffic> traffic;
  View view;
  size_t top;
  std::vector<ShownPattern> patterns;  // Largest first.
  std::vector<Remark> remarks;
};

std::string scan_text(const ScanReport& report);
std::string scan_json(const ScanReport& report);
std::string scan_html(const ScanReport& report);
std::string scan_metrics(const ScanReport& report);

}  // namespace keyheat
