// The last minute's TLS bytes on Redis ports, by server and program. Any thread may call it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/program.h"
#include "core/address.h"
#include "core/time.h"

namespace keyheat {

// What one program has exchanged with one server over TLS that was not read.
struct UnreadTraffic {
  uint64_t server = 0;                     // The hash of its ServerId.
  std::shared_ptr<const Program> program;  // Null for those that are not known.
  uint64_t bytes = 0;
  double share = 0;  // Of all the server's TLS bytes that this host has seen.
};

class EncryptedTraffic {
 public:
  // Past this many in one bucket, further programs count as not known.
  static constexpr size_t kMaxRows = 1024;

  void add(const ServerId& server, std::shared_ptr<const Program> program, uint64_t bytes, bool is_read,
           Nanos now);
  // Most bytes first.
  std::vector<UnreadTraffic> unread(Nanos now) const;

 private:
  using Rows = std::map<std::pair<uint64_t, uint64_t>, UnreadTraffic>;
  struct Bucket {
    Nanos start;
    Rows unread;
    std::map<uint64_t, uint64_t> bytes_by_server;
  };

  mutable std::mutex mutex_;
  std::deque<Bucket> buckets_;
};

}  // namespace keyheat
