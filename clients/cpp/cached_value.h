// A cached value, its metadata and its reference count in one allocation, since CPU cache misses dominate the
// cost of a hit.
#pragma once

#include <atomic>
#include <list>

#include "clients/cpp/client.h"
#include "core/hash.h"
#include "core/time.h"

namespace keyheat {

struct CachedValue : std::enable_shared_from_this<CachedValue> {
  using Queue = std::list<std::shared_ptr<CachedValue>>;

  // For a set of pointers that is searched by key.
  struct ByKey {
    using is_transparent = void;
    static std::string_view key_of(std::string_view name) { return name; }
    static std::string_view key_of(const CachedValue* value) { return value->key; }
    size_t operator()(const auto& item) const { return hash_bytes(key_of(item)); }
    bool operator()(const auto& a, const auto& b) const { return key_of(a) == key_of(b); }
  };

  CachedValue(std::string_view name, std::optional<std::string> loaded)
      : key(name), exists(loaded.has_value()), text(std::move(loaded).value_or("")) {}

  FleetClient::Value share() const {
    return exists ? FleetClient::Value(shared_from_this(), &text) : nullptr;
  }

  const std::string key;
  const bool exists;
  std::atomic<uint64_t> hits = 0;  // Since they were last reported.
  Nanos loaded_at = 0;
  Nanos expires_at = 0;
  Nanos doubt_lifetime = 0;
  const std::string text;
  Queue::iterator position;
};

}  // namespace keyheat
