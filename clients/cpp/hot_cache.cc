// A value is stored only under the version that its load began with, which is what keeps stale loads out.
#include "clients/cpp/hot_cache.h"

namespace keyheat {
namespace {

using Lookup = FleetClient::Lookup;
using Ticket = FleetClient::Ticket;
using Value = FleetClient::Value;

constexpr double kMinJitter = 0.6;

}  // namespace

HotCache::HotCache(const FleetClient::Options& options, Outbox& outbox, Clock clock)
    : most_entries_(options.most_entries),
      most_bytes_(options.max_bytes),
      lifetime_(options.lifetime.count() * kMillisecond),
      doubt_lifetime_(std::min(options.lifetime, options.lifetime_in_doubt).count() * kMillisecond),
      now_(clock),
      outbox_(outbox),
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
  return keep(value, ticket);
}

bool HotCache::keep(const std::shared_ptr<CachedValue>& value, const Ticket& ticket) {
  const Entry* entry = find(value->key);
  const size_t size = value->text.size();
  if (entry == nullptr || entry->version != ticket.version || size > most_bytes_ || most_entries_ == 0)
    return false;
  if (CachedValue* former = find_value(value->key)) drop(*former);
  while (stored_.size() >= most_entries_ || bytes_ + size > most_bytes_) drop(*stored_.front());
  const double jitter = std::uniform_real_distribution(kMinJitter, 1.0)(random_);
  const auto shortened = [&](Nanos lifetime) {
    return static_cast<Nanos>(static_cast<double>(lifetime) * jitter);
  };
  value->loaded_at = ticket.taken_at_ns;
  value->doubt_lifetime = shortened(doubt_lifetime_);
  value->expires_at =
      value->loaded_at + (value->loaded_at > trusted_since_ ? shortened(lifetime_) : value->doubt_lifetime);
  value->place = stored_.insert(stored_.end(), value);
  values_.insert(value.get());
  bytes_ += size;
  return true;
}

void HotCache::drop(CachedValue& value) {
  report(value);
  bytes_ -= value.text.size();
  values_.erase(&value);
  stored_.erase(value.place);
}

void HotCache::outdate(std::string_view key, Entry& entry) {
  if (CachedValue* value = find_value(key)) drop(*value);
  entry = {.version = ++versions_};
}

Value HotCache::get_or_load(std::string_view key, const FleetClient::Loader& load) {
  std::shared_ptr<Flight> awaited;
  while (true) {
    if (Lookup found = get(key); found.hit || found.ticket.version == 0)
      return found.hit ? std::move(found.value) : std::make_shared<CachedValue>("", load())->share();
    std::unique_lock lock(lock_);
    Entry* entry = find(key);
    const Lookup found = look_up(key);
    if (found.hit || entry == nullptr) continue;
    // A load that hangs is not waited for past the shortest life that its value could have.
    const Nanos patience =
        entry->flight ? entry->flight->ticket.taken_at_ns + doubt_lifetime_ - found.ticket.taken_at_ns : 0;
    if (patience <= 0) {
      const auto flight = std::make_shared<Flight>();
      flight->ticket = found.ticket;
      flight->overdue = std::exchange(entry->flight, flight);
      lock.unlock();
      return lead(key, flight, load);
    }
    if (!awaited || awaited->ticket.version != entry->version) {
      awaited = entry->flight;
      ++reported_hits_;
      outbox_.count(Measure::kAccesses, key, 1, found.ticket.taken_at_ns);
    }
    lock.unlock();
    std::unique_lock waiting(awaited->mutex);
    if (!awaited->landed.wait_for(waiting, std::chrono::nanoseconds(patience),
                                  [&] { return awaited->is_over; }))
      continue;
    if (const std::optional<Value>& value = awaited->value) return *value;
    waiting.unlock();
    awaited.reset();
  }
}

Value HotCache::lead(std::string_view key, const std::shared_ptr<Flight>& flight,
                     const FleetClient::Loader& load) {
  try {
    const auto value = std::make_shared<CachedValue>(key, load());
    land(key, flight, value);
    return value->share();
  } catch (...) {
    land(key, flight, nullptr);
    throw;
  }
}

void HotCache::land(std::string_view key, std::shared_ptr<Flight> flight,
                    const std::shared_ptr<CachedValue>& value) {
  {
    const std::scoped_lock lock(lock_);
    if (Entry* entry = find(key); entry != nullptr && entry->flight == flight) entry->flight.reset();
    const CachedValue* other = find_value(key);
    if (value && (other == nullptr || other->loaded_at <= flight->ticket.taken_at_ns))
      keep(value, flight->ticket);
  }
  while (const std::shared_ptr<Flight> ending = std::exchange(flight, nullptr)) {
    const std::scoped_lock lock(ending->mutex);
    if (std::exchange(ending->is_over, true)) return;
    if (value) ending->value = value->share();
    ending->landed.notify_all();
    flight = std::move(ending->overdue);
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
    if (amount > 0) outbox_.count(measure, value.key, static_cast<double>(amount), reported_at_);
  };
  count(Measure::kAccesses, hits);
  count(Measure::kBytes, hits * value.text.size());
  count(Measure::kMisses, value.exists ? 0 : hits);
}

void HotCache::report_hits() {
  const Nanos now = now_();
  const auto oldest_is_over = [&] { return !stored_.empty() && now >= deadline(*stored_.front()); };
  {
    const std::scoped_lock lock(lock_.gate());
    for (const auto& value : stored_) report(*value);
    reported_at_ = now;
    if (!oldest_is_over()) return;
  }
  const std::scoped_lock lock(lock_);
  while (oldest_is_over()) drop(*stored_.front());
}

FleetClient::Status HotCache::status() {
  const std::scoped_lock lock(lock_.gate());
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
    outbox_.invalidate(key.key);
}

void HotCache::on_cold(const std::string& key) {
  const std::scoped_lock lock(lock_);
  if (CachedValue* value = find_value(key)) drop(*value);
  entries_.erase(key);
}

void HotCache::on_invalidate(const std::string& key) {
  const std::scoped_lock lock(lock_);
  if (Entry* entry = find(key)) outdate(key, *entry);
}

void HotCache::on_flush() {
  const std::scoped_lock lock(lock_);
  for (auto& [key, entry] : entries_) outdate(key, entry);
}

void HotCache::on_trust(Nanos until) {
  const Nanos now = now_();
  if (until <= now) {
    trusted_until_ = std::min(trusted_until_.load(), now);
  } else if (trusted_until_ > now) {
    trusted_until_ = until;
  } else {
    // What was cached during the lapse stays short-lived.
    const std::scoped_lock lock(lock_);
    for (const auto& value : stored_) value->expires_at = deadline(*value);
    trusted_since_ = now;
    trusted_until_ = until;
  }
}

}  // namespace keyheat
