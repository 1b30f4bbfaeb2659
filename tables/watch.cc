// Adding rows up, and handing watches to the workers.
#include "tables/watch.h"

namespace keyheat {

void WatchRows::add(WatchRows&& other) {  // NOLINT(*-rvalue-reference-param-not-moved): its rows are
  omitted_calls += other.omitted_calls;
  for (auto& [id, added] : other.rows) {
    const auto known = rows.find(id);
    if (known == rows.end()) {
      rows.size() < kMax ? void(rows.emplace(id, std::move(added))) : void(omitted_calls += added.calls);
      continue;
    }
    WatchRow& row = known->second;
    row.calls += added.calls;
    row.errors += added.errors;
    row.bytes_in += added.bytes_in;
    row.bytes_out += added.bytes_out;
    row.latency += added.latency;
    row.max_latency = std::max(row.max_latency, added.max_latency);
  }
}

void Watches::add(std::shared_ptr<Watch> watch) {
  const std::scoped_lock lock(mutex_);
  all_.push_back(std::move(watch));
  is_empty_ = false;
}

std::vector<std::shared_ptr<Watch>> Watches::open_at(Nanos now) {
  if (is_empty_) return {};
  const std::scoped_lock lock(mutex_);
  // Another worker may be some way behind this one.
  std::erase_if(all_, [&](const auto& watch) { return watch->is_over(now - Watch::kPatience); });
  is_empty_ = all_.empty();
  std::vector<std::shared_ptr<Watch>> open = all_;
  std::erase_if(open, [&](const auto& watch) { return now < watch->from() || watch->is_over(now); });
  return open;
}

}  // namespace keyheat
