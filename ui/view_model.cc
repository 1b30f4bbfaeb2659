// Counts become rates, each with a mark if it is an estimate or a lower bound.
#include <absl/strings/str_replace.h>

#include <numeric>
#include <set>

#include "core/quantity.h"
#include "ui/incidents.h"

namespace keyheat::ui {
namespace {

constexpr size_t kNowSeconds = 2;
constexpr size_t kTimeRows = 5;  // Of each kind.

// Short in JSON, and exact enough to show.
double rounded(double value) { return value >= 100 ? std::round(value) : std::ceil(value * 100) / 100; }
double sum_of(std::span<const double> series) {
  return std::accumulate(series.begin(), series.end(), 0.0,
                         [](double sum, double each) { return sum + std::max(each, 0.0); });
}

class Builder {
 public:
  Builder(const Report& report, const View& view)
      : report_(report),
        view_(view),
        seconds_(std::max(to_seconds(report.to - report.from), 1.0)),
        has_loss_(sum_of(report.timeline.dropped) > 0 || report.health_in_span[Stat::kGapBytes] > 0) {}

  ViewModel build(size_t max_servers) && {
    model_ = {
        .live = view_.is_live,
        .from = view_.unix_seconds(report_.from),
        .to = view_.unix_seconds(report_.to),
        .source = report_.source,
        .key_names = std::string(view_.names.mode_name()),
        .timeline = {view_.unix_seconds(report_.timeline.from), to_seconds(report_.timeline.step),
                     report_.timeline.dropped},
        .findings = incidents_of(report_.findings.current, report_.to, has_loss_, view_),
        .findings_omitted = report_.findings.omitted,
        .ended = incidents_of({report_.ended.begin(), report_.ended.end()}, report_.to, has_loss_, view_)};
    for (const Diagnostic& warning : warnings_of(report_, view_.is_live))
      model_.warnings.push_back(warning.text());
    for (const Finding& finding : report_.findings.current) {
      if (finding.size) big_[finding.id] = &finding;
    }
    for (const Timeline::Snapshot::Key& key : report_.timeline.keys) followed_[key.summary.hash] = &key;
    for (const Report::ServerReport& server : report_.servers) {
      if (server.by_command.empty() || model_.servers.size() == max_servers) continue;
      add_server(server);
      add_time(server);
    }
    std::ranges::stable_sort(model_.keys, std::greater(), &ViewModel::Key::rate);
    raise_to_peaks(model_);
    add_caveats();
    add_empty_texts();
    add_health();
    return std::move(model_);
  }

 private:
  double rate(uint64_t count, double scale) const {
    return rounded(static_cast<double>(count) * scale / seconds_);
  }

  ViewModel::Rates rates(const Timeline::Series& series) const {
    ViewModel::Rates all;
    for (size_t column = 0; const double rate : series) {
      const bool is_lost = rate == 0 && report_.timeline.dropped[column] > 0;
      all.push_back(is_lost ? Timeline::kUnknown : rounded(rate));
      ++column;
    }
    return all;
  }

  // Live, the latest rate. Of a file, the highest.
  double headline(std::span<const double> all) const {
    if (all.empty()) return 0;
    const std::span<const double> latest = all.last(std::min(kNowSeconds, all.size()));
    return view_.is_live ? rounded(sum_of(latest) / static_cast<double>(latest.size()))
                         : std::max(std::ranges::max(all), 0.0);
  }

