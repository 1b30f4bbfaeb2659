// Chooses from an agent's batches the counts that its fleet should hear of. It is not thread safe.
#pragma once

#include "core/name_policy.h"
#include "detect/gate.h"
#include "detect/rules.h"
#include "fleet/agent/long_names.h"
#include "fleet/store/report_buffer.h"

namespace keyheat {

class KeyReporter {
 public:
  static constexpr size_t kMaxFollowed = 65536;

  KeyReporter(ReportBuffer& buffer, const LongNames& long_names, NamePolicy names)
      : buffer_(buffer), long_names_(long_names), names_(std::move(names)) {}

  void set_rules(std::shared_ptr<const RuleSet> rules);
  // `is_member` is by the batch's servers.
  void on_batch(const Batch& batch, const Merged& merged, const std::vector<bool>& is_member);
  void forget_quiet(Nanos now);

 private:
  // A key that has lately passed the gate. All of its load is reported, so that a window has no holes.
  struct Key {
    PerMeasure<Nanos> until;
    Nanos last_tick = 0;
    uint32_t ticks = 0;
    std::optional<bool> is_withheld;
  };

  Key* follow(const Batch& batch, size_t row, const Merged& merged, bool even_if_quiet);
  void report(const Batch& batch, size_t row, Key* key, bool has_rule);

  ReportBuffer& buffer_;
  const LongNames& long_names_;
  NamePolicy names_;
  std::shared_ptr<const RuleSet> rules_;
  Gate gate_;
  Followed<Key> followed_;
  std::vector<Nanos> first_event_;  // By the keys of the batch at hand.
  std::vector<Load> uncounted_;     // Likewise, or empty.
};

}  // namespace keyheat
