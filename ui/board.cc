// Counts become rates, each with a mark if it is an estimate or a lower bound.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "core/quantity.h"
#include "exporter/text.h"
#include "ui/board_parts.h"

namespace keyheat::ui {
namespace {

constexpr size_t kNowSeconds = 2;

using KeyIndex = std::map<std::pair<std::string, std::string>, const Json*>;

KeyIndex index_of(const Json& entries) {
  KeyIndex index;
  for (const Json& entry : entries) index[{entry.value("server", ""), entry.value("key", "")}] = &entry;
  return index;
}

double number(const Json& entry, const char* name) { return entry.value(name, 0.0); }
double bytes_of(const Json& entry) { return number(entry, "bytes_in") + number(entry, "bytes_out"); }

// Short in JSON, and exact enough to show.
Json rounded(double value) {
  return value >= 100 || value == 0 ? Json(std::llround(value)) : Json(std::ceil(value * 100) / 100);
}

// How counts become rates.
struct Scale {
  // For an entry that may have been seen only in slices of TLS.
  Scale of(const Json& entry, const char* seen, const char* estimated) const {
    Scale scale = *this;
    if (number(entry, seen) > 0) scale.slices = std::max(number(entry, estimated) / number(entry, seen), 1.0);
    return scale;
  }
  Json rate(double count) const { return rounded(count * slices / sample / seconds); }
  // The timeline has made up for slices itself.
  Json series(const Json& counts) const {
    if (sample == 1 && step == 1) return counts;
    Json rates = Json::array();
    for (const Json& count : counts) rates.push_back(rounded(count.get<double>() / sample / step));
    return rates;
  }

  double seconds;
  double step;
  double sample;
  std::string_view mark;
  double slices = 1;
};

class BoardMaker {
 public:
  BoardMaker(const Json& annotated, bool is_live)
      : annotated_(annotated),
        report_(annotated.at("report")),
        capture_(report_.at("capture")),
        timeline_(annotated.at("timeline")),
        is_live_(is_live),
        cards_(cards_of(report_.at("findings"), capture_.at("to"), is_live)),
        found_(index_of(cards_)),
        followed_(index_of(timeline_.at("keys"))) {}

  Json make() && {
    for (const Json& server : report_.at("servers")) add_server(server);
    std::stable_sort(keys_.begin(), keys_.end(),
                     [](const Json& a, const Json& b) { return a.at("rate") > b.at("rate"); });
    return record({{"live", is_live_},
                   {"from", capture_.at("from")},
                   {"to", capture_.at("to")},
                   {"source", capture_.at("source")},
                   {"key_names", capture_.at("key_names")},
                   {"caveats", caveats()},
                   {"warnings", report_.at("warnings")},
                   {"empty", reasons_to_be_empty()},
                   {"health", health()},
                   {"timeline", record({{"from", timeline_.at("from")},
                                        {"step", timeline_.at("step")},
                                        {"dropped", timeline_.at("dropped")}})},
                   {"findings", std::move(cards_)},
                   {"findings_omitted", report_.at("findings_omitted")},
                   {"ended", cards_of(report_.at("ended_findings"), capture_.at("to"), is_live_)},
                   {"servers", std::move(servers_)},
                   {"keys", std::move(keys_)},
                   {"patterns", std::move(patterns_)},
                   {"clients", std::move(clients_)}});
  }

 private:
  Scale scale_of(const Json& server) const {
    const double sample = capture_.at("sample");
    Scale scale{std::max(number(capture_, "to") - number(capture_, "from"), 1.0), timeline_.at("step"),
                sample, annotated_.at("has_loss") == true ? "≥" : ""};
    if (sample < 1 || server.value("estimated", false)) scale.mark = "~";
    return scale.of(server, "commands", "estimated_commands");
  }

  // Live, the latest rate. Of a file, the highest.
  Json headline(const Json& rates) const {
    if (rates.empty()) return 0;
    if (!is_live_) return *std::max_element(rates.begin(), rates.end());
    const size_t count = std::min(kNowSeconds, rates.size());
    double sum = 0;
    for (size_t back = 1; back <= count; ++back) sum += rates[rates.size() - back].get<double>();
    return rounded(sum / static_cast<double>(count));
  }

  void add_server(const Json& server) {
    const std::string label = server.at("server");
    const Scale scale = scale_of(server);
    const double commands = server.at("commands");
    double waited = 0;
    double timed = 0;
    for (const auto& mean : server.at("mean_latency_seconds").items()) {
      const double calls = server.at("by_command").value(mean.key(), 0.0);
      waited += calls * mean.value().get<double>();
      timed += calls;
    }
    double errors = 0;
    for (const Json& count : server.at("errors")) errors += count.get<double>();
    Json history = scale.series(timeline_.at("commands").value(label, Json::array()));
    servers_.push_back(record({{"server", label},
                               {"place", place_of(server)},
                               {"mark", scale.mark},
                               {"now", headline(history)},
                               {"rate", scale.rate(commands)},
                               {"errors", scale.rate(errors)},
                               {"latency", timed > 0 ? Json(waited / timed) : Json()},
                               {"history", std::move(history)}}));
    for (const Json& key : server.at("keys"))
      add_key(label, key, scale.of(key, "accesses", "estimated_accesses"));
    for (const Json& pattern : server.at("patterns")) {
      const Scale own = scale.of(pattern, "accesses", "estimated_accesses");
      patterns_.push_back(record({{"server", label},
                                  {"pattern", pattern.at("pattern")},
                                  {"mark", scale.mark},
                                  {"rate", own.rate(number(pattern, "accesses"))},
                                  {"bytes", own.rate(bytes_of(pattern))},
                                  {"misses", own.rate(number(pattern, "misses"))},
                                  {"hit_ratio", pattern.value("hit_ratio", Json())}}));
    }
    for (const Json& client : server.at("clients")) {
      ClientLabel name = label_of(client);
      clients_.push_back(record({{"server", label},
                                 {"name", std::move(name.name)},
                                 {"about", std::move(name.about)},
                                 {"mark", scale.mark},
                                 {"rate", scale.rate(number(client, "commands"))},
                                 {"bytes", scale.rate(bytes_of(client))},
                                 {"share", client.at("share")}}));
    }
  }

