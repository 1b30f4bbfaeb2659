// Finds the silences in one server's replies, and the calls that may explain each.
//
// Redis runs commands on one thread. Each turn of its loop runs all that it has read, and then writes all the
// replies. So while a request waits and no reply leaves, the server is busy with the calls that it answers
// next.
#pragma once

#include <functional>
#include <memory>

#include "tables/batch.h"
#include "tables/server_time.h"

namespace keyheat {

// A call that waited through a silence, and is not known to be cheap.
struct Suspect {
  // What speaks for or against it before the silence is looked at.
  enum class Prior : uint8_t {
    kUnknown,       // Nothing, or its key is big.
    kRarelySeen,    // Its source's calls are usually quick, but too rare to meet a stall by chance.
    kUsuallyQuick,  // Only repeated evidence can accuse it.
  };

  Batch::CallKind kind;
  Nanos sent_at = 0;
  Nanos answered_at = 0;
  Nanos max_cost = 0;
  Prior prior = Prior::kUnknown;
  std::unique_ptr<CallNames> names;  // Null if it cannot be accused.
  Nanos cost = 0;                    // Its part of the silence.
};

inline constexpr Nanos kLongSilence = 10 * kMillisecond;

struct Silence {
  Nanos length() const { return end - begin; }

  Nanos begin = 0;
  Nanos end = 0;
  Latency waiting;           // Of the cheap calls that are answered at its end.
  Nanos cheap_max_cost = 0;  // The most that those can have taken.
  bool has_fork = false;     // One of them asked for one.
  std::span<Suspect> suspects;
  std::span<const Suspect> later;  // Of the silences that follow, as far as they have been seen.
};

class Silences {
 public:
  // What a call is known to cost, or 0.
  using KnownCost = std::function<Nanos(const Suspect&)>;

  // `transit` is the part of every latency that is not the server's.
  void add(Batch::Burst burst, Nanos transit) {
    if (burst.first_sent_at != INT64_MAX) burst.first_sent_at += transit;
    burst.waiting.sum =
        std::max<Nanos>(burst.waiting.sum - transit * static_cast<Nanos>(burst.waiting.count), 0);
    bursts_.push_back(burst);
  }
  void add(Suspect suspect, Nanos transit) { suspects_.emplace_back(std::move(suspect)).sent_at += transit; }
  size_t size() const { return bursts_.size() + suspects_.size(); }

  // Visits the silences that ended before `until`, in order. Suspects that met no silence, since another
  // worker saw replies meanwhile, get an empty one.
  void take(Nanos until, const KnownCost& known_cost, const std::function<void(Silence&)>& visit);

 private:
  std::vector<Batch::Burst> bursts_;
  std::vector<Suspect> suspects_;
  Nanos replied_at_ = 0;  // The end of the last burst that was taken.
};

}  // namespace keyheat
