// The path that every command takes.
#include "tables/recorder.h"

#include <utility>

#include "parser/commands.h"

namespace keyheat {

[[gnu::noinline]] void Recorder::add_peer(Peer& peer) {
  if (batch_->clients.size() == Batch::kMostClients || batch_->servers.size() == Batch::kMostServers)
    hand_over();
  const uint64_t server_hash = peer.server.hash();
  uint32_t& server_row = other_rows_[server_hash];
  if (server_row == 0) {
    batch_->servers.push_back({peer.server, server_hash});
    server_row = static_cast<uint32_t>(batch_->servers.size());
    command_rows_.resize(std::max(command_rows_.size(), server_row * kMostCommands));
  }
  const auto server = static_cast<uint16_t>(server_row - 1);

  const uint64_t info_hash = peer.info ? hash_bytes(peer.info->name, hash_bytes(peer.info->library)) : 0;
  const uint64_t address_hash =
      peer.via_proxy ? hash_words(peer.client.hash(), info_hash) : peer.client.hash();
  uint32_t& client_row = other_rows_[hash_words(server_hash, address_hash ^ info_hash)];
  if (client_row == 0) {
    batch_->clients.push_back(
        {{}, address_hash, server, {peer.client, peer.info ? *peer.info : ClientInfo{}, info_hash}});
    batch_->clients.back().client.info.via_proxy = peer.via_proxy;
    client_row = static_cast<uint32_t>(batch_->clients.size());
  }
  peer.cursor = {epoch_, server, static_cast<uint16_t>(client_row - 1)};
}

inline Batch::CommandRow& Recorder::command_row(uint16_t server, CommandId command) {
  uint32_t& row = command_rows_[server * kMostCommands + command];
  if (row == 0) [[unlikely]] {
    batch_->commands.push_back({.server = server, .command = command});
    row = static_cast<uint32_t>(batch_->commands.size());
  }
  return batch_->commands[row - 1];
}

Batch::KeyRow& Recorder::key_row(uint16_t server, std::string_view name) {
  Batch& batch = *batch_;
  const uint64_t hash = hash_bytes(name, batch.servers[server].hash);
  size_t slot = hash % kKeySlots;
  for (; key_rows_[slot] != 0; slot = (slot + 1) % kKeySlots) {
    Batch::KeyRow& row = batch.keys[key_rows_[slot] - 1];
    if (row.hash == hash) return row;
  }
  Batch::KeyRow& row = batch.keys.emplace_back();
  row.hash = hash;
  row.name_at = batch.names.add(name);
  row.name_bytes = static_cast<uint16_t>(name.size());
  row.server = server;
  key_rows_[slot] = static_cast<uint16_t>(batch.keys.size());
  return row;
}

Batch::Offset Recorder::offset_of(Nanos time) const {
  return static_cast<Batch::Offset>(
      std::clamp<Nanos>((time - batch_->base) / kMicrosecond, Batch::kNever + 1, INT32_MAX));
}

void Recorder::on_command(Peer& peer, Nanos /*time*/, CommandId command, uint64_t bytes) {
  locate(peer);
  ++command_row(peer.cursor.server, command).counts.calls;
  ClientCounts& client = batch_->clients[peer.cursor.client].counts;
  ++client.commands;
  client.bytes_in += bytes;
}

void Recorder::on_answer(Peer& peer, const Answer& answer) {
  locate(peer);
  Batch& batch = *batch_;
  batch.clients[peer.cursor.client].counts.bytes_out += answer.bytes;
  if (answer.latency != Answer::kUntimed) {
    Batch::CommandRow& row = command_row(peer.cursor.server, answer.command);
    row.counts.latency += {answer.latency, 1};
    size_t bucket = 0;
    while (bucket < kLatencyBounds.size() && answer.latency > kLatencyBounds[bucket]) ++bucket;
    ++row.buckets[bucket];
  }
  if (answer.error != 0) [[unlikely]] {
    uint32_t& row = other_rows_[hash_words(batch.servers[peer.cursor.server].hash, answer.error)];
    if (row == 0) {
      batch.errors.push_back({0, peer.cursor.server, answer.error});
      row = static_cast<uint32_t>(batch.errors.size());
    }
    ++batch.errors[row - 1].count;
  }
  if (answer.flush != Answer::Flush::kNone) [[unlikely]] {
    const Database database = answer.flush == Answer::Flush::kAll ? kUnknownDatabase : answer.database;
    batch.touches.push_back({.time = offset_of(answer.time - std::max<Nanos>(answer.latency, 0)),
                             .client = peer.cursor.client,
                             .database = database});
    if (batch.touches.size() == Batch::kMostTouches) hand_over();
  }
}

[[gnu::flatten]] void Recorder::on_access(Peer& peer, const Access& access) {
  locate(peer);
  Batch& batch = *batch_;
  Batch::KeyRow& row = key_row(peer.cursor.server, access.key);
  const Batch::Offset time = offset_of(access.time);
  ++batch.clients[peer.cursor.client].touches;
  row.accesses += access.op != Op::kNone ? 1 : 0;
  row.writes += access.op == Op::kWrite ? 1 : 0;
  row.misses += access.miss ? 1 : 0;
  row.bytes_in += access.bytes_in;
  row.bytes_out += access.bytes_out;
  row.databases.add(access.database);
  row.most_bytes = std::max(row.most_bytes, access.fact.bytes);
  row.most_elements = std::max(row.most_elements, access.fact.elements);
  const bool replaces = access.fact.replaces() && !access.miss;
  row.replaced_at = std::max(row.replaced_at, replaces ? time : Batch::kNever);
  batch.earliest = std::min(batch.earliest, access.seconds == 1 ? time : Batch::kNever);
  batch.latest = std::max(batch.latest, time);

  // Field by field, as the parser has just stored them.
  Batch::Touch& touch = batch.touches.emplace_back();
  touch.time = time;
  touch.bytes = access.bytes_in + std::min(access.bytes_out, ~access.bytes_in);
  touch.fact.set(access.fact);
  touch.key = static_cast<uint16_t>(&row - batch.keys.data());
  touch.client = peer.cursor.client;
  touch.command = access.command;
  touch.database = access.database;
  touch.seconds = access.seconds;
  touch.op = access.op;
  touch.miss = access.miss;
  if (batch.keys.size() == Batch::kMostKeys || batch.touches.size() == Batch::kMostTouches) [[unlikely]] {
    hand_over();
  }
}

void Recorder::on_encrypted(Peer& peer, uint64_t bytes) {
  locate(peer);
  batch_->servers[peer.cursor.server].encrypted_bytes += bytes;
}

void Recorder::start_tick(Nanos start, Health& health) {
  batch_->health = std::exchange(health, {});
  hand_over();
  batch_->base = start;
}

[[gnu::noinline]] void Recorder::hand_over() {
  for (const Batch::CommandRow& row : batch_->commands)
    command_rows_[row.server * kMostCommands + row.command] = 0;
  if (!batch_->keys.empty()) key_rows_.fill(0);
  other_rows_.erase(other_rows_.begin(), other_rows_.end());
  epoch_ = std::max(epoch_ + 1, 1U);
  const Nanos base = batch_->base;
  batch_ = hand_over_(std::move(batch_));
  batch_->clear();
  batch_->base = base;
  batch_->weight = weight_;
}

}  // namespace keyheat
