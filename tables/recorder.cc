// The path that every command takes.
#include "tables/recorder.h"

#include <utility>

#include "core/saturate.h"

namespace keyheat {
namespace {

size_t latency_bucket(Nanos latency) {
#pragma GCC unroll 16
  for (size_t bucket = 0; bucket < kLatencyBounds.size(); ++bucket) {
    if (latency <= kLatencyBounds[bucket]) return bucket;
  }
  return kLatencyBounds.size();
}

}  // namespace

[[gnu::noinline]] void Recorder::add_peer(Peer& peer) {
  if (batch_->clients.size() == Batch::kMaxClients || batch_->servers.size() == Batch::kMaxServers) submit();
  const uint64_t server_hash = peer.server.hash();
  uint32_t& server_row = other_rows_[server_hash];
  if (server_row == 0) {
    batch_->servers.push_back({peer.server, server_hash});
    server_row = static_cast<uint32_t>(batch_->servers.size());
    command_rows_.resize(std::max(command_rows_.size(), server_row * kMaxCommands));
  }
  const auto server = static_cast<uint16_t>(server_row - 1);

  const uint64_t library_hash = hash_bytes(peer.info ? std::string_view(peer.info->library) : "");
  const uint64_t id = client_id(peer);
  uint32_t& client_row = other_rows_[hash_words(server_hash ^ library_hash, id)];
  if (client_row == 0) {
    batch_->clients.push_back(
        {{}, server, {id, peer.client, peer.info ? *peer.info : ClientInfo{}, library_hash}});
    batch_->clients.back().client.info.via_proxy = peer.via_proxy;
    client_row = static_cast<uint32_t>(batch_->clients.size());
  }
  peer.cursor = {epoch_, server, static_cast<uint16_t>(client_row - 1)};
}

[[gnu::noinline]] Batch::CommandRow& Recorder::add_command(uint16_t server, CommandId command) {
  batch_->commands.push_back({.server = server, .command = command});
  command_rows_[server * kMaxCommands + command] = static_cast<uint32_t>(batch_->commands.size());
  return batch_->commands.back();
}

inline Batch::CommandRow& Recorder::command_row(uint16_t server, CommandId command) {
  const uint32_t row = command_rows_[server * kMaxCommands + command];
  if (row == 0) [[unlikely]] {
    return add_command(server, command);
  }
  return batch_->commands[row - 1];
}

Batch::Offset Recorder::offset_of(Nanos time) const {
  return static_cast<Batch::Offset>(
      std::clamp<Nanos>((time - batch_->base) / kMicrosecond, Batch::kNever + 1, INT32_MAX));
}

template <typename Row, typename Make>
Row& Recorder::row_of(std::vector<Row>& rows, uint64_t hash, Make make) {
  uint32_t& row = other_rows_[hash];
  if (row == 0) {
    rows.push_back(make());
    row = static_cast<uint32_t>(rows.size());
  }
  return rows[row - 1];
}

[[gnu::noinline]] void Recorder::count_error(Peer& peer, const Answer& answer) {
  if (batch_->errors.size() == Batch::kMaxOtherRows) submit();
  locate(peer);
  const Peer::Cursor at = peer.cursor;
  const uint64_t what = uint64_t{at.client} << 32 | uint64_t{answer.command} << 8 | answer.error;
  ++row_of(batch_->errors, hash_words(batch_->servers[at.server].hash, what), [&] {
      return Batch::ErrorRow{0, at.server, at.client, answer.command, answer.error};
    }).count;
}

void Recorder::on_activity(Peer& peer, const Activity& activity) {
  using enum Activity::Kind;
  if (batch_->channels.size() == Batch::kMaxOtherRows) submit();
  locate(peer);
  const Peer::Cursor at = peer.cursor;
  ClientCounts& client = batch_->clients[at.client].counts;
  if (activity.kind == kConnection) ++client.connections;
  if (activity.kind == kDelivery || activity.kind == kPush) client.bytes_out += activity.bytes;
  if (activity.kind != kDelivery && activity.kind != kPublish) return;

  const uint64_t hash = hash_bytes(activity.channel, ~batch_->servers[at.server].hash);
  const uint64_t who = activity.kind == kPublish ? uint64_t{at.client} << 16 | activity.command : 0;
  // A message goes out in a frame as long as the one that it came in.
  row_of(batch_->channels, hash_words(hash, who),
         [&] {
           return Batch::ChannelRow{{},        hash,      add_name(activity.channel),
                                    at.server, at.client, activity.command};
         })
      .counts += activity.kind == kPublish ? ChannelCounts{1, activity.bytes, activity.receivers,
                                                           activity.receivers * activity.bytes}
                                           : ChannelCounts{.seen = 1, .seen_bytes = activity.bytes};
}

void Recorder::on_answer(Peer& peer, const Answer& answer) {
  if (listener_ != nullptr) [[unlikely]] {
    listener_->on_answer(peer, answer);
  }
  if (answer.error != 0) [[unlikely]] {
    count_error(peer, answer);
  }
  locate(peer);
  Batch& batch = *batch_;
  Batch::ClientRow& client = batch.clients[peer.cursor.client];
  client.counts.bytes_out += answer.bytes;
  if (answer.latency != kUntimed) {
    command_row(peer.cursor.server, answer.command).add(answer.latency, latency_bucket(answer.latency));
    client.latency += {answer.latency, 1};
  }
  if (answer.flush != Answer::Flush::kNone) [[unlikely]] {
    const Database database = answer.flush == Answer::Flush::kAll ? kUnknownDatabase : answer.database;
    batch.events.push_back({.time = offset_of(answer.time - std::max<Nanos>(answer.latency, 0)),
                            .client = peer.cursor.client,
                            .database = database});
    batch.has_flush = true;
    fold();
  }
}

// They have one time and database.
inline void Recorder::count(Peer& peer, std::span<const Access> accesses) {
  if (keys_.room() < accesses.size()) [[unlikely]] {
    fold();
  }
  locate(peer);
  Batch& batch = *batch_;
  const Peer::Cursor cursor = peer.cursor;
  const uint64_t seed = batch.servers[cursor.server].hash;
  const Batch::Offset time = offset_of(accesses[0].time);
  batch.earliest = std::min(batch.earliest, accesses[0].seconds == 1 ? time : Batch::kNever);
  batch.latest = std::max(batch.latest, time);
  Batch::KeyEvent* event = batch.events.end();
  batch.events.resize(batch.events.size() + accesses.size());
  for (const Access& access : accesses) {
    keys_.add(access, cursor.server, seed, *event);
    event->time = time;
    event->bytes = saturated(uint64_t{access.bytes_in} + access.bytes_out);
    event->observation = access.observation;
    event->client = cursor.client;
    event->command = access.command;
    event->database = access.database;
    event->seconds = access.seconds;
    event->op = access.op;
    event->script = access.script;
    event++->outcome = access.outcome;
  }
}

[[gnu::flatten]] void Recorder::on_access(Peer& peer, const Access& access) {
  if (listener_ != nullptr) [[unlikely]] {
    listener_->on_access(peer, access);
  }
  count(peer, {&access, 1});
  batch_->has_script_keys |= access.script != 0;
}

[[gnu::flatten]] void Recorder::on_commands(Peer& peer, std::span<const SentCommand> commands) {
  if (listener_ != nullptr) [[unlikely]] {
    listener_->on_commands(peer, commands);
  }
  locate(peer);
  const uint16_t server = peer.cursor.server;
  uint64_t bytes = 0;
  for (const SentCommand& sent : commands) {
    ++command_row(server, sent.command).counts.calls;
    bytes += sent.bytes;
  }
  batch_->clients[peer.cursor.client].counts += {commands.size(), bytes, 0};
}

[[gnu::flatten]] void Recorder::on_exchanges(Peer& peer, std::span<const Access> accesses,
                                             Nanos answered_at) {
  if (listener_ != nullptr) [[unlikely]] {
    listener_->on_exchanges(peer, accesses, answered_at);
  }
  if (!ReplyTimes::has_room(*batch_, accesses.size())) [[unlikely]] {
    submit();
  }
  count(peer, accesses);
  const Nanos latency = std::max<Nanos>(answered_at - accesses[0].time, 0);
  const size_t bucket = latency_bucket(latency);
  const uint16_t server = peer.cursor.server;
  uint64_t bytes = 0;
  Nanos max_costs = 0;
  bool has_costly = false;
  for (const Access& access : accesses) {
    command_row(server, access.command).add(latency, bucket);
    bytes += access.bytes_out;
    const Nanos max_cost = commands_[access.command].max_cost(uint64_t{access.bytes_in} + access.bytes_out);
    max_costs += std::min(max_cost, kMinSilence);
    has_costly |= max_cost >= kMinSilence;
  }
  Batch::ClientRow& client = batch_->clients[peer.cursor.client];
  client.counts.bytes_out += bytes;
  client.latency += {latency * std::ssize(accesses), accesses.size()};
  if (weight_ > 1) return;
  if (has_costly) [[unlikely]] {
    return time_exchanges(peer, accesses, answered_at);
  }
  times_.add_cheap(*batch_, peer, accesses[0].time, answered_at, accesses.size(), max_costs);
}

[[gnu::noinline]] void Recorder::time_exchanges(Peer& peer, std::span<const Access> accesses,
                                                Nanos answered_at) {
  for (const Access& access : accesses) {
    times_.add(*batch_, peer,
               {.sent_at = access.time,
                .answered_at = answered_at,
                .max_cost = commands_[access.command].max_cost(uint64_t{access.bytes_in} + access.bytes_out),
                .command = access.command,
                .keys = {&access.key, 1}});
  }
}

void Recorder::on_call(Peer& peer, const Call& call) {
  if (call.script != last_script_ && !call.script.empty()) {
    if (batch_->scripts.size() == Batch::kMaxOtherRows) submit();
    row_of(batch_->scripts, hash_bytes(call.script), [&] { return add_name(call.script); });
    last_script_ = call.script;
  }
  // A sample has silences of its own making, so it is not timed.
  if (weight_ > 1) return;
  if (!ReplyTimes::has_room(*batch_, 1)) submit();
  locate(peer);
  times_.add(*batch_, peer, call);
}

void Recorder::on_encrypted(Peer& peer, uint64_t bytes) {
  locate(peer);
  batch_->servers[peer.cursor.server].encrypted_bytes += bytes;
}

void Recorder::on_missing_reply(Peer& peer) {
  locate(peer);
  ++batch_->servers[peer.cursor.server].missing_replies;
}

void Recorder::start_tick(Nanos start, Health& health) {
  batch_->health = std::exchange(health, {});
  submit();
  batch_->base = start;
}

[[gnu::noinline]] void Recorder::fold() {
  keys_.fold(*batch_);
  if (batch_->keys.room() < KeyRows::kMaxPending || batch_->events.room() <= KeyRows::kMaxPending) submit();
}

[[gnu::noinline]] void Recorder::submit() {
  for (const Batch::CommandRow& row : batch_->commands)
    command_rows_[row.server * kMaxCommands + row.command] = 0;
  keys_.finish(*batch_);
  times_.clear();
  last_script_.clear();
  other_rows_.erase(other_rows_.begin(), other_rows_.end());
  epoch_ = std::max(epoch_ + 1, 1U);
  const Nanos base = batch_->base;
  batch_ = submit_(std::move(batch_));
  batch_->clear();
  batch_->base = base;
  batch_->weight = weight_;
}

}  // namespace keyheat
