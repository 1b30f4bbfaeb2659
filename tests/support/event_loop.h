// A model of a server with one thread, whose calls have known costs, in front of the analysis.
#pragma once

#include <random>

#include "tests/support/traffic.h"

namespace keyheat::test {

struct Caller {
  std::string name;
  std::string command;
  std::string key;
  Nanos cost = 2 * kMicrosecond;
  Nanos pause = 0;  // The mean, from a reply to its next request.
  int calls_left = INT32_MAX;
  Nanos sends_at = 0;
  Nanos spent = 0;
};

class EventLoop {
 public:
  explicit EventLoop(Traffic& traffic, Nanos transit = 0) : traffic_(traffic), transit_(transit) {}

  Caller& add(Caller caller) {
    caller.sends_at = traffic_.now + pause_of(caller);
    return callers_.emplace_back(std::move(caller));
  }
  void add_readers(size_t count, const std::string& key = "k") {
    for (size_t reader = 0; reader < count; ++reader)
      add({"web", "get", key, 8 * kMicrosecond, kMillisecond});
  }
  // The next turn takes this much longer, as after a fork.
  void stall(Nanos duration) { stall_ = duration; }
  // Calls of this client cost what they do, and are not captured.
  void hide(std::string name) { hidden_ = std::move(name); }

  void run(Nanos duration) {
    for (const Nanos end = traffic_.now + duration; traffic_.now < end;) {
      const Nanos first = std::ranges::min_element(callers_, {}, &Caller::sends_at)->sends_at;
      traffic_.wait(std::clamp(first, traffic_.now, end) - traffic_.now);
      std::vector<Caller*> ready;
      Nanos busy = 15 * kMicrosecond + std::exchange(stall_, 0);
      for (Caller& caller : callers_) {
        if (caller.sends_at > traffic_.now) continue;
        ready.push_back(&caller);
        busy += caller.cost;
        caller.spent += caller.cost;
      }
      traffic_.wait(busy);
      std::ranges::shuffle(ready, random_);
      for (Caller* caller : ready) answer(*caller);
    }
  }

 private:
  Nanos pause_of(const Caller& caller) {
    return transit_ + 20 * kMicrosecond + std::uniform_int_distribution<Nanos>(0, 2 * caller.pause)(random_);
  }

  void answer(Caller& caller) {
    traffic_.wait(4 * kMicrosecond);
    if (caller.name != hidden_) {
      traffic_.use(0, 0, caller.name);
      traffic_.call(find_command(caller.command), caller.key, caller.sends_at - transit_);
    }
    caller.sends_at = --caller.calls_left > 0 ? traffic_.now + pause_of(caller) : INT64_MAX;
  }

  Traffic& traffic_;
  Nanos transit_;
  Nanos stall_ = 0;
  std::string hidden_;
  std::deque<Caller> callers_;
  std::mt19937 random_{1};
};

}  // namespace keyheat::test
