// From batches to silences, and from their costs to the tables and the findings.
#include "detect/busy_time.h"

#include <absl/container/inlined_vector.h>

#include "parser/commands.h"
#include "tables/key_rows.h"

namespace keyheat {
namespace {

// A call is emitted some time after its reply began if its connection was just joined, or the reply is long.
constexpr Nanos kLateness = 300 * kMillisecond;
constexpr Nanos kMinute = 60 * kSecond;
constexpr uint64_t kCallsForTransit = 16;
constexpr Nanos kMaxTransit = 300 * kMillisecond;
constexpr Nanos kNearbyTransit = 2 * kMillisecond;
constexpr double kOutOfTurnCalls = 10;
constexpr double kRareShare = 0.002;  // Of a server's commands.
constexpr Nanos kMinUnattributed = 5 * kMillisecond;

}  // namespace

// A few cheap calls may all have waited for slow ones. But with no more to go by, a capture may have been
// taken beside the client, so the least latency is believed up to that of a data centre.
Nanos BusyTime::OfServer::transit() const {
  const Nanos of_cheap = std::ranges::min(min_latency);
  const Nanos limit = cheap_calls >= kCallsForTransit ? kMaxTransit : is_loopback ? 0 : kNearbyTransit;
  return std::clamp<Nanos>(cheap_calls >= kCallsForTransit ? of_cheap : std::min(of_cheap, min_other_latency),
                           0, limit);
}

void BusyTime::on_batch(const Batch& batch, const Merged& merged) {
  const bool is_full = pending_ >= kMaxPending;
  const bool has_loss = is_full || batch.health.dropped() + batch.health[Stat::kUnpairedCommands] > 0;
  absl::InlinedVector<OfServer*, 8> states(batch.servers.size());
  for (size_t index = 0; index < states.size(); ++index) {
    if (merged.servers[index] == nullptr) continue;
    const Batch::ServerRow& row = batch.servers[index];
    OfServer& server = *(states[index] = &servers_[merged.servers[index]->index()]);
    server.min_latency[0] = std::min(server.min_latency[0], row.min_latency);
    server.cheap_calls += row.cheap_calls;
    server.min_other_latency = std::min(server.min_other_latency, row.min_other_latency);
    server.is_loopback = row.id.endpoint.address.is_loopback();
    server.overtaken_calls += row.overtaken_calls;
    if (server.overtaken_calls >= kOutOfTurnCalls) server.out_of_turn_at = batch.base;
    if (batch.weight > 1 || row.encrypted_bytes > 0) server.sampled_at = batch.base;
    // It may be far away, since no cheap call has been quick yet.
    const Nanos least = std::ranges::min(server.min_latency);
    if (!server.is_loopback && least != INT64_MAX && least - server.transit() > kNearbyTransit)
      server.far_until = batch.base + kTick;
    if (has_loss) server.loss_at = batch.base;
  }
  if (is_full) return;
  pending_ += batch.bursts.size() + batch.suspects.size();
  for (const Batch::CallKind& kind : batch.quick_calls) costs_.on_quick(kind);
  for (const Batch::Burst& burst : batch.bursts) {
    if (states[burst.server] != nullptr)
      states[burst.server]->silences.add(burst, states[burst.server]->transit());
  }
  for (const Batch::Suspect& row : batch.suspects) {
    if (states[row.server] != nullptr)
      states[row.server]->silences.add(suspect_of(batch, row, *merged.servers[row.server]),
                                       states[row.server]->transit());
  }
}

Suspect BusyTime::suspect_of(const Batch& batch, const Batch::Suspect& row, const Server& server) const {
  using enum Suspect::Prior;
  const auto name_at = [&](size_t index) {
    const Batch::Name& name = batch.suspect_names[row.first_name + index];
    return batch.names.at(name.at, name.bytes);
  };
  const auto hash_at = [&](size_t index) {
    return KeyRows::hash_of(name_at(index), batch.servers[row.server].hash);
  };
  Suspect suspect{row.kind, row.sent_at, row.answered_at, row.max_cost};
  const Role role = all_commands()[row.command].role;
  const bool is_heavy = row.max_cost != Command::kUnbounded;
  if (is_client_side_) {
    suspect.prior = kUsuallyQuick;
  } else if (!is_heavy && costs_.is_usually_quick(row.kind)) {
    suspect.prior = server.share_of(row.command) < kRareShare ? kRarelySeen : kUsuallyQuick;
    for (size_t key = 1; key <= row.keys && role == Role::kDelete; ++key) {
      if (big_.is_tracked(hash_at(key))) suspect.prior = kUnknown;
    }
  }
  // The evidence may grow to be enough while it waits, but only from calls that are slow themselves.
  const bool waited_long = row.answered_at - row.sent_at >= 5 * kMillisecond;
  if (suspect.prior == kUsuallyQuick && !waited_long && !costs_.is_suspected(row.kind)) return suspect;
  suspect.names = std::make_unique<CallNames>(
      CallNames{row.command, std::string(name_at(0)), {}, batch.clients[row.client].client});
  for (size_t key = 1; key <= row.keys; ++key)
    suspect.names->keys.push_back({std::string(name_at(key)), hash_at(key)});
  return suspect;
}

void BusyTime::on_tick(const Tick& tick, bool is_last) {
  costs_.on_tick(tick);
  pending_ = 0;
  for (auto& [index, server] : servers_) {
    measure(index, server, is_last ? INT64_MAX : tick.now - kLateness);
    pending_ += server.silences.size();
    server.background.longest -= server.background.longest / 16;
    if (!tick.crosses(kMinute)) continue;
    server.overtaken_calls /= 2;
    if (server.min_latency[0] != INT64_MAX) server.min_latency = {INT64_MAX, server.min_latency[0]};
  }
}

void BusyTime::measure(uint16_t index, OfServer& server, Nanos until) {
  const auto known_cost = [&](const Suspect& suspect) { return costs_.known_cost(suspect); };
  server.silences.take(until, known_cost, [&](Silence& silence) {
    // With nothing to compare with, a slow network would look like a slow command.
    if (is_client_side_ && server.cheap_calls < kCallsForTransit) return;
    const bool is_partial =
        silence.end < server.far_until || limit_of(index, silence.begin - 2 * kTick) != TimeLimit::kNone;
    if (is_partial) {
      for (Suspect& suspect : silence.suspects) suspect.prior = Suspect::Prior::kUsuallyQuick;
    }
    const Nanos unexplained = costs_.divide(silence, server.background, is_partial);
    for (const Suspect& suspect : silence.suspects) {
      if (suspect.cost >= kMinSilence) aggregates_.add_time(index, *suspect.names, suspect.cost);
    }
    if (unexplained >= kMinUnattributed) aggregates_.add_unattributed(index, unexplained);
    slow_.on_silence(index, silence, unexplained, is_partial);
  });
}

TimeLimit BusyTime::limit_of(uint16_t server, Nanos from) const {
  if (is_client_side_) return TimeLimit::kClientSide;
  const auto found = servers_.find(server);
  if (found == servers_.end()) return TimeLimit::kNone;
  const OfServer& state = found->second;
  const auto applies = [&](Nanos at, Nanos lasts) { return at != 0 && at + lasts >= from; };
  if (applies(state.sampled_at, 10 * kSecond)) return TimeLimit::kSampled;
  if (applies(state.out_of_turn_at, 10 * kSecond)) return TimeLimit::kOutOfTurn;
  return applies(state.loss_at, 0) ? TimeLimit::kLoss : TimeLimit::kNone;
}

}  // namespace keyheat
