// The reporter's thread. Its calls also drive the store, which cools keys only when it is called.
#include "fleet/store/member.h"

#include <fmt/format.h>

#include "core/key_name.h"
#include "core/sleep.h"
#include "fleet/store/member_thread.h"

namespace keyheat {
namespace {

constexpr Nanos kAlarmSpacing = 10 * kMillisecond;
constexpr Nanos kHotPartPeriod = kSecond;
constexpr Nanos kIdlePartPeriod = 5 * kSecond;

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace

Member::Member(const FleetAddress& address, Options options, HotSetWatcher& watcher, Outbox& outbox,
               RulesCopy& rules)
    : options_(std::move(options)),
      outbox_(outbox),
      rules_(rules),
      id_(random_id()),
      store_(address),
      subscriber_(address, watcher, options_.least_refresh),
      thread_(member_thread([this](const std::stop_token& stop) { run(stop); })) {}

std::string Member::trouble() const {
  const std::string own = trouble_.get();
  return own.empty() ? subscriber_.trouble() : own;
}

void Member::run(const std::stop_token& stop) {
  Nanos counts_at = 0;
  bool has_more = false;
  // One more round follows a stop, for the last invalidations.
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    const Nanos now = monotonic_now();
    // A slow store gets fewer, larger batches.
    const bool takes_counts = !has_more && (now >= counts_at || is_last);
    if (takes_counts) counts_at = now + options_.report_period;
    try {
      has_more = report(takes_counts);
    } catch (const std::exception& error) {
      ++failures_;
      trouble_.set(error.what());
      has_more = false;
    }
    const bool is_failing = parts_.empty() || !parts_[kHomePart].trouble.empty();
    if (is_failing && stop.stop_requested()) return;
    if (has_more) continue;
    sleep_for(stop, is_failing ? options_.beat_period : now + kAlarmSpacing - monotonic_now());
    outbox_.wait_for_alarm(stop, counts_at - monotonic_now());
  }
}

bool Member::report(bool takes_counts) {
  if (takes_counts) options_.before_report();
  parts_.resize(store_.parts());
  const Nanos now = monotonic_now();
  outbox_.dropped +=
      backlog_.add(takes_counts ? outbox_.take_counts(options_.quota) : Outbox::Counts(), parts_.size(), now);
  const Outbox::Alarms alarms = outbox_.take_alarms();
  std::vector<StoreLink::Call> calls = due_calls(now, alarms);
  store_.run(calls);
  bool has_more = false;
  for (const StoreLink::Call& call : calls) {
    if (call.part == kHomePart && call.error.empty()) invalidations_ += alarms.written.size();
    if (call.part == kHomePart && !call.error.empty()) outbox_.put_back(alarms);
    parts_[call.part].trouble = call.error;
    try {
      if (call.error.empty()) take_reply(call, now);
    } catch (const std::exception& error) {
      parts_[call.part].trouble = error.what();
    }
    const Part& part = parts_[call.part];
    failures_ += part.trouble.empty() ? 0 : 1;
    has_more =
        has_more || (part.trouble.empty() && part.is_reconciled && backlog_.next(call.part) != nullptr);
  }
  const auto troubled = std::ranges::find_if(parts_, [](const Part& part) { return !part.trouble.empty(); });
  trouble_.set(troubled == parts_.end() ? "" : troubled->trouble);
  return has_more;
}

std::vector<StoreLink::Call> Member::due_calls(Nanos now, const Outbox::Alarms& alarms) {
  const std::string_view side = options_.side();
  std::vector<StoreLink::Call> calls;
  for (size_t index = 0; index < parts_.size(); ++index) {
    Part& part = parts_[index];
    const Backlog::Entry* batch = backlog_.next(index);
    const bool is_home = index == kHomePart;
    const Nanos period = is_home || !part.trouble.empty() ? options_.beat_period
                         : subscriber_.holds_keys(index)  ? kHotPartPeriod
                                                          : kIdlePartPeriod;
    if (batch == nullptr && now - part.called_at < period && (!is_home || alarms.empty())) continue;
    part.called_at = now;
    StoreJson& request = calls.emplace_back(StoreLink::Call{index}).request;
    if (batch != nullptr && part.is_reconciled) request = batch->fields;
    request.update({{"op", "report"}, {"sender", id_}, {"sent", monotonic_now() / kMillisecond}});
    if (!side.empty()) request["side"] = side;
    if (!is_home) continue;
    for (const std::string& key : alarms.written) request["invalidate"].push_back(escape(key));
    if (alarms.flush) request["flush"] = true;
    // An agent that does not know the hot set cannot invalidate it.
    if (alarms.lost || (!side.empty() && !subscriber_.is_in_step())) request["lost"] = true;
  }
  return calls;
}

void Member::take_reply(const StoreLink::Call& call, Nanos asked_at) {
  const PartStatus status = read_status(call.reply);
  Part& part = parts_[call.part];
  subscriber_.take_status(call.part, status, asked_at);
  const std::string side = call.request.value("side", "");
  if (status.full) {
    part.trouble = "the store is out of memory, so nothing is counted; raise its maxmemory";
  } else if (!side.empty() && side != status.side) {
    part.trouble = fmt::format(
        "the fleet is counted on the {} side, so this agent's counts are left out; use one --side for each "
        "--fleet-name",
        escape(status.side));
  }
  const bool awaits_rules = status.rules.number < 0 && rules_.rules().version.number >= 0 && !status.full;
  const size_t settled = call.request.contains("batch") && !awaits_rules ? backlog_.pop(call.part) : 0;
  if (part.trouble.empty()) {
    reports_ += settled;
  } else {
    outbox_.dropped += settled;
  }
  outbox_.dropped += status.dropped;
  if (status.full) return;

  bool changed = rules_.reconcile(store_, call.part, status.rules);
  if (call.part == kHomePart) changed = rules_.publish_offer(store_) || changed;
  part.is_reconciled = true;
  has_reported_ = true;
  if (!changed) return;
  options_.on_rules(rules_.rules());
  for (size_t index = 0; index < parts_.size(); ++index) {
    if (index != call.part) parts_[index] = {.trouble = parts_[index].trouble};
  }
}

}  // namespace keyheat
