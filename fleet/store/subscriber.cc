// It subscribes first and lists after, so no change falls between the two.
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

Subscriber::Subscriber(const FleetAddress& address, HotSetWatcher& watcher, Nanos least_refresh)
    : watcher_(watcher),
      database_(address.database()),
      store_(address),
      mirror_(watcher, least_refresh),
      thread_(member_thread([this](const std::stop_token& stop) { run(stop); })) {}

void Subscriber::take_status(size_t part, const PartStatus& status, Nanos asked_at) {
  const std::scoped_lock lock(mutex_);
  heard_[part] = {status, asked_at};
}

void Subscriber::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      follow(stop);
    } catch (const std::exception& error) {
      settle(false);
      trouble_.set(error.what());
      sleep_for(stop, kRetryPause);
    }
  }
}

void Subscriber::follow(const std::stop_token& stop) {
  RedisLink link = store_.subscribe();
  mirror_.restart(store_.parts());
  while (!stop.stop_requested()) {
    catch_up();
    const Nanos now = monotonic_now();
    if (const std::optional<std::string> message = link.receive_message(kTick)) {
      if (const std::optional<FleetEvent> event = read_event(*message, database_))
        mirror_.apply(*event, monotonic_now());
    } else if (mirror_.is_deaf(now)) {
      throw Failure("some of the fleet's events did not arrive");
    }
  }
}

void Subscriber::catch_up() {
  std::unique_lock lock(mutex_);
  const std::map<size_t, Heard> heard = std::exchange(heard_, {});
  lock.unlock();
  for (const auto& [part, news] : heard) {
    if (part < mirror_.parts()) mirror_.check(part, news.status, news.asked_at);
    if (part == kHomePart) home_ = news;
  }
  const Nanos now = monotonic_now();
  const bool may_list = now >= list_at_;
  for (size_t part = 0; part < mirror_.parts(); ++part) {
    if (may_list && mirror_.needs_listing(part, now)) list(part);
    holds_keys_[part] = mirror_.holds_keys(part);
  }
  if (may_list && store_.parts() != mirror_.parts())
    throw Failure("the store has become another kind of server");
  if (mirror_.is_in_step()) trouble_.set("");
  settle(mirror_.is_in_step() && !mirror_.is_deaf(now));
}

void Subscriber::list(size_t part) {
  try {
    Nanos asked_at = monotonic_now();
    StoreLink::Listing listing = store_.list(part);
    if (const auto lost = mirror_.lost_keys(part, listing.status, kMaxRestored / mirror_.parts());
        !lost.empty()) {
      store_.ask(part, restore_request(lost));
      asked_at = monotonic_now();
      listing = store_.list(part);
    }
    mirror_.replace(part, listing.status, std::move(listing.keys), asked_at);
  } catch (const Failure& failure) {
    trouble_.set(failure.what());
    list_at_ = monotonic_now() + kRetryPause;
  }
}

void Subscriber::settle(bool is_in_step) {
  is_in_step_ = is_in_step;
  watcher_.on_trust(is_in_step && !home_.status.doubt ? home_.asked_at + kTrustLease : 0);
}

}  // namespace keyheat
