// Calls that may have been slow.
#include "tables/reply_times.h"

#include "parser/commands.h"
#include "tables/key_rows.h"

namespace keyheat {
namespace {

constexpr size_t kMaxQuickCalls = 512;  // In a batch. A sample of them is evidence enough.
constexpr Nanos kMinOvertakenWait = 10 * kMillisecond;

// The key that a call's cost is taken to depend on. The destination of SINTERSTORE and the like comes first.
std::string_view leading_key(const Call& call) { return call.keys.empty() ? "" : call.keys.back(); }

Batch::CallKind kind_of(const Batch& batch, const Peer& peer, const Call& call) {
  const uint64_t client = batch.clients[peer.cursor.client].client.id;
  const uint64_t seed = hash_words(batch.servers[peer.cursor.server].hash + call.command, client);
  const uint64_t source = call.script.empty() ? seed : hash_bytes(call.script, seed);
  // Where the cost follows the bytes, a short and a long read of one key are different calls.
  const uint64_t size_class = std::bit_width(static_cast<uint64_t>(call.max_cost));
  return {source, KeyRows::hash_of(leading_key(call), source + size_class)};
}

}  // namespace

void ReplyTimes::add(Batch& batch, const Peer& peer, const Call& call) {
  const uint16_t server = peer.cursor.server;
  if (call.is_blocking) return void(burst_at(batch, server, 0, call.answered_at));
  // One thread answers all that it has read before it reads more, so no request can miss three rounds.
  if (call.is_alone && server < servers_.size() && call.sent_at < servers_[server].rounds.back() &&
      call.answered_at >= servers_[server].rounds.front() &&
      call.answered_at - call.sent_at >= kMinOvertakenWait)
    ++batch.servers[server].overtaken_calls;
  if (call.max_cost < kMinSilence) {
    add_cheap(batch, peer, call.sent_at, call.answered_at, 1, call.max_cost);
    if (all_commands()[call.command].forks()) batch.bursts[servers_[server].burst].has_fork = true;
    return;
  }

  Nanos& min_latency = batch.servers[server].min_other_latency;
  min_latency = std::min(min_latency, call.answered_at - call.sent_at);
  Batch::Burst& burst = burst_at(batch, server, call.sent_at, call.answered_at);
  if (call.sent_at + kMinSilence > burst.begin) {
    if (batch.quick_calls.size() < kMaxQuickCalls) batch.quick_calls.push_back(kind_of(batch, peer, call));
    return;
  }
  Pipeline& pipeline = pipeline_of(peer, call.sent_at, burst);
  burst.waiting += {-pipeline.waiting.sum, -pipeline.waiting.count};
  pipeline.waiting = {};
  pipeline.has_suspect = true;

  batch.suspects.push_back({kind_of(batch, peer, call), call.sent_at, call.answered_at, call.max_cost,
                            static_cast<uint32_t>(batch.suspect_names.size()), server, peer.cursor.client,
                            call.command, static_cast<uint16_t>(call.keys.size())});
  const auto add_name = [&](std::string_view name) {
    batch.suspect_names.push_back({batch.names.add(name), static_cast<uint16_t>(name.size())});
  };
  add_name(call.script);
  std::ranges::for_each(call.keys, add_name);
}

}  // namespace keyheat
