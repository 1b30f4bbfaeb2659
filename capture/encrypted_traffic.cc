// Buckets of 5 s, like those of a report's span.
#include "capture/encrypted_traffic.h"

#include <algorithm>

namespace keyheat {
namespace {

constexpr Nanos kBucketLength = 5 * kSecond;
constexpr Nanos kSpan = 60 * kSecond;

}  // namespace

void EncryptedTraffic::add(const ServerId& server, std::shared_ptr<const Program> program, uint64_t bytes,
                           bool is_read, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (buckets_.empty() || now - buckets_.back().start >= kBucketLength)
    buckets_.push_back({now - now % kBucketLength});
  while (now - buckets_.front().start >= kSpan) buckets_.pop_front();
  Bucket& bucket = buckets_.back();
  const uint64_t id = server.hash();
  if (bucket.bytes_by_server.size() >= kMaxRows && !bucket.bytes_by_server.contains(id)) return;
  bucket.bytes_by_server[id] += bytes;
  if (is_read) return;
  if (program && bucket.unread.size() >= kMaxRows && !bucket.unread.contains({id, program->hash}))
    program = nullptr;
  bucket.unread.try_emplace({id, program ? program->hash : 0}, UnreadTraffic{id, program})
      .first->second.bytes += bytes;
}

std::vector<UnreadTraffic> EncryptedTraffic::unread(Nanos now) const {
  Rows sums;
  std::map<uint64_t, uint64_t> bytes_by_server;
  const std::scoped_lock lock(mutex_);
  for (const Bucket& bucket : buckets_) {
    if (now - bucket.start >= kSpan) continue;
    for (const auto& [server, bytes] : bucket.bytes_by_server) bytes_by_server[server] += bytes;
    for (const auto& [key, row] : bucket.unread)
      sums.try_emplace(key, UnreadTraffic{row.server, row.program}).first->second.bytes += row.bytes;
  }
  std::vector<UnreadTraffic> rows;
  for (auto& [key, row] : sums) {
    row.share = static_cast<double>(row.bytes) / static_cast<double>(bytes_by_server[row.server]);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), &UnreadTraffic::bytes);
  return rows;
}

}  // namespace keyheat
