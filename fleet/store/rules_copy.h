// A member's copy of the fleet's rules. The latest version spreads through the members to every part of the
// store, and so outlives a restart of it.
#pragma once

#include <mutex>

#include "fleet/store/store_link.h"

namespace keyheat {

class RulesCopy {
 public:
  // For any thread. Rules for a store that has none at all.
  void set_built_in(std::string limits);
  // For any thread. An agent's own file, as it starts or after it has `changed`.
  void offer(std::string yaml, std::string limits, bool changed);

  // These are for the reporter's thread. They return whether the copy has changed, and throw a Failure.
  bool publish_offer(StoreLink& store);
  bool reconcile(StoreLink& store, size_t part, const RulesVersion& stored);
  const StoredRules& rules() const { return rules_; }

 private:
  struct Offer {
    std::string yaml;
    std::string limits;
    std::string digest;
    bool changed = false;
  };

  bool adopt(StoredRules rules);

  std::mutex mutex_;
  std::optional<Offer> waiting_;
  std::string built_in_;

  std::optional<Offer> published_;
  StoreTime published_at_ = 0;
  StoredRules rules_;
};

}  // namespace keyheat
