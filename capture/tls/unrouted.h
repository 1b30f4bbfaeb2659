// Holds the records of TLS streams whose socket is not known yet, until their route comes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bpf/tap.h"
#include "core/time.h"

namespace keyheat {

class UnroutedRecords {
 public:
  static constexpr size_t kMaxBytes = 8 << 20;
  static constexpr Nanos kMaxWait = 10 * kSecond;

  struct Held {
    tap_record record;
    std::string payload;
  };

  // False if there is no room for it.
  bool add(const tap_record& record, std::string_view payload) {
    if (bytes_ + sizeof(Held) + payload.size() > kMaxBytes) return false;
    bytes_ += sizeof(Held) + payload.size();
    held_[record.flow].push_back({record, std::string(payload)});
    return true;
  }

  std::vector<Held> take(uint64_t flow) {
    auto node = held_.extract(flow);
    if (!node) return {};
    for (const Held& held : node.mapped()) bytes_ -= sizeof(Held) + held.payload.size();
    return std::move(node.mapped());
  }

  // Drops the streams that have waited too long, and returns how many records they had.
  size_t expire(Nanos now) {
    size_t count = 0;
    for (auto entry = held_.begin(); entry != held_.end();) {
      const auto& [flow, records] = *entry++;
      if (now - static_cast<Nanos>(records.front().record.time_ns) > kMaxWait) count += take(flow).size();
    }
    return count;
  }

 private:
  std::map<uint64_t, std::vector<Held>> held_;
  size_t bytes_ = 0;
};

}  // namespace keyheat
