// Answers the questions that need the key secret: a watch, and the real name behind a masked one.
#pragma once

#include <deque>

#include "agent/snapshots.h"
#include "exporter/json.h"

namespace keyheat {

// Any thread may use it.
class Questions {
 public:
  static constexpr size_t kMaxWatches = 8;
  static constexpr size_t kMaxRemembered = 10'000;

  // `view` has the secret, and the pods.
  Questions(Hub& hub, Snapshots& snapshots, const View& view)
      : hub_(hub), snapshots_(snapshots), view_(view) {}

  // See ui/watch_session.cc and cli/unmask.cc for the other side. A refusal is an answer with `error`.
  Json answer(const Json& question);
  // Keeps a finding's names, in memory only, so that they can be unmasked after it has ended.
  void remember(const Finding& finding);

 private:
  struct Open {
    std::shared_ptr<Watch> watch;
    Health health_before;
  };
  struct Name {
    enum class Kind : uint8_t { kKey, kTag, kClient };
    Kind kind;
    std::string bytes;
  };

  Json watch(const Json& question);
  Open open(const Json& question);
  WatchFilter filter_of(const Json& given);
  Json rows_json(const WatchRows& rows, const Json& question);
  Json unmask(const std::string& masked);
  Health health();
  static void add_names(const Finding& finding, std::deque<Name>& names);

  Hub& hub_;
  Snapshots& snapshots_;
  const View& view_;
  std::mutex watches_mutex_;
  std::map<std::string, Open> watches_;  // By the id that the asker chose.
  std::mutex names_mutex_;
  std::deque<Name> remembered_;
};

}  // namespace keyheat
