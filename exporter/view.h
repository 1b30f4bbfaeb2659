// How what is known becomes what is shown.
#pragma once

#include "core/name_policy.h"
#include "detect/report.h"
#include "kube/pod_names.h"

namespace keyheat {

struct View {
  // Packet time as seconds of the Unix clock, to the millisecond.
  double unix_seconds(Nanos time) const {
    const Nanos milliseconds = (time + (is_live ? unix_now() - monotonic_now() : 0)) / kMillisecond;
    return static_cast<double>(milliseconds) / 1000;
  }

  // A client on loopback is in its server's pod, unless a sidecar hides it.
  Pod pod_of(const Finding& finding, const Finding::ClientShare& client) const;
  // Asks nobody.
  Pod known_pod_of(const ServerSummary& server, const Client& client) const;

  // None where the name is hidden: the slot is an unkeyed hash, against which a guess could be checked.
  std::optional<int> slot_of(const Finding& finding) const;

  NamePolicy names;
  bool is_live = false;
  PodNames* pods = nullptr;
  std::optional<NamePolicy> masking;  // How others see the names that are shown here in full.
};

// Where a client is: its pod, or else its address.
std::string origin_text(const Address& address, const ClientInfo& info, const Pod& pod = {});
// A client's pod and address, with its name and library if it gave them.
std::string client_text(const Address& address, const ClientInfo& info, const NamePolicy& names,
                        const Pod& pod = {});
// Such as "shop/redis-0 (10.0.0.5:6379)".
std::string place_text(const Finding& finding);
// Such as "SORT feed:all", "EVALSHA 5f3c… jobs:due" or "the server itself".
std::string cause_text(const Cause& cause, const NamePolicy& names);
// What a finding is about: a key, what is slow, or else such as "channel news" or "READONLY from web".
std::string subject_text(const Finding& finding, const NamePolicy& names);
// The name that stays the same while a finding about load lasts, for labels.
std::string subject_label(const Finding& finding, const NamePolicy& names);
// The evidence for a key's role, such as a queue's rates and who is at its ends. It may be empty.
std::string usage_text(const Finding& finding, const View& view);
// The advice, after that evidence.
std::string advice_text(const Finding& finding, const View& view);
// Who waited for a slow finding, or whom a hot key waits for. It may be empty.
std::string waiting_text(const Finding& finding, const NamePolicy& names);
// Why a server's time is measured only in part. It may be empty.
std::string_view time_limit_text(TimeLimit limit);
// These three follow each other, as in "at least 4,100 elements", " (threshold 3,000)" and ", list, growing".
std::string peak_text(const Finding& finding, bool may_be_low = false);
std::string threshold_text(const Finding& finding);
std::string details_text(const Finding& finding);
// One row of a server's time, with its name as shown.
struct TimeRow {
  std::string_view kind;  // "command", "script", "key", "pattern", "client" or "stalls".
  std::string name;
  double seconds = 0;
};
// The longest `top` of each kind.
std::vector<TimeRow> time_rows(const ServerSummary& server, const View& view, size_t top);

// Such as "GET 90%, SET 10%".
std::string commands_text(const Finding& finding, size_t max_commands);
// ISO 8601, in UTC.
std::string time_text(double unix_seconds);

// What could not be seen, and what to do about it. The report's own warnings come first.
std::vector<Diagnostic> warnings_of(const Report& report, bool is_live);

// The findings of one subject and kind that overlap in time, in the order of each group's first.
std::vector<std::vector<const Finding*>> group_findings(const std::vector<Finding>& findings);

}  // namespace keyheat
