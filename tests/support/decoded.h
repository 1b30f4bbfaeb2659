// Runs the decoder over packets, and keeps all that it emits.
#pragma once

#include <map>

#include "parser/decoder.h"
#include "tests/support/wire.h"

namespace keyheat::test {

using Counts = std::map<std::string, uint64_t>;

struct Decoded final : EventSink {
  explicit Decoded(const std::vector<Packet>& packets) {
    const PortFilter ports;
    SourceHints hints;
    Decoder decoder(ports, false, *this, hints, health);
    Nanos tick = packets.empty() ? 0 : tick_end(packets.front().segment.time);
    for (const Packet& packet : packets) {
      for (; tick <= packet.segment.time; tick += kTick) decoder.on_tick(tick);
      packet.deliver_to(decoder);
    }
    decoder.finish();
  }
  explicit Decoded(const Wire& wire) : Decoded(wire.packets) {}

  void on_commands(Peer& peer, std::span<const SentCommand> sent) override {
    for (const SentCommand& each : sent) ++commands[std::string(all_commands()[each.command].name)];
    server = peer.server.endpoint.text();
    by_route[peer.client.text() + " > " + server] += sent.size();
  }

  void on_answer(Peer& peer, const Answer& answer) override {
    if (answer.error != 0) ++errors[std::string(kErrorClasses[answer.error])];
    if (answer.latency != kUntimed)
      latency[std::string(all_commands()[answer.command].name)] = answer.latency;
    if (peer.info) client = *peer.info;
  }

  void on_access(Peer& /*peer*/, const Access& access) override {
    const std::string key(access.key);
    if (access.op != Op::kNone) ++accesses[key];
    if (access.outcome == Outcome::kMiss) ++misses[key];
    if (access.outcome == Outcome::kHit) ++hits[key];
    if (access.observation.is_informative()) observations[key].push_back(access.observation);
    if (access.database != kUnknownDatabase) databases[key] = static_cast<uint64_t>(access.database);
    bytes_in[key] += access.bytes_in;
    bytes_out[key] += access.bytes_out;
  }

  void on_encrypted(Peer& /*peer*/, uint64_t bytes) override { encrypted_bytes += bytes; }
  void on_missing_reply(Peer& /*peer*/) override { misses_replies = true; }
  void on_possible_lost_write(Peer& /*peer*/) override { may_have_lost_write = true; }

  // The latest size in bytes of each key that has one.
  Counts sizes() const {
    Counts sizes;
    for (const auto& [key, seen] : observations) {
      if (seen.back().bytes > 0) sizes[key] = seen.back().bytes;
    }
    return sizes;
  }

  Counts by_route, commands, errors, accesses, hits, misses, databases, bytes_in, bytes_out;
  std::map<std::string, Nanos> latency;
  std::map<std::string, std::vector<SizeObservation>> observations;
  std::string server;
  ClientInfo client;
  uint64_t encrypted_bytes = 0;
  bool may_have_lost_write = false;
  bool misses_replies = false;
  Health health;
};

}  // namespace keyheat::test
