// Splits counts by part and into batches.
#include "fleet/store/backlog.h"

#include "core/key_name.h"
#include "fleet/store/parts.h"

namespace keyheat {
namespace {

constexpr size_t kBytesPerReport = 96;  // Besides the name.

}  // namespace

size_t Backlog::add(const Outbox::Counts& counts, size_t parts, Nanos now) {
  size_t dropped = 0;
  const auto drop_while = [&](size_t part, auto is_surplus) {
    while (!queues_[part].empty() && is_surplus(queues_[part].front())) dropped += pop(part);
  };
  for (size_t part = 0; part < queues_.size(); ++part)
    drop_while(part, [&](const Entry& entry) {
      return parts != queues_.size() || now - entry.made_at > kLongestWait;
    });
  queues_.resize(parts);

  std::vector<Entry*> open(parts);
  for (size_t measure = 0; measure < counts.size(); ++measure) {
    for (const auto& [key, tally] : counts[measure]) {
      std::string name = escape(key);
      const size_t part = part_of(name, parts);
      if (open[part] == nullptr || open[part]->reports == kMaxReportsInABatch)
        open[part] = &queues_[part].emplace_back(Entry{.fields = {{"batch", ++batches_}}, .made_at = now});
      ++open[part]->reports;
      open[part]->bytes += name.size() + kBytesPerReport;
      bytes_ += name.size() + kBytesPerReport;
      StoreJson& reports = open[part]->fields[kMeasureNames[measure]];
      reports.push_back(std::move(name));
      const auto whole = static_cast<int64_t>(tally.amount);
      reports.push_back(static_cast<double>(whole) == tally.amount ? StoreJson(whole)
                                                                   : StoreJson(tally.amount));
      reports.push_back(tally.since / kMillisecond);
    }
  }
  while (bytes_ > kMaxBytes) {
    const auto longest =
        std::ranges::max_element(queues_, {}, [](const auto& queue) { return queue.size(); });
    dropped += pop(static_cast<size_t>(longest - queues_.begin()));
  }
  return dropped;
}

size_t Backlog::pop(size_t part) {
  const size_t reports = queues_[part].front().reports;
  bytes_ -= queues_[part].front().bytes;
  queues_[part].pop_front();
  return reports;
}

}  // namespace keyheat
