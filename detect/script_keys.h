// A script that declares several keys makes them all hot at once. That is one finding, not one for each key.
#pragma once

#include "detect/tracker.h"

namespace keyheat {

// The scripts that share some hot keys, as a queue's scripts to add a job and to finish one do.
struct ScriptKeys {
  static constexpr size_t kMaxKeys = 16;

  uint16_t server = 0;
  std::vector<uint32_t> scripts;  // Their tags, busiest first.
  std::vector<std::string> keys;  // Likewise.
  // Of the busiest key.
  double rate = 0;
  Baseline baseline;
  Attribution attribution{0};
  bool is_sampled = false;
};

// Tells each of `trackers` that is one of several keys of the same scripts so. A lone hot key is left alone.
std::vector<ScriptKeys> absorb_script_keys(std::span<Tracker* const> trackers, const ServerStates& servers,
                                           Nanos now);

}  // namespace keyheat
