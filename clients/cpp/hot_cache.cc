// A value is stored only if its key's version has not changed since the load began, which rejects stale
// loads.
#include "clients/cpp/hot_cache.h"

namespace keyheat {
namespace {

using Lookup = FleetClient::Lookup;
using Ticket = FleetClient::Ticket;
using Value = FleetClient::Value;

constexpr double kMinJitter = 0.6;

}  // namespace

HotCache::HotCache(const FleetClient::Options& options, ReportBuffer& buffer, Clock clock)
    : max_entries_(options.most_entries),
      max_bytes_(options.max_bytes),
      lifetime_(options.lifetime.count() * kMillisecond),
      doubt_lifetime_(std::min(options.lifetime, options.lifetime_in_doubt).count() * kMillisecond),
      now_(clock),
      buffer_(buffer),
      reported_at_(now_()) {}

HotCache::Entry* HotCache::find(std::string_view key) {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

bool HotCache::is_hot(std::string_view key) {
  const std::scoped_lock lock(lock_.own_stripe());
  return find(key) != nullptr;
}

CachedValue* HotCache::find_value(std::string_view key) {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : *found;
}

Lookup HotCache::look_up(std::string_view key) {
  if (CachedValue* value = find_value(key); value != nullptr && now_() < deadline(*value)) {
    value->hits.fetch_add(1, std::memory_order_relaxed);
    return {.hit = true, .value = value->share()};
  }
  const Entry* entry = find(key);
  return {.ticket = entry == nullptr ? Ticket() : Ticket{entry->version, now_()}};
}

Lookup HotCache::get(std::string_view key) {
  const std::scoped_lock lock(lock_.own_stripe());
  return look_up(key);
}

bool HotCache::set_if_hot(std::string_view key, std::optional<std::string> text, const Ticket& ticket) {
  if (ticket.version == 0) return false;
  const auto value = std::make_shared<CachedValue>(key, std::move(text));
  const std::scoped_lock lock(lock_);
  return store(value, ticket);
}

bool HotCache::store(const std::shared_ptr<CachedValue>& value, const Ticket& ticket) {
  const Entry* entry = find(value->key);
  const size_t size = value->text.size();
  if (entry == nullptr || entry->version != ticket.version || size > max_bytes_ || max_entries_ == 0)
    return false;
  if (CachedValue* previous = find_value(value->key)) drop(*previous);
  while (stored_.size() >= max_entries_ || bytes_ + size > max_bytes_) drop(*stored_.front());
  const double jitter = std::uniform_real_distribution(kMinJitter, 1.0)(random_);
  const auto shortened = [&](Nanos lifetime) {
    return static_cast<Nanos>(static_cast<double>(lifetime) * jitter);
  };
  value->loaded_at = ticket.taken_at_ns;
  value->doubt_lifetime = shortened(doubt_lifetime_);
  value->expires_at =
      value->loaded_at + (value->loaded_at > trusted_since_ ? shortened(lifetime_) : value->doubt_lifetime);
  value->position = stored_.insert(stored_.end(), value);
  values_.insert(value.get());
  bytes_ += size;
  return true;
}

void HotCache::drop(CachedValue& value) {
  report(value);
  bytes_ -= value.text.size();
  values_.erase(&value);
  stored_.erase(value.position);
}

void HotCache::invalidate(std::string_view key, Entry& entry) {
  if (CachedValue* value = find_value(key)) drop(*value);
  entry = {.version = ++versions_};
}

Value HotCache::get_or_load(std::string_view key, const FleetClient::Loader& load) {
  std::shared_ptr<PendingLoad> awaited;
  while (true) {
    if (Lookup found = get(key); found.hit || found.ticket.version == 0)
      return found.hit ? std::move(found.value) : std::make_shared<CachedValue>("", load())->share();
    std::unique_lock lock(lock_);
    Entry* entry = find(key);
    const Lookup found = look_up(key);
    if (found.hit || entry == nullptr) continue;
    // Callers wait for a slow load only as long as the shorter lifetime, and then start another.
    const Nanos timeout =
        entry->pending ? entry->pending->ticket.taken_at_ns + doubt_lifetime_ - found.ticket.taken_at_ns : 0;
    if (timeout <= 0) {
      const auto pending = std::make_shared<PendingLoad>();
      pending->ticket = found.ticket;
      pending->timed_out = std::exchange(entry->pending, pending);
      lock.unlock();
      return run_load(key, pending, load);
    }
    if (!awaited || awaited->ticket.version != entry->version) {
      awaited = entry->pending;
      ++reported_hits_;
      buffer_.count(Measure::kAccesses, key, 1, found.ticket.taken_at_ns);
    }
    lock.unlock();
    std::unique_lock waiting(awaited->mutex);
    if (!awaited->finished.wait_for(waiting, std::chrono::nanoseconds(timeout),
                                    [&] { return awaited->is_finished; }))
      continue;
    if (const std::optional<Value>& value = awaited->value) return *value;
    waiting.unlock();
    awaited.reset();
  }
}

Value HotCache::run_load(std::string_view key, const std::shared_ptr<PendingLoad>& pending,
                         const FleetClient::Loader& load) {
  try {
    const auto value = std::make_shared<CachedValue>(key, load());
    finish_load(key, pending, value);
    return value->share();
  } catch (...) {
    finish_load(key, pending, nullptr);
    throw;
  }
}

void HotCache::finish_load(std::string_view key, std::shared_ptr<PendingLoad> pending,
                           const std::shared_ptr<CachedValue>& value) {
  {
    const std::scoped_lock lock(lock_);
    if (Entry* entry = find(key); entry != nullptr && entry->pending == pending) entry->pending.reset();
    const CachedValue* other = find_value(key);
    if (value && (other == nullptr || other->loaded_at <= pending->ticket.taken_at_ns))
      store(value, pending->ticket);
  }
  while (const std::shared_ptr<PendingLoad> ending = std::exchange(pending, nullptr)) {
    const std::scoped_lock lock(ending->mutex);
    if (std::exchange(ending->is_finished, true)) return;
    if (value) ending->value = value->share();
    ending->finished.notify_all();
    pending = std::move(ending->timed_out);
  }
}

bool HotCache::remove(std::string_view key) {
  {
    const std::scoped_lock lock(removals_mutex_);
    removals_.add(hash_bytes(key), monotonic_now());
  }
  if (!is_hot(key)) return false;
  on_invalidate(std::string(key));
  return true;
}

void HotCache::report(CachedValue& value) {
  if (value.hits.load(std::memory_order_relaxed) == 0) return;
  const uint64_t hits = value.hits.exchange(0, std::memory_order_relaxed);
  reported_hits_ += hits;
  const auto count = [&](Measure measure, uint64_t amount) {
    if (amount > 0) buffer_.count(measure, value.key, static_cast<double>(amount), reported_at_);
  };
  count(Measure::kAccesses, hits);
  count(Measure::kBytes, hits * value.text.size());
  count(Measure::kMisses, value.exists ? 0 : hits);
}

void HotCache::report_hits() {
  const Nanos now = now_();
  const auto oldest_has_expired = [&] { return !stored_.empty() && now >= deadline(*stored_.front()); };
  {
    const std::scoped_lock lock(lock_.writer_mutex());
    for (const auto& value : stored_) report(*value);
    reported_at_ = now;
    if (!oldest_has_expired()) return;
  }
  const std::scoped_lock lock(lock_);
  while (oldest_has_expired()) drop(*stored_.front());
}

FleetClient::Status HotCache::status() {
  const std::scoped_lock lock(lock_.writer_mutex());
  FleetClient::Status status{.in_doubt = now_() >= trusted_until_,
                             .hot_keys = entries_.size(),
                             .entries = stored_.size(),
                             .bytes = bytes_,
                             .hits = reported_hits_};
  for (const auto& value : stored_) status.hits += value->hits.load(std::memory_order_relaxed);
  return status;
}

void HotCache::on_hot(const HotKey& key, Nanos clock_offset) {
  if (is_hot(key.key)) return;
  const std::scoped_lock lock(lock_);
  entries_[key.key].version = ++versions_;
  const std::scoped_lock removals_lock(removals_mutex_);
  if (removals_.has_since(hash_bytes(key.key), key.since * kMillisecond + clock_offset))
    buffer_.invalidate(key.key);
}

void HotCache::on_cold(const std::string& key) {
  const std::scoped_lock lock(lock_);
  if (CachedValue* value = find_value(key)) drop(*value);
  entries_.erase(key);
}

void HotCache::on_invalidate(const std::string& key) {
  const std::scoped_lock lock(lock_);
  if (Entry* entry = find(key)) invalidate(key, *entry);
}

void HotCache::on_flush() {
  const std::scoped_lock lock(lock_);
  for (auto& [key, entry] : entries_) invalidate(key, entry);
}

void HotCache::on_trust(Nanos until) {
  const Nanos now = now_();
  if (until <= now) {
    trusted_until_ = std::min(trusted_until_.load(), now);
  } else if (trusted_until_ > now) {
    trusted_until_ = until;
  } else {
    // Values that were cached while the fleet was in doubt keep their short lifetime.
    const std::scoped_lock lock(lock_);
    for (const auto& value : stored_) value->expires_at = deadline(*value);
    trusted_since_ = now;
    trusted_until_ = until;
  }
}

}  // namespace keyheat
