// Splits counts by shard and into batches.
#include "fleet/store/backlog.h"

#include "core/key_name.h"
#include "fleet/store/shards.h"

namespace keyheat {
namespace {

constexpr size_t kBytesPerReport = 96;  // Besides the name.

}  // namespace

size_t Backlog::add(const ReportBuffer::Counts& counts, size_t shards, Nanos now, bool is_own) {
  size_t dropped = 0;
  const auto drop_while = [&](size_t shard, auto should_drop) {
    while (!queues_[shard].empty() && should_drop(queues_[shard].front())) dropped += pop(shard);
  };
  for (size_t shard = 0; shard < queues_.size(); ++shard)
    drop_while(shard, [&](const Entry& entry) {
      return shards != queues_.size() || now - entry.created_at > kMaxAge;
    });
  queues_.resize(shards);

  std::vector<Entry*> open(shards);
  for (size_t measure = 0; measure < counts.size(); ++measure) {
    for (const auto& [key, count] : counts[measure]) {
      std::string name = escape(key);
      const size_t shard = shard_of(name, shards);
      if (open[shard] == nullptr || open[shard]->reports == kMaxReportsPerBatch) {
        open[shard] =
            &queues_[shard].emplace_back(Entry{.fields = {{"batch", ++batches_}}, .created_at = now});
        if (is_own) open[shard]->fields["own"] = true;
      }
      ++open[shard]->reports;
      open[shard]->bytes += name.size() + kBytesPerReport;
      bytes_ += name.size() + kBytesPerReport;
      StoreJson& reports = open[shard]->fields[std::string(kMeasures[measure].name)];
      reports.push_back(std::move(name));
      const auto whole = static_cast<int64_t>(count.amount);
      reports.push_back(static_cast<double>(whole) == count.amount ? StoreJson(whole)
                                                                   : StoreJson(count.amount));
      reports.push_back(count.since / kMillisecond);
    }
  }
  while (bytes_ > kMaxBytes) {
    const auto longest =
        std::ranges::max_element(queues_, {}, [](const auto& queue) { return queue.size(); });
    dropped += pop(static_cast<size_t>(longest - queues_.begin()));
  }
  return dropped;
}

size_t Backlog::pop(size_t shard) {
  const size_t reports = queues_[shard].front().reports;
  bytes_ -= queues_[shard].front().bytes;
  queues_[shard].pop_front();
  return reports;
}

}  // namespace keyheat