  void add_server(const Report::ServerReport& server) {
    const std::string_view loss_mark = has_loss_ ? "≥" : "";
    const std::string mark(server.scale() > 1 || report_.sample < 1 ? "~" : loss_mark);
    Latency latency;
    uint64_t errors = 0;
    for (const auto& command : server.by_command) latency += command.in_span.latency;
    for (const auto& error : server.errors) errors += error.in_span;
    const auto commands = report_.timeline.commands.find(server.label);
    const ViewModel::Rates history =
        commands == report_.timeline.commands.end() ? ViewModel::Rates() : rates(commands->second);
    model_.servers.push_back({server.label, pod_text(server.pod), mark, headline(history),
                              rate(server.commands, server.scale()), rate(errors, server.scale()),
                              latency.count > 0 ? std::optional(latency.mean_seconds()) : std::nullopt,
                              history});

    std::set<uint64_t> listed;
    const auto add_once = [&](const KeySummary& key) {
      if (listed.insert(key.hash).second) add_key(server.label, key, mark);
    };
    std::ranges::for_each(server.keys, add_once);
    std::ranges::for_each(server.found_keys, add_once);
    for (const Timeline::Snapshot::Key& key : report_.timeline.keys) {
      if (key.server == server.label) add_once(key.summary);
    }
    for (const auto& [pattern, counts] : server.patterns) {
      model_.patterns.push_back({server.label, view_.names.show_pattern(pattern), mark,
                                 rate(counts.accesses, counts.scale()), rate(counts.bytes(), counts.scale()),
                                 rate(counts.misses, counts.scale()), counts.hit_ratio()});
    }
    for (const auto& [client, counts] : server.clients) {
      const ViewModel::Client named =
          client_of(client.address, client.info, view_.known_pod_of(server, client), view_);
      model_.clients.push_back(
          {named.name, named.about,
           static_cast<double>(counts.commands) / std::max(static_cast<double>(server.commands), 1.0),
           server.label, mark, rate(counts.commands, server.scale()),
           rate(counts.bytes_in + counts.bytes_out, server.scale()), named.filter});
    }
  }

  void add_time(const Report::ServerReport& server) {
    for (const auto& [kind, name, seconds] :
         time_rows(server, view_, report_.servers.size() > 10 ? 1 : kTimeRows))
      model_.time.push_back({server.label, std::string(kind), name, seconds, seconds / seconds_});
    if (server.time_limit == TimeLimit::kNone) return;
    // One line for each reason, however many servers it applies to.
    if (limits_.insert(server.time_limit).second)
      model_.time_notes.push_back(fmt::format("{}: {}", server.label, time_limit_text(server.time_limit)));
  }

  void add_key(const std::string& server, const KeySummary& key, const std::string& mark) {
    const KeyCounts& counts = key.counts;
    const bool may_be_low = mark.empty() && key.error > 0;
    has_low_keys_ = has_low_keys_ || may_be_low;
    ViewModel::Key& row = model_.keys.emplace_back(
        ViewModel::Key{server, view_.names.show(key.name), may_be_low ? "≥" : mark, std::nullopt,
                       rate(counts.accesses, counts.scale()), rate(counts.writes, counts.scale()),
                       rate(counts.bytes(), counts.scale()), rate(counts.misses, counts.scale())});
    if (view_.masking) row.masked = view_.masking->show(key.name);
    if (const auto found = followed_.find(key.hash); found != followed_.end()) {
      const Timeline::Snapshot::Key& followed = *found->second;
      for (const MeasureInfo& measure : kMeasures) {
        if (sum_of(followed.series[measure]) > 0)
          row.history[std::string(measure.name)] = rates(followed.series[measure]);
      }
      row.now = headline(rates(followed.series[Measure::kAccesses]));
      row.size = followed.elements > 0 ? 0 : followed.bytes;
      row.elements = followed.elements;
    }
    if (const auto found = big_.find(key.hash); found != big_.end()) {
      const KeySize size = found->second->size.value_or(KeySize{});
      // What is known of a long collection's bytes may be just its last few elements.
      row.size = size.exact_bytes || found->second->reason != Reason::kElements ? size.bytes : 0;
      row.elements = size.elements;
    }
  }

  void add_caveats() {
    std::vector<std::string>& caveats = model_.caveats;
    if (report_.sample < 1) {
      caveats.push_back(fmt::format("~ estimated: sampling {} of the time", percent_text(report_.sample)));
    } else if (std::ranges::count(model_.servers, "~", &ViewModel::Server::mark) > 0) {
      caveats.emplace_back("~ estimated: TLS is sampled");
    }
    if (has_loss_) caveats.emplace_back("≥ counts may be low: traffic was lost");
    if (has_low_keys_) caveats.emplace_back("≥ some keys may be low: too many to count exactly");
  }

