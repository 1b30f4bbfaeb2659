// Publishes, fetches and copies rules. Only the home shard assigns version numbers.
#include "fleet/store/rules_sync.h"

#include <fmt/format.h>

#include "core/hash.h"

namespace keyheat {

void RulesSync::set_built_in(std::string limits) {
  const std::scoped_lock lock(mutex_);
  built_in_ = std::move(limits);
}

void RulesSync::set_file(std::string yaml, std::string limits, bool changed) {
  std::string digest = fmt::format("{:016x}", hash_bytes(yaml, 0));
  const std::scoped_lock lock(mutex_);
  unpublished_ = {std::move(yaml), std::move(limits), std::move(digest), changed};
}

bool RulesSync::publish_file(StoreClient& store) {
  std::unique_lock lock(mutex_);
  if (!unpublished_) return false;
  const RulesFile file = *unpublished_;
  lock.unlock();
  StoredRules answer = read_rules(store.ask(kHomeShard, {{"op", "set_rules"},
                                                         {"yaml", file.yaml},
                                                         {"limits", file.limits},
                                                         {"file", file.digest},
                                                         {"changed", file.changed}}));
  lock.lock();
  if (unpublished_ && unpublished_->digest == file.digest) unpublished_.reset();
  lock.unlock();
  published_ = file;
  published_at_ = answer.version.set_at;
  return adopt(std::move(answer));
}

bool RulesSync::reconcile(StoreClient& store, size_t shard, const RulesVersion& stored) {
  if (stored > rules_.version) return adopt(read_rules(store.ask(shard, {{"op", "rules"}})));
  if (rules_.version.number < 0) {
    const std::scoped_lock lock(mutex_);
    if (!built_in_.empty()) rules_ = {.version = {0, 0}, .limits = built_in_};
  }
  if (stored < rules_.version) store.ask(shard, copy_rules_request(rules_));
  return false;
}

bool RulesSync::adopt(StoredRules rules) {
  if (rules.version <= rules_.version) return false;
  rules_ = std::move(rules);
  // The file went to a store that had just lost its rules, and another member has put the older ones back.
  if (published_ && rules_.version.set_at < published_at_ &&
      rules_.files.find(published_->digest) == std::string::npos) {
    const std::scoped_lock lock(mutex_);
    if (!unpublished_) unpublished_ = published_;
  }
  return true;
}

}  // namespace keyheat
