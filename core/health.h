// Counters of what the capture saw and of what it could not.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace keyheat {

enum class Stat : uint8_t {
  kPackets,
  kGapBytes,          // Stream bytes that were never captured.
  kLeftInKernel,      // Bytes of large values that the tap did not copy; no loss.
  kUndecodedBytes,    // Captured on a Redis connection, but outside any message that could be followed.
  kUnpairedCommands,  // Counted, but without what their reply would tell.
  kLostKeys,          // Key arguments that were cut by a gap or lay past a limit.
  kProtocolErrors,
  // Dropped, by reason.
  kKernelBuffer,
  kDevice,
  kUnknownConnection,
  kConnectionLimit,
  kServerLimit,
  kTrackerLimit,
  kRuleCounterLimit,
  // Packets that were not Redis.
  kNotIp,
  kNotTcp,
  kFragment,
  kMalformed,
  kExcludedPort,
  kOtherTcp,
  kCount,
};

struct StatName {
  Stat stat;
  std::string_view name;
};

inline constexpr std::array<StatName, 7> kDropReasons{{
    {Stat::kKernelBuffer, "kernel_buffer"},
    {Stat::kDevice, "device"},
    {Stat::kUnknownConnection, "unknown_connection"},
    {Stat::kConnectionLimit, "connection_limit"},
    {Stat::kServerLimit, "server_limit"},
    {Stat::kTrackerLimit, "tracker_limit"},
    {Stat::kRuleCounterLimit, "rule_counter_limit"},
}};

inline constexpr std::array<StatName, 6> kDecodeStats{{
    {Stat::kGapBytes, "gap_bytes"},
    {Stat::kLeftInKernel, "left_in_kernel_bytes"},
    {Stat::kUndecodedBytes, "undecoded_bytes"},
    {Stat::kUnpairedCommands, "unpaired_commands"},
    {Stat::kLostKeys, "lost_keys"},
    {Stat::kProtocolErrors, "protocol_errors"},
}};

inline constexpr std::array<StatName, 6> kOtherTraffic{{
    {Stat::kNotIp, "not_ip"},
    {Stat::kNotTcp, "not_tcp"},
    {Stat::kFragment, "ip_fragment"},
    {Stat::kMalformed, "malformed"},
    {Stat::kExcludedPort, "unwatched_port"},
    {Stat::kOtherTcp, "other_tcp"},
}};

class Health {
 public:
  uint64_t& operator[](Stat stat) { return counts_[static_cast<size_t>(stat)]; }
  uint64_t operator[](Stat stat) const { return counts_[static_cast<size_t>(stat)]; }

  Health& operator+=(const Health& other) {
    for (size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    return *this;
  }

  // Traffic that never reached a table. The detectors' own limits lose no count, so they are not in it.
  uint64_t dropped() const {
    const Health& self = *this;
    return self[Stat::kKernelBuffer] + self[Stat::kDevice] + self[Stat::kUnknownConnection] +
           self[Stat::kConnectionLimit] + self[Stat::kServerLimit];
  }
  // Whether the effect of some write may not have been observed.
  bool may_hide_writes() const {
    const Health& self = *this;
    return dropped() + self[Stat::kGapBytes] + self[Stat::kUndecodedBytes] + self[Stat::kLostKeys] > 0;
  }

 private:
  std::array<uint64_t, static_cast<size_t>(Stat::kCount)> counts_{};
};

}  // namespace keyheat
