// The whole names of the latest keys whose stored names are cut, since the store needs exact names. It is
// thread safe.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "core/key_name.h"

namespace keyheat {

class LongNames {
 public:
  void add(std::string_view stored, std::string_view whole) {
    const std::scoped_lock lock(mutex_);
    auto& [newer, older] = generations_;
    if (newer.size() == kGenerationSize) older = std::exchange(newer, {});
    newer.try_emplace(hash_bytes(stored), whole);
  }

  std::optional<std::string> find(std::string_view stored) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& names : generations_) {
      if (const auto found = names.find(hash_bytes(stored)); found != names.end()) return found->second;
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kGenerationSize = 4096;

  mutable std::mutex mutex_;
  std::array<absl::flat_hash_map<uint64_t, std::string, Prehashed>, 2> generations_;
};

}  // namespace keyheat
