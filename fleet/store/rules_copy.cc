// Only the home part numbers new versions.
#include "fleet/store/rules_copy.h"

#include <fmt/format.h>

#include "core/hash.h"

namespace keyheat {

void RulesCopy::set_built_in(std::string limits) {
  const std::scoped_lock lock(mutex_);
  built_in_ = std::move(limits);
}

void RulesCopy::offer(std::string yaml, std::string limits, bool changed) {
  std::string digest = fmt::format("{:016x}", hash_bytes(yaml, 0));
  const std::scoped_lock lock(mutex_);
  waiting_ = {std::move(yaml), std::move(limits), std::move(digest), changed};
}

bool RulesCopy::publish_offer(StoreLink& store) {
  std::unique_lock lock(mutex_);
  if (!waiting_) return false;
  const Offer offer = *waiting_;
  lock.unlock();
  StoredRules answer = read_rules(store.ask(kHomePart, {{"op", "set_rules"},
                                                        {"yaml", offer.yaml},
                                                        {"limits", offer.limits},
                                                        {"file", offer.digest},
                                                        {"changed", offer.changed}}));
  lock.lock();
  if (waiting_ && waiting_->digest == offer.digest) waiting_.reset();
  lock.unlock();
  published_ = offer;
  published_at_ = answer.version.set_at;
  return adopt(std::move(answer));
}

bool RulesCopy::reconcile(StoreLink& store, size_t part, const RulesVersion& stored) {
  if (stored > rules_.version) return adopt(read_rules(store.ask(part, {{"op", "rules"}})));
  if (rules_.version.number < 0) {
    const std::scoped_lock lock(mutex_);
    if (!built_in_.empty()) rules_ = {.version = {0, 0}, .limits = built_in_};
  }
  if (stored < rules_.version) store.ask(part, copy_rules_request(rules_));
  return false;
}

bool RulesCopy::adopt(StoredRules rules) {
  if (rules.version <= rules_.version) return false;
  rules_ = std::move(rules);
  // The file went to a store that had just lost its rules, and another member has put the older ones back.
  if (published_ && rules_.version.set_at < published_at_ &&
      rules_.files.find(published_->digest) == std::string::npos) {
    const std::scoped_lock lock(mutex_);
    if (!waiting_) waiting_ = published_;
  }
  return true;
}

}  // namespace keyheat
