// The reporter thread. It calls the store even with nothing to report, since hot keys expire only in a call.
#include "fleet/store/member.h"

#include <fmt/format.h>

#include "core/key_name.h"
#include "core/sleep.h"
#include "fleet/store/member_thread.h"

namespace keyheat {
namespace {

constexpr Nanos kMinReportInterval = 10 * kMillisecond;
constexpr Nanos kHotShardPeriod = kSecond;
constexpr Nanos kIdleShardPeriod = 5 * kSecond;

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace

Member::Member(const FleetAddress& address, Options options, HotSetListener& listener, ReportBuffer& buffer,
               RulesSync& rules)
    : options_(std::move(options)),
      buffer_(buffer),
      rules_(rules),
      id_(random_id()),
      store_(address),
      subscriber_(address, listener, options_.min_refresh_period),
      thread_(member_thread([this](const std::stop_token& stop) { run(stop); })) {}

std::string Member::error() const {
  const std::string own = error_.get();
  return own.empty() ? subscriber_.error() : own;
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
      error_.set(error.what());
      has_more = false;
    }
    const bool is_failing = shards_.empty() || !shards_[kHomeShard].error.empty();
    if (is_failing && stop.stop_requested()) return;
    if (has_more) continue;
    sleep_for(stop, is_failing ? options_.heartbeat_period : now + kMinReportInterval - monotonic_now());
    buffer_.wait_for_invalidation(stop, counts_at - monotonic_now());
  }
}

bool Member::report(bool takes_counts) {
  if (takes_counts) options_.before_report();
  shards_.resize(store_.shards());
  const Nanos now = monotonic_now();
  buffer_.dropped += backlog_.add(takes_counts ? buffer_.take_counts(options_.quota) : ReportBuffer::Counts(),
                                  shards_.size(), now);
  if (takes_counts) buffer_.dropped += backlog_.add(options_.take_own_counts(), shards_.size(), now, true);
  const ReportBuffer::Invalidations invalidations = buffer_.take_invalidations();
  std::vector<StoreClient::Call> calls = due_calls(now, invalidations);
  store_.run(calls);
  bool has_more = false;
  for (const StoreClient::Call& call : calls) {
    if (call.shard == kHomeShard && call.error.empty()) invalidations_ += invalidations.written.size();
    if (call.shard == kHomeShard && !call.error.empty()) buffer_.requeue(invalidations);
    shards_[call.shard].error = call.error;
    try {
      if (call.error.empty()) take_reply(call, now);
    } catch (const std::exception& error) {
      shards_[call.shard].error = error.what();
    }
    const Shard& shard = shards_[call.shard];
    failures_ += shard.error.empty() ? 0 : 1;
    has_more =
        has_more || (shard.error.empty() && shard.is_reconciled && backlog_.next(call.shard) != nullptr);
  }
  const auto failing = std::ranges::find_if(shards_, [](const Shard& shard) { return !shard.error.empty(); });
  error_.set(failing == shards_.end() ? "" : failing->error);
  return has_more;
}

std::vector<StoreClient::Call> Member::due_calls(Nanos now,
                                                 const ReportBuffer::Invalidations& invalidations) {
  const std::string_view side = options_.side();
  std::vector<StoreClient::Call> calls;
  for (size_t index = 0; index < shards_.size(); ++index) {
    Shard& shard = shards_[index];
    const Backlog::Entry* batch = backlog_.next(index);
    const bool is_home = index == kHomeShard;
    const Nanos period = is_home || !shard.error.empty() ? options_.heartbeat_period
                         : subscriber_.holds_keys(index) ? kHotShardPeriod
                                                         : kIdleShardPeriod;
    if (batch == nullptr && now - shard.called_at < period && (!is_home || invalidations.empty())) continue;
    shard.called_at = now;
    StoreJson& request = calls.emplace_back(StoreClient::Call{index}).request;
    if (batch != nullptr && shard.is_reconciled) request = batch->fields;
    request.update({{"op", "report"}, {"sender", id_}, {"sent", monotonic_now() / kMillisecond}});
    if (!side.empty()) request["side"] = side;
    if (request.contains("batch") && rules_.rules().version.number < 0) request["built_in"] = true;
    if (!is_home) continue;
    for (const std::string& key : invalidations.written) request["invalidate"].push_back(escape(key));
    if (invalidations.flush) request["flush"] = true;
    // An agent that does not know the hot set cannot invalidate it.
    if (invalidations.lost || (!side.empty() && !subscriber_.is_in_sync())) request["lost"] = true;
  }
  return calls;
}

void Member::take_reply(const StoreClient::Call& call, Nanos asked_at) {
  const ShardStatus status = read_status(call.reply);
  Shard& shard = shards_[call.shard];
  subscriber_.take_status(call.shard, status, asked_at);
  const std::string side = call.request.value("side", "");
  if (status.full) {
    shard.error = "the store is out of memory, so nothing is counted; raise its maxmemory";
  } else if (!side.empty() && side != status.side) {
    shard.error = fmt::format(
        "the fleet is counted on the {} side, so this agent's counts are left out; use one --side for each "
        "--fleet-name",
        escape(status.side));
  }
  const bool awaits_rules = status.rules.number < 0 && rules_.rules().version.number >= 0 && !status.full;
  const size_t confirmed = call.request.contains("batch") && !awaits_rules ? backlog_.pop(call.shard) : 0;
  if (shard.error.empty()) {
    reports_ += confirmed;
  } else {
    buffer_.dropped += confirmed;
  }
  buffer_.dropped += status.dropped;
  if (status.full) return;
  if (call.shard == kHomeShard) is_watched_ = status.watched;

  bool changed = rules_.reconcile(store_, call.shard, status.rules);
  if (call.shard == kHomeShard) changed = rules_.publish_file(store_) || changed;
  shard.is_reconciled = true;
  has_reported_ = true;
  if (!changed) return;
  options_.on_rules(rules_.rules());
  for (size_t index = 0; index < shards_.size(); ++index) {
    if (index != call.shard) shards_[index] = {.error = shards_[index].error};
  }
}

}  // namespace keyheat
