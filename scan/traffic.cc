// The agent and the scan learn their patterns from different keys, so a row of the agent's may be narrower or
// wider than a scanned pattern. A narrower one is added in. One that only may hold its keys is not, but it
// rules out saying that nobody reads them.
#include "scan/traffic.h"

#include <fmt/format.h>

#include <regex>

#include "core/key_name.h"
#include "scan/server_match.h"

namespace keyheat {
namespace {

constexpr std::string_view kAnyKey = "**";
constexpr size_t kMaxListedServers = 8;

using Copy = std::pair<size_t, size_t>;  // Indexes of a scanned server, and of one of its copies.

// A shown pattern with `*` for each part that is masked, or none if it hides nothing.
std::optional<std::string> without_masks(const std::string& shown) {
  static const std::regex kHashed("[0-9a-f]{16}");
  static const std::regex kMasked(R"([^:/|{}#=, ]*~[0-9a-f]{10,16})");
  if (shown.size() > 4 * kStoredNameBytes || std::regex_match(shown, kHashed)) return std::string(kAnyKey);
  const std::string open = std::regex_replace(shown, kMasked, "*");
  return open == shown ? std::nullopt : std::optional(unescape(open));
}

// Whether two learnt patterns, in which `*` stays within a field, could have a key in common.
bool fields_overlap(std::string_view a, std::string_view b) {
  while (true) {
    const std::string_view field_a = a.substr(0, field_length(a));
    const std::string_view field_b = b.substr(0, field_length(b));
    if (!matches_glob(field_a, field_b) && !matches_glob(field_b, field_a)) return false;
    a.remove_prefix(field_a.size());
    b.remove_prefix(field_b.size());
    if (a.empty() || b.empty() || a.front() != b.front()) return a == b;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
}

class Join {
 public:
  Join(const TrafficSources& sources, ScanResult& result) : sources_(sources), result_(result) {
    for (const Keyspace::Pattern* pattern : result.keyspace.patterns()) {
      for (const NamePolicy& policy : sources.policies)
        by_shown_[policy.show_pattern(pattern->first)] = pattern->first;
      if (pattern->first != kOverflowPattern) own_[pattern->first];
    }
  }

  Traffic run() {
    for (const AgentHistory& history : sources_.histories) add_history(history);
    for (const Keyspace::Pattern* pattern : result_.keyspace.patterns())
      traffic_.patterns[pattern->first] = own_.contains(pattern->first) ? judge(*pattern) : PatternTraffic();
    note_unwatched_servers();
    if (has_unknown_masks_) {
      result_.caveats.note(
          "some of the agent's patterns are masked and match no scanned one; if traffic is missing, give "
          "--key-secret-file the agent's own");
    }
    return std::move(traffic_);
  }

 private:
  struct OwnRows {
    std::optional<KeyCounts> counts;
    std::set<Copy> copies;
  };
  // The agents' rows of one pattern.
  struct Seen {
    std::optional<std::string> owner;  // The scanned pattern that has them, if any.
    KeyCounts counts;
    KeyCounts elsewhere;  // At an address that may or may not be a scanned server's.
  };

  std::map<std::string, std::vector<Copy>> copies_by_label(const AgentHistory& history) const {
    std::set<std::string> selected;
    for (const AgentHistory::Row& row : history.rows) {
      if (sources_.servers.selects(row.server, {})) selected.insert(row.server);
    }
    std::map<std::string, std::vector<Copy>> found;
    for (size_t server = 0; server < result_.servers.size(); ++server) {
      const std::vector<Aliases>& copies = result_.servers[server].copies;
      for (size_t copy = 0; copy < copies.size(); ++copy) {
        for (const std::string& label :
             sources_.servers.empty() ? labels_of(copies[copy], history) : selected)
          found[label].emplace_back(server, copy);
      }
    }
    return found;
  }

  void add_history(const AgentHistory& history) {
    const std::map<std::string, std::vector<Copy>> copies = copies_by_label(history);
    for (const AgentHistory::Row& row : history.rows) all_labels_.insert(row.server);
    if (copies.empty()) return;
    traffic_.seconds =
        traffic_.servers.empty() ? history.seconds : std::min(traffic_.seconds, history.seconds);
    for (const auto& [label, matches] : copies) {
      traffic_.servers.insert(label);
      for (const Copy& copy : matches)
        is_complete_.try_emplace(copy, true).first->second &= history.is_complete;
    }
    for (const AgentHistory::Row& row : history.rows) {
      if (const auto found = copies.find(row.server); found != copies.end()) {
        add_row(row, found->second);
      } else if (sources_.servers.empty() && may_be_scanned(row.server)) {
        seen_as(row.pattern).elsewhere += row.counts;
      }
    }
  }

  bool may_be_scanned(const std::string& label) const {
    return std::ranges::any_of(result_.servers, [&](const ScannedServer& server) {
      return has_same_port(server.copies.front(), label);
    });
  }

  Seen& seen_as(const std::string& shown) {
    const auto known = by_shown_.find(shown);
    const std::optional<std::string> open = known == by_shown_.end() ? without_masks(shown) : std::nullopt;
    if (open) {
      has_unknown_masks_ = true;
      return seen_[{*open, true}];
    }
    const std::string pattern = known == by_shown_.end() ? unescape(shown) : known->second;
    if (pattern == kOverflowPattern) return seen_[{std::string(kAnyKey), true}];
    const std::string owner =
        own_.contains(pattern) ? pattern : result_.keyspace.learner().pattern_of(pattern);
    std::string shape;
    shape_of(pattern, shape);
    Seen& seen = seen_[{owner == pattern ? pattern : shape, false}];
    if (own_.contains(owner)) seen.owner = owner;
    return seen;
  }

  void add_row(const AgentHistory::Row& row, const std::vector<Copy>& copies) {
    Seen& seen = seen_as(row.pattern);
    seen.counts += row.counts;
    if (!seen.owner) return;
    OwnRows& own = own_[*seen.owner];
    own.counts = own.counts.value_or(KeyCounts()) += row.counts;
    own.copies.insert(copies.begin(), copies.end());
  }

  // The traffic that is not counted for `pattern`, but may have been to its keys.
  KeyCounts doubtful_traffic(const std::string& pattern, bool has_own_rows) const {
    KeyCounts doubtful;
    for (const auto& [name, seen] : seen_) {
      const auto& [text, is_masked] = name;
      // A glob of the agent's rules file looks like any pattern, but its `*` spans fields, as a mask may.
      const bool may_span = is_masked || (!has_own_rows && text != "*");
      if (seen.owner != pattern && !fields_overlap(text, pattern) &&
          !(may_span && matches_glob(text, pattern)))
        continue;
      doubtful += seen.elsewhere;
      if (seen.owner != pattern) doubtful += seen.counts;
    }
    return doubtful;
  }

  PatternTraffic judge(const Keyspace::Pattern& pattern) const {
    const auto is_read = [](const KeyCounts& counts) {
      return counts.reads() + counts.hits + counts.misses > 0;
    };
    const OwnRows& own = own_.at(pattern.first);
    PatternTraffic traffic{own.counts};
    if (own.counts && is_read(*own.counts)) return {own.counts, Usage::kRead};
    for (const PatternTotals::OnServer& part : pattern.second.by_server) {
      const std::vector<Aliases>& copies = result_.servers[part.server].copies;
      size_t watched = 0;
      for (size_t copy = 0; copy < copies.size(); ++copy) {
        const auto history = is_complete_.find({part.server, copy});
        if (history == is_complete_.end()) {
          traffic.unwatched.insert(copies[copy].front());
          continue;
        }
        if (!history->second && !own.copies.contains(history->first)) return {own.counts};
        ++watched;
      }
      if (watched == 0) return {own.counts};
    }
    const KeyCounts doubtful = doubtful_traffic(pattern.first, own.counts.has_value());
    if (is_read(doubtful) || (!own.counts && doubtful.accesses > 0)) return {own.counts};
    traffic.counts = own.counts.value_or(KeyCounts());
    traffic.seen_usage = traffic.counts->writes > 0 ? Usage::kOnlyWritten : Usage::kIdle;
    return traffic;
  }

  void note_unwatched_servers() {
    std::vector<std::string> unwatched;
    for (size_t server = 0; server < result_.servers.size(); ++server) {
      const auto first = is_complete_.lower_bound({server, 0});
      if (first == is_complete_.end() || first->first.first != server)
        unwatched.push_back(result_.servers[server].label);
    }
    if (unwatched.empty()) return;
    std::vector<std::string> others;
    for (const std::string& label : all_labels_) {
      if (!traffic_.servers.contains(label) && others.size() < kMaxListedServers)
        others.push_back(escape(label));
    }
    result_.caveats.note(fmt::format(
        "no agent has traffic of {}, so the use of its keys is unknown; {}", fmt::join(unwatched, ", "),
        others.empty()
            ? "name its host's agent in --agent"
            : fmt::format("if it is among {}, name that in --agent-servers", fmt::join(others, ", "))));
  }

  const TrafficSources& sources_;
  ScanResult& result_;
  Traffic traffic_;
  std::map<std::string, std::string> by_shown_;
  std::map<std::string, OwnRows> own_;
  std::map<std::pair<std::string, bool>, Seen> seen_;  // By pattern, and whether part of that is hidden.
  std::map<Copy, bool> is_complete_;                   // Of each copy that some agent watches.
  std::set<std::string> all_labels_;
  bool has_unknown_masks_ = false;
};

}  // namespace

Traffic join_traffic(const TrafficSources& sources, ScanResult& result) {
  return Join(sources, result).run();
}

}  // namespace keyheat