  void add_empty_texts() {
    const bool has_traffic =
        std::ranges::any_of(model_.servers, [](const auto& server) { return server.rate > 0; });
    const std::string span = view_.is_live ? "in the last minute" : "in this capture";
    const std::string silence = model_.servers.empty() ? "No readable Redis traffic was seen."
                                                       : fmt::format("No command was seen {}.", span);
    model_.empty = {has_traffic ? "No key or command is past a threshold." : silence,
                    has_traffic ? fmt::format("No command named a key {}.", span) : silence, silence,
                    view_.is_live ? "No finding has ended since capture began."
                                  : "No big key was deleted or shrank in this capture.",
                    has_traffic ? fmt::format("No slow call was measured {}.", span) : silence};
  }

  void add_health() {
    const auto add = [&](std::string_view name, const std::string& value) {
      model_.health.emplace_back(absl::StrReplaceAll(std::string(name), {{"_", " "}}), value);
    };
    const auto add_count = [&](std::string_view name, uint64_t count) {
      add(name, (name.ends_with("bytes") ? size_text : count_text)(static_cast<double>(count)));
    };
    add("source", report_.source + (report_.scope.empty() ? "" : ", " + report_.scope));
    add("time watched", percent_text(report_.sample));
    if (view_.is_live) add_count("connections", report_.connections);
    add_count("packets", report_.health[Stat::kPackets]);
    add_count("dropped", report_.health.dropped());
    for (const auto& [stat, name] : kDropReasons) {
      if (report_.health[stat] > 0) add_count(fmt::format("dropped: {}", name), report_.health[stat]);
    }
    for (const auto& [stat, name] : kDecodeStats) add_count(name, report_.health[stat]);
    for (const ServerSummary& server : report_.servers) {
      if (server.encrypted_bytes_in_span > 0) add("unreadable", server.label + " (tls)");
    }
  }

  const Report& report_;
  const View& view_;
  const double seconds_;
  const bool has_loss_;
  bool has_low_keys_ = false;
  std::set<TimeLimit> limits_;
  std::map<uint64_t, const Finding*> big_;  // Both by the key's hash.
  std::map<uint64_t, const Timeline::Snapshot::Key*> followed_;
  ViewModel model_;
};

}  // namespace

void raise_to_peaks(ViewModel& model) {
  std::map<std::pair<std::string_view, std::string_view>, ViewModel::Key*> keys;
  for (ViewModel::Key& key : model.keys) keys[{key.server, key.key}] = &key;
  const ViewModel::Timeline& timeline = model.timeline;
  for (const ViewModel::Incident& incident : model.findings) {
    const auto key = keys.find({incident.server, incident.key});
    // A peak from before the timeline is no part of it.
    if (key == keys.end() || incident.first_seen < timeline.from - 1) continue;
    for (const ViewModel::Chart& chart : incident.charts) {
      const auto history = key->second->history.find(chart.measure);
      if (history == key->second->history.end() || history->second.empty()) continue;
      ViewModel::Rates& rates = history->second;
      const auto at = [&](double time) {
        return rates.begin() +
               std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>((time - timeline.from) / timeline.step), 0,
                                     std::ssize(rates) - 1);
      };
      // Live, the second of the peak may not be over yet.
      if (model.live && incident.first_seen + 2 > model.to) continue;
      double& highest = *std::max_element(at(incident.first_seen),
                                          at(std::max(incident.last_seen, incident.first_seen)) + 1);
      highest = std::max(highest, chart.peak);
      if (!model.live && chart.measure == info_of(Measure::kAccesses).name)
        key->second->now = std::max(key->second->now.value_or(0), highest);
    }
  }
}

ViewModel view_model_of(const Report& report, const View& view, size_t max_servers) {
  return Builder(report, view).build(max_servers);
}

}  // namespace keyheat::ui
