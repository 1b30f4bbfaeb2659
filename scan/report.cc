// Shows the patterns' names, and picks what is worth a remark.
#include "scan/report.h"

#include "scan/phrases.h"

namespace keyheat {
namespace {

// Of all the memory, for a remark about a pattern's use and about its lack of TTLs.
constexpr double kMinUnusedShare = 0.05;
constexpr double kMinLastingShare = 0.1;
constexpr uint64_t kMinLastingKeys = 1000;

Remark burst_remark(const Expiries::Burst& burst, std::optional<std::string> pattern, Nanos now) {
  const std::string text = fmt::format(
      "{} keys{} expire in the same minute, from {}Z (in {}). Their readers will all miss at once; add a "
      "random "
      "part to their TTLs.",
      number_text(burst.keys), pattern ? " of " + *pattern : "",
      time_text(static_cast<double>(burst.from_seconds)).substr(0, 19),
      span_text(static_cast<double>(burst.from_seconds) - to_seconds(now)));
  return {"expiry_burst", std::move(pattern), text};
}

void add_burst_remarks(ScanReport& report) {
  const Nanos now = report.result.ended_at;
  const std::optional<Expiries::Burst> overall = report.result.keyspace.expiries().burst(now);
  uint64_t explained = 0;
  for (const ShownPattern& pattern : report.patterns) {
    if (!pattern.burst) continue;
    report.remarks.push_back(burst_remark(*pattern.burst, pattern.name, now));
    if (overall && std::abs(pattern.burst->from_seconds - overall->from_seconds) < 60)
      explained += pattern.burst->keys;
  }
  if (overall && 2 * explained < overall->keys)
    report.remarks.push_back(burst_remark(*overall, std::nullopt, now));
}

std::string usage_text(const PatternTraffic& traffic, double seconds) {
  const uint64_t writes = traffic.counts.value_or(KeyCounts()).writes;
  std::string text =
      fmt::format("In the agent's {} it was {}.", span_text(seconds),
                  writes == 0 ? "neither read nor written"
                              : fmt::format("written {} and never read", counted(writes, "time")));
  if (!traffic.unwatched.empty()) {
    text.pop_back();
    text +=
        fmt::format(" where the agent watches, but {} may serve reads.", fmt::join(traffic.unwatched, ", "));
  }
  return writes == 0 ? text : text + " Pops, counters and scripts count as writes, so rule those out first.";
}

void add_memory_remarks(ScanReport& report, const ShownPattern& pattern) {
  const double share = pattern.totals.share_of(report.result.keyspace.totals());
  const std::string lead = fmt::format("{} holds {} of the memory ({})", pattern.name, share_text(share),
                                       memory_text(pattern.totals));
  const Usage usage = pattern.traffic.seen_usage;
  if (report.traffic && share >= kMinUnusedShare && (usage == Usage::kOnlyWritten || usage == Usage::kIdle)) {
    report.remarks.push_back({usage_name(usage), pattern.name,
                              lead + ". " + usage_text(pattern.traffic, report.traffic->seconds)});
  }
  if (share >= kMinLastingShare && pattern.totals.keys_without_ttl >= kMinLastingKeys) {
    const KeyTotals& totals = pattern.totals;
    const std::string lack =
        totals.keys_without_ttl == totals.keys
            ? fmt::format("none of its {} keys has a TTL", number_text(totals.keys))
            : fmt::format("{} of its {} keys have no TTL", number_text(totals.keys_without_ttl),
                          number_text(totals.keys));
    report.remarks.push_back({"no_ttl", pattern.name, fmt::format("{}, and {}.", lead, lack)});
  }
}

}  // namespace

ScanReport::ScanReport(ScanResult scanned, std::optional<Traffic> joined, View shown_as, size_t rows)
    : result(std::move(scanned)), traffic(std::move(joined)), view(std::move(shown_as)), top(rows) {
  for (const Keyspace::Pattern* pattern : result.keyspace.patterns()) {
    const auto& [name, totals] = *pattern;
    patterns.push_back({name == kOverflowPattern ? name : view.names.show_pattern(name), totals,
                        totals.expiries.burst(result.ended_at),
                        traffic ? traffic->patterns[name] : PatternTraffic()});
  }
  add_burst_remarks(*this);
  for (const ShownPattern& pattern : patterns) add_memory_remarks(*this, pattern);
}

std::vector<ShownPattern> ScanReport::leading_patterns() const {
  std::vector<ShownPattern> leading;
  ShownPattern others{std::string(kOverflowPattern)};
  for (const ShownPattern& pattern : patterns)
    leading.size() < top&& pattern.name != others.name ? leading.push_back(pattern)
                                                       : others.totals.merge(pattern.totals);
  if (others.totals.keys > 0) leading.push_back(std::move(others));
  return leading;
}

std::optional<int> ScanReport::number_of(const HeavySlot& slot) const {
  return view.names.hides(slot.largest_name) ? std::nullopt : std::optional<int>(slot.slot);
}

}  // namespace keyheat
