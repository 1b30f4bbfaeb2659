// FleetClient: connects the local cache to a fleet member.
#include "clients/cpp/client.h"

#include "clients/cpp/hot_cache.h"
#include "clients/cpp/own_counts.h"
#include "fleet/store/member.h"

namespace keyheat {
namespace {

// Accesses, bytes and misses in a tick: 100,000 reports a second, a quarter of what a store takes.
constexpr ReportBuffer::Quota kQuota{8000, 1000, 1000};

FleetAddress address_of(const FleetClient::Options& options) {
  FleetAddress address(options.url, options.fleet);
  address.store.ca_file = options.ca_file;
  address.store.certificate_file = options.certificate_file;
  address.store.key_file = options.key_file;
  address.store.settings.authority = "ca_file";
  address.store.settings.certificate = "certificate_file and key_file";
  return address;
}

}  // namespace

struct FleetClient::Parts {
  explicit Parts(const Options& options)
      : cache(options, buffer),
        member(address_of(options),
               {.quota = kQuota,
                .before_report = [this] { cache.report_hits(); },
                .take_own_counts = [this] { return own_counts.take(kQuota); },
                .on_rules = [this](const StoredRules& stored) { own_counts.set_limits(stored.limits); }},
               cache, buffer, rules) {}

  ReportBuffer buffer;
  HotCache cache;
  OwnCounts own_counts;
  RulesSync rules;
  Member member;
};

FleetClient::FleetClient(const Options& options) : parts_(std::make_unique<Parts>(options)) {}
FleetClient::~FleetClient() = default;

FleetClient::Value FleetClient::get_or_load(std::string_view key, const Loader& load) {
  if (parts_->member.is_watched()) return parts_->cache.get_or_load(key, load);
  const auto counted_load = [&] {
    parts_->own_counts.count_access(key, HotCache::coarse_now());
    std::optional<std::string> value = load();
    parts_->own_counts.count_reply(key, value, HotCache::coarse_now());
    return value;
  };
  return parts_->cache.get_or_load(key, std::cref(counted_load));
}

FleetClient::Lookup FleetClient::get(std::string_view key) {
  Lookup found = parts_->cache.get(key);
  if (!found.hit && !parts_->member.is_watched())
    parts_->own_counts.count_access(key, HotCache::coarse_now());
  return found;
}

bool FleetClient::set_if_hot(std::string_view key, std::optional<std::string> value, const Ticket& ticket) {
  return parts_->cache.set_if_hot(key, std::move(value), ticket);
}

void FleetClient::remove(std::string_view key) {
  if (key.size() > kMaxFleetKeyBytes) return;
  // Without the current hot set, any key may be cached elsewhere.
  if (parts_->cache.remove(key) || !parts_->member.is_joined()) parts_->buffer.invalidate(key);
}

bool FleetClient::is_hot(std::string_view key) const { return parts_->cache.is_hot(key); }

void FleetClient::count(std::string_view key, uint32_t accesses) {
  if (accesses > 0 && parts_->own_counts.claim_last_access(key)) --accesses;
  if (accesses > 0) parts_->buffer.count(Measure::kAccesses, key, accesses, HotCache::coarse_now());
}

FleetClient::Status FleetClient::status() const {
  Status status = parts_->cache.status();
  status.joined = parts_->member.is_joined();
  status.trouble = parts_->member.error();
  status.dropped_reports = parts_->buffer.dropped + parts_->own_counts.dropped();
  return status;
}

}  // namespace keyheat
