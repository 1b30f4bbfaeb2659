// The pods behind clients, and how findings are grouped.
#include "exporter/view.h"

#include <absl/strings/ascii.h>

#include "core/key_name.h"

namespace keyheat {

Pod View::pod_of(const Finding& finding, const Finding::ClientShare& client) const {
  if (pods == nullptr || client.info.via_proxy) return {};
  return client.address.is_loopback() ? finding.server_pod : pods->client(client.address, client.seen_at);
}

Pod View::known_pod_of(const ServerSummary& server, const Client& client) const {
  if (pods == nullptr || client.info.via_proxy) return {};
  return client.address.is_loopback() ? server.pod : pods->client_if_known(client.address);
}

std::optional<int> View::slot_of(const Finding& finding) const {
  if (finding.subject == Subject::kSlot && names.show_tag(finding.name) == escape(hash_tag(finding.name)))
    return cluster_slot(finding.name);
  return !finding.has_key() || names.hides(finding.name) ? std::nullopt
                                                         : std::optional<int>(cluster_slot(finding.name));
}

std::vector<TimeRow> time_rows(const ServerSummary& server, const View& view, size_t top) {
  using Row = TimeSummary::Row;
  std::vector<TimeRow> rows;
  const auto add = [&](std::string_view kind, const TimeSummary::Rows& all, const auto& name_of) {
    for (const Row& row : std::span(all).first(std::min(top, all.size())))
      rows.push_back({kind, name_of(row), to_seconds(row.time)});
  };
  const TimeSummary& time = server.time;
  add("command", time.commands, [](const Row& row) { return absl::AsciiStrToUpper(row.name); });
  if (time.unattributed > 0) rows.push_back({"stalls", "(no command)", to_seconds(time.unattributed)});
  add("script", time.scripts, [&](const Row& row) { return view.names.show_script(row.name); });
  add("key", time.keys, [&](const Row& row) { return view.names.show(row.name); });
  TimeSummary::Rows patterns = time.patterns;
  std::erase_if(patterns, [](const Row& row) { return Patterns::Summary{row.name}.is_one_key(); });
  add("pattern", patterns, [&](const Row& row) { return view.names.show_pattern(row.name); });
  add("client", time.clients, [&](const Row& row) {
    return client_text(row.client.address, row.client.info, view.names,
                       view.known_pod_of(server, row.client));
  });
  return rows;
}

std::vector<std::vector<const Finding*>> group_findings(const std::vector<Finding>& findings) {
  std::vector<std::vector<const Finding*>> groups;
  std::multimap<uint64_t, size_t> by_subject;
  for (const Finding& finding : findings) {
    const auto belongs = [&](const auto& entry) {
      const std::vector<const Finding*>& group = groups[entry.second];
      const Finding& first = *group.front();
      const bool overlaps =
          first.first_seen <= finding.last_seen + kSecond && finding.first_seen <= first.last_seen + kSecond;
      return first.info().kind() == finding.info().kind() &&
             (overlaps || (first.ended_by.empty() && finding.ended_by.empty())) &&
             std::ranges::count(group, finding.reason, &Finding::reason) == 0;
    };
    const auto [begin, end] = by_subject.equal_range(finding.id);
    auto found = std::find_if(begin, end, belongs);
    if (found == end) {
      found = by_subject.emplace(finding.id, groups.size());
      groups.emplace_back();
    }
    groups[found->second].push_back(&finding);
  }
  return groups;
}

}  // namespace keyheat
