// What the fuzz targets feed: a decoder whose events are checked and thrown away.
#pragma once

#include <cstdlib>

#include "parser/decoder.h"

namespace keyheat::test {

struct FuzzedPipeline final : EventSink {
  static void require(bool holds) {
    if (!holds) std::abort();
  }

  void on_commands(Peer& /*peer*/, std::span<const SentCommand> commands) override {
    for (const SentCommand& sent : commands) require(sent.command < all_commands().size());
  }
  void on_activity(Peer& /*peer*/, const Activity& activity) override {
    require(activity.channel.size() <= kStoredNameBytes);
    key = activity.channel;
  }
  void on_answer(Peer& /*peer*/, const Answer& answer) override {
    require(answer.error < kErrorClasses.size());
  }
  void on_access(Peer& /*peer*/, const Access& access) override {
    require(access.key.size() <= kStoredNameBytes && access.seconds > 0);
    key = access.key;  // So that the sanitizer sees it read.
  }

  explicit FuzzedPipeline(bool sampled) : decoder(ports, sampled, *this, hints, health) {}

  std::string key;
  PortFilter ports;
  SourceHints hints;
  Health health;
  Decoder decoder;
};

}  // namespace keyheat::test