  void add_key(const std::string& server, const Json& key, const Scale& scale) {
    const std::pair id(server, key.value("key", ""));
    const auto followed = followed_.find(id);
    const auto found = found_.find(id);
    Json history;
    const Json* sized = found != found_.end() ? found->second : &key;
    if (followed != followed_.end()) {
      const Json& counts = *followed->second;
      history = record({{"accesses", scale.series(counts.at("accesses"))},
                        {"bytes", scale.series(counts.at("bytes"))},
                        {"misses", scale.series(counts.at("misses"))}});
      if (number(*sized, "size") + number(*sized, "elements") == 0) sized = &counts;
    }
    const bool may_be_low = scale.mark.empty() && number(key, "error") > 0;
    has_low_keys_ |= may_be_low;
    keys_.push_back(record({{"server", server},
                            {"key", id.second},
                            {"mark", may_be_low ? "≥" : scale.mark},
                            {"now", history.is_null() ? Json() : headline(history.at("accesses"))},
                            {"rate", scale.rate(number(key, "accesses"))},
                            {"writes", scale.rate(number(key, "writes"))},
                            {"bytes", scale.rate(bytes_of(key))},
                            {"misses", scale.rate(number(key, "misses"))},
                            {"size", sized->value("size", Json(0))},
                            {"elements", sized->value("elements", Json(0))},
                            {"history", std::move(history)}}));
  }

  // What the marks mean.
  Json caveats() const {
    Json all = Json::array();
    const double sample = capture_.at("sample");
    const Json& servers = report_.at("servers");
    if (sample < 1) all.push_back(fmt::format("~ estimated: sampling {} of the time", percent_text(sample)));
    const auto is_sliced = [](const Json& server) { return server.value("estimated", false); };
    if (sample == 1 && std::any_of(servers.begin(), servers.end(), is_sliced))
      all.push_back("~ estimated: TLS is read in slices");
    if (annotated_.at("has_loss") == true) all.push_back("≥ counts may be low: traffic was lost");
    if (has_low_keys_) all.push_back("≥ some keys may be low: too many to count exactly");
    return all;
  }

  Json reasons_to_be_empty() const {
    const auto is_busy = [](const Json& server) { return server.at("rate") > 0; };
    const bool has_traffic = std::any_of(servers_.begin(), servers_.end(), is_busy);
    const std::string span = is_live_ ? "in the last minute" : "in this capture";
    std::string silence = fmt::format("No command was seen {}.", span);
    if (servers_.empty()) silence = "No readable Redis traffic was seen.";
    return record({{"findings", has_traffic ? "No key is past a hot or big threshold." : silence},
                   {"keys", has_traffic ? fmt::format("No command named a key {}.", span) : silence},
                   {"traffic", silence},
                   {"ended", is_live_ ? "No finding has ended since capture began."
                                      : "No big key was deleted or shrank in this capture."}});
  }

  Json health() const {
    Json rows = Json::array();
    const auto add = [&](const std::string& name, const std::string& value) {
      rows.push_back(Json::array({absl::StrReplaceAll(name, {{"_", " "}}), value}));
    };
    const std::string scope = annotated_.at("scope");
    add("source", capture_.value("source", "") + (scope.empty() ? "" : ", " + scope));
    add("time watched", percent_text(capture_.at("sample")));
    if (is_live_) add("connections", count_text(number(capture_, "connections")));
    for (const char* name : {"packets", "dropped"}) add(name, count_text(number(capture_, name)));
    for (const auto& reason : capture_.at("dropped_by_reason").items()) {
      if (reason.value() > 0) add("dropped: " + reason.key(), count_text(reason.value()));
    }
    for (const StatName& stat : kDecodeStats) {
      const std::string name(stat.name);
      add(name, (name.ends_with("bytes") ? size_text : count_text)(number(capture_, name.c_str())));
    }
    for (const Json& entry : capture_.at("unreadable"))
      add("unreadable", fmt::format("{} ({})", entry.value("server", ""), entry.value("reason", "")));
    return rows;
  }

  const Json& annotated_;
  const Json& report_;
  const Json& capture_;
  const Json& timeline_;
  bool is_live_;
  bool has_low_keys_ = false;
  Json cards_;
  KeyIndex found_;
  KeyIndex followed_;
  Json servers_ = Json::array();
  Json keys_ = Json::array();
  Json patterns_ = Json::array();
  Json clients_ = Json::array();
};

}  // namespace

Json board_of(const Json& annotated, bool is_live) { return BoardMaker(annotated, is_live).make(); }

}  // namespace keyheat::ui
