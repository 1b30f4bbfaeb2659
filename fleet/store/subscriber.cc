// It subscribes before it lists the hot set, so that it misses no change in between.
#include "fleet/store/subscriber.h"

#include "core/failure.h"
#include "core/sleep.h"
#include "fleet/store/member_thread.h"

namespace keyheat {
namespace {

constexpr Nanos kRetryPause = 250 * kMillisecond;
constexpr Nanos kTrustLease = kSecond;
constexpr size_t kMaxRestored = 10'000;

}  // namespace

Subscriber::Subscriber(const FleetAddress& address, HotSetListener& listener, Nanos min_refresh_period)
    : listener_(listener),
      database_(address.database()),
      store_(address),
      hot_set_(listener, min_refresh_period),
      thread_(member_thread([this](const std::stop_token& stop) { run(stop); })) {}

void Subscriber::take_status(size_t shard, const ShardStatus& status, Nanos asked_at) {
  const std::scoped_lock lock(mutex_);
  replies_[shard] = {status, asked_at};
}

void Subscriber::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      follow(stop);
    } catch (const std::exception& error) {
      update_trust(false);
      error_.set(error.what());
      sleep_for(stop, kRetryPause);
    }
  }
}

void Subscriber::follow(const std::stop_token& stop) {
  RedisLink link = store_.subscribe();
  hot_set_.restart(store_.shards());
  while (!stop.stop_requested()) {
    catch_up();
    const Nanos now = monotonic_now();
    if (const std::optional<std::string> message = link.receive_message(kTick)) {
      if (const std::optional<FleetEvent> event = read_event(*message, database_))
        hot_set_.apply(*event, monotonic_now());
    } else if (hot_set_.has_missed_events(now)) {
      throw Failure("some of the fleet's events did not arrive");
    }
  }
}

void Subscriber::catch_up() {
  std::unique_lock lock(mutex_);
  const std::map<size_t, StatusReply> replies = std::exchange(replies_, {});
  lock.unlock();
  for (const auto& [shard, reply] : replies) {
    if (shard < hot_set_.shards()) hot_set_.check(shard, reply.status, reply.asked_at);
    if (shard == kHomeShard) home_ = reply;
  }
  const Nanos now = monotonic_now();
  const bool may_list = now >= list_at_;
  for (size_t shard = 0; shard < hot_set_.shards(); ++shard) {
    if (may_list && hot_set_.needs_listing(shard, now)) list(shard);
    holds_keys_[shard] = hot_set_.holds_keys(shard);
  }
  if (may_list && store_.shards() != hot_set_.shards())
    throw Failure("the store has become another kind of server");
  if (hot_set_.is_in_sync()) error_.set("");
  update_trust(hot_set_.is_in_sync() && !hot_set_.has_missed_events(now));
}

void Subscriber::list(size_t shard) {
  try {
    Nanos asked_at = monotonic_now();
    StoreClient::Listing listing = store_.list(shard);
    if (const auto lost = hot_set_.lost_keys(shard, listing.status, kMaxRestored / hot_set_.shards());
        !lost.empty()) {
      store_.ask(shard, restore_request(lost));
      asked_at = monotonic_now();
      listing = store_.list(shard);
    }
    hot_set_.replace(shard, listing.status, std::move(listing.keys), asked_at);
  } catch (const Failure& failure) {
    error_.set(failure.what());
    list_at_ = monotonic_now() + kRetryPause;
  }
}

void Subscriber::update_trust(bool is_in_sync) {
  is_in_sync_ = is_in_sync;
  listener_.on_trust(is_in_sync && !home_.status.doubt ? home_.asked_at + kTrustLease : 0);
}

}  // namespace keyheat
