// Keeps a member's copy of the fleet's rules in sync with the store. Members copy the latest version to every
// shard that lacks it, so the rules survive a restart of the store.
#pragma once

#include <mutex>

#include "fleet/store/store_client.h"

namespace keyheat {

class RulesSync {
 public:
  // For any thread. The rules to install if the store has none.
  void set_built_in(std::string limits);
  // For any thread. Queues an agent's rules file for publishing, at startup or after it has `changed`.
  void set_file(std::string yaml, std::string limits, bool changed);

  // These are for the reporter's thread. They return whether the copy has changed, and throw a Failure.
  bool publish_file(StoreClient& store);
  bool reconcile(StoreClient& store, size_t shard, const RulesVersion& stored);
  const StoredRules& rules() const { return rules_; }

 private:
  struct RulesFile {
    std::string yaml;
    std::string limits;
    std::string digest;
    bool changed = false;
  };

  bool adopt(StoredRules rules);

  std::mutex mutex_;
  std::optional<RulesFile> unpublished_;
  std::string built_in_;

  std::optional<RulesFile> published_;
  StoreTime published_at_ = 0;
  StoredRules rules_;
};

}  // namespace keyheat
