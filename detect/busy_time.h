// Measures who takes each server's time, from the silences in its replies. docs/server-time.md has the
// method.
#pragma once

#include "detect/big_keys.h"
#include "detect/call_costs.h"
#include "detect/slow_calls.h"

namespace keyheat {

// Why a server's time can be measured only in part.
enum class TimeLimit : uint8_t { kNone, kClientSide, kSampled, kOutOfTurn, kLoss };

class BusyTime {
 public:
  static constexpr size_t kMaxPending = 1 << 17;

  BusyTime(Aggregates& aggregates, const BigKeys& big, SlowCalls& slow, bool is_client_side)
      : aggregates_(aggregates), big_(big), slow_(slow), is_client_side_(is_client_side) {}

  // Call before the batch changes which keys are big, so that a DEL still finds its key among them.
  void on_batch(const Batch& batch, const Merged& merged);
  void on_tick(const Tick& tick, bool is_last);
  void forget_server(uint16_t server) { servers_.erase(server); }

  // For the time since `from`.
  TimeLimit limit_of(uint16_t server, Nanos from) const;

 private:
  struct OfServer {
    // The part of every latency that is the network's.
    Nanos transit() const;

    Silences silences;
    Background background;
    std::array<Nanos, 2> min_latency{INT64_MAX, INT64_MAX};  // Of cheap calls, in this minute and the last.
    uint64_t cheap_calls = 0;
    Nanos min_other_latency = INT64_MAX;
    bool is_loopback = false;
    double overtaken_calls = 0;  // It fades.
    // When each limit last applied.
    Nanos sampled_at = 0;
    Nanos out_of_turn_at = 0;
    Nanos loss_at = 0;
    Nanos far_until = 0;
  };

  Suspect suspect_of(const Batch& batch, const Batch::Suspect& row, const Server& server) const;
  void measure(uint16_t index, OfServer& server, Nanos until);

  Aggregates& aggregates_;
  const BigKeys& big_;
  SlowCalls& slow_;
  bool is_client_side_;
  CallCosts costs_;
  std::map<uint16_t, OfServer> servers_;  // By index.
  size_t pending_ = 0;                    // Bursts and suspects, of all servers.
};

}  // namespace keyheat
