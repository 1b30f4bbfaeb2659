// Adds slow calls up by command or script, over a sliding window.
#include "detect/slow_calls.h"

#include <cmath>

namespace keyheat {
namespace {

constexpr Nanos kMinCallCost = 500 * kMicrosecond;
constexpr Nanos kMinServerStall = 5 * kMillisecond;  // Shorter ones are the scheduler's everyday noise.
constexpr double kMinWaitingShare = 0.1;
constexpr size_t kMaxKeys = 8;

}  // namespace

SlowCalls::Sums& SlowCalls::Sums::operator+=(const Sums& other) {
  time += other.time;
  calls += other.calls;
  own_latency += other.own_latency;
  waiting += other.waiting;
  return *this;
}

void SlowCalls::Evidence::add(const CallNames* call, const Sums& added, Nanos time) {
  sums += added;
  if (call == nullptr) return;
  attribution.add(call->client, call->command, to_seconds(added.time), time);
  // Each key of a call can stand for all of it.
  for (const CallNames::Key& key : call->keys) add_key(key.name, added.time);
}

void SlowCalls::Evidence::add(const Evidence& other) {
  sums += other.sums;
  attribution.add(other.attribution);
  for (const auto& [name, time] : other.keys) add_key(name, time);
}

void SlowCalls::Evidence::add_key(const std::string& name, Nanos time) {
  const auto known = std::ranges::find(keys, name, &std::pair<std::string, Nanos>::first);
  if (known != keys.end()) return void(known->second += time);
  if (keys.size() == kMaxKeys)
    keys.erase(std::ranges::min_element(keys, {}, &std::pair<std::string, Nanos>::second));
  keys.emplace_back(name, time);
}

const std::string* SlowCalls::Evidence::leading_key() const {
  const auto heaviest = std::ranges::max_element(keys, {}, &std::pair<std::string, Nanos>::second);
  return heaviest != keys.end() && heaviest->second * 5 >= sums.time * 3 ? &heaviest->first : nullptr;
}

SlowCalls::Sums SlowCalls::Culprit::in_window() const {
  Sums sums;
  for (const Step& step : steps) sums += step.sums;
  return sums;
}

void SlowCalls::on_silence(uint16_t server, const Silence& silence, Nanos unexplained, bool is_partial) {
  Latency waiting = silence.waiting;
  for (const Suspect& suspect : silence.suspects) {
    if (suspect.cost < kMinCallCost) waiting += {std::max<Nanos>(silence.end - suspect.sent_at, 0), 1};
  }
  // Each cause gets its part of the others' wait. A call that waited for two is counted by both.
  const auto sums_of = [&](Nanos time, Nanos own_latency) {
    const double part = std::min(static_cast<double>(time) / static_cast<double>(silence.length()), 1.0);
    return Sums{time, 1, own_latency, {std::llround(static_cast<double>(waiting.sum) * part), waiting.count}};
  };
  const RuleSet& rules = *servers_[server].rules;
  for (const Suspect& suspect : silence.suspects) {
    if (suspect.cost < kMinCallCost) continue;
    const CallNames& call = *suspect.names;
    const auto is_ignored = [&](const CallNames::Key& key) { return rules.ignores(key.name); };
    if (call.client.is_scan() || (!call.keys.empty() && std::ranges::all_of(call.keys, is_ignored))) continue;
    if (Culprit* culprit = find_or_add(server, &call, silence.end))
      add(*culprit, &call, sums_of(suspect.cost, silence.end - suspect.sent_at), silence.end);
  }
  if (is_partial || unexplained < std::min<double>(kMinServerStall, rules.thresholds.stall_seconds * kSecond))
    return;
  if (Culprit* culprit = find_or_add(server, nullptr, silence.end))
    add(*culprit, nullptr, sums_of(unexplained, 0), silence.end);
}

// With no call, it is the server itself.
SlowCalls::Culprit* SlowCalls::find_or_add(uint16_t server, const CallNames* call, Nanos now) {
  const ServerState& state = servers_[server];
  // EVAL and EVALSHA of one script are one subject.
  const uint64_t name =
      call == nullptr ? 0 : hash_bytes(call->script, call->script.empty() ? call->command + 1U : 0);
  const uint64_t id = hash_words(state.server->id().hash(), name);
  if (const auto known = culprits_.find(id); known != culprits_.end()) return &known->second;
  const auto is_here = [&](const auto& entry) { return entry.second.server == server; };
  if (culprits_.size() >= kMaxSubjects ||
      std::cmp_greater_equal(std::ranges::count_if(culprits_, is_here), kMaxSubjectsOfServer)) {
    // Room is made by the one that has been quiet for longest, unless it has a finding.
    const auto seen_at = [&](const auto& entry) {
      const bool may_go =
          !entry.second.share && !entry.second.stall && (is_here(entry) || culprits_.size() >= kMaxSubjects);
      return may_go ? entry.second.seen_at : INT64_MAX;
    };
    const auto oldest = std::ranges::min_element(culprits_, {}, seen_at);
    if (seen_at(*oldest) == INT64_MAX) return ++refused_, nullptr;
    culprits_.erase(oldest);
  }
  Culprit& culprit = culprits_[id];
  culprit.server = server;
  if (call != nullptr) {
    culprit.subject = call->script.empty() ? Subject::kCommand : Subject::kScript;
    culprit.script = call->script;
  }
  // For as long as its server has been watched, it took no time.
  culprit.usual_share = Baseline(to_seconds(now - state.found_at));
  return &culprit;
}

void SlowCalls::add(Culprit& culprit, const CallNames* call, const Sums& sums, Nanos end) {
  culprit.seen_at = end;
  if (call != nullptr) culprit.command = call->command;
  if (culprit.steps.empty() || culprit.steps.back().end / kTick != end / kTick)
    culprit.steps.push_back({end - sums.time});
  culprit.steps.back().end = end;
  culprit.steps.back().sums += sums;
  if (culprit.seconds.empty() || end - culprit.seconds.back().first >= kSecond)
    culprit.seconds.emplace_back(end, Evidence());
  culprit.seconds.back().second.add(call, sums, end);
  while (culprit.seconds.front().first < end - kSlowWindow - kSecond) culprit.seconds.pop_front();
  while (culprit.steps.front().end <= end - kSlowWindow) culprit.steps.pop_front();

  if (culprit.share) culprit.share->evidence.add(call, sums, end);
  if (call != nullptr) check_share(culprit, end);
  if (to_seconds(sums.time) >= servers_[culprit.server].thresholds().stall_seconds)
    on_stall(culprit, call, sums, end);
}

void SlowCalls::on_tick(const Tick& tick, Health& health) {
  health[Stat::kTrackerLimit] += std::exchange(refused_, 0);
  for (auto& [id, culprit] : culprits_) {
    while (!culprit.steps.empty() && culprit.steps.front().end < tick.now - kSlowWindow - kSecond)
      culprit.steps.pop_front();
    if (!tick.crosses(kSecond)) continue;
    const double share = std::min(to_seconds(culprit.in_window().time) / to_seconds(kSlowWindow), 1.0);
    culprit.usual_share.add(share, true);
  }
  find_waits();
  for (auto& entry : culprits_) {
    review(entry, entry.second.share, tick.now);
    review(entry, entry.second.stall, tick.now);
  }
  std::erase_if(culprits_, [&](const auto& entry) {
    return !entry.second.share && !entry.second.stall &&
           to_seconds(tick.now - entry.second.seen_at) > Baseline::kMaxSeconds;
  });
}

// For each server: how much of its clients' latency is spent waiting, and mostly for whom.
void SlowCalls::find_waits() {
  for (ServerState& server : servers_) server.waits = {};
  std::map<uint16_t, std::pair<Nanos, const Culprit*>> worst;
  for (const auto& [id, culprit] : culprits_) {
    if (culprit.steps.empty()) continue;
    const Sums sums = culprit.in_window();
    ServerState::Waits& waits = servers_[culprit.server].waits;
    waits.waiting += sums.waiting.sum;
    if (culprit.subject != Subject::kServer) waits.slow_calls += {sums.own_latency, sums.calls};
    if ((culprit.share || culprit.stall) && sums.waiting.sum > worst[culprit.server].first)
      worst[culprit.server] = {sums.waiting.sum, &culprit};
  }
  for (const auto& [index, entry] : worst) {
    ServerState& server = servers_[index];
    if (entry.second != nullptr && server.waiting_share() >= kMinWaitingShare)
      server.waits.worst = {cause_of(*entry.second, recent(*entry.second, SIZE_MAX)), server.waiting_share()};
  }
}

void SlowCalls::forget_server(uint16_t server) {
  for (auto& entry : culprits_) {
    if (entry.second.server != server) continue;
    end(entry, entry.second.share, "cooled");
    end(entry, entry.second.stall, "cooled");
  }
  std::erase_if(culprits_, [&](const auto& entry) { return entry.second.server == server; });
}

}  // namespace keyheat
