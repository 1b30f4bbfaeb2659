// Ring records to segments.
#include "capture/ebpf_feed.h"

#include <atomic>

#include "core/failure.h"
#include "core/prefetch.h"

namespace keyheat {
namespace {

constexpr size_t kRecordsPerDrain = 8192;
constexpr size_t kPrefetchBytes = 3072;

template <typename T>
bool replace(T& cell, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return std::atomic_ref(cell).compare_exchange_strong(expected, value, std::memory_order_relaxed);
}

uint8_t segment_flags(uint16_t flags) {
  const auto as = [flags](int tap, int segment) { return (flags & tap) != 0 ? segment : 0; };
  return static_cast<uint8_t>(Segment::kAck | Segment::kFromSocket | as(TAP_FRESH, Segment::kFresh) |
                              as(TAP_WOKEN, Segment::kWoken) | as(TAP_FIN, Segment::kFin) |
                              as(TAP_RST, Segment::kReset) | as(TAP_ROUTE, Segment::kRouteOnly));
}

}  // namespace

template <typename T>
void EbpfFeed::Marks<T>::set(T& cell, T value, Nanos duration) {
  if (replace(cell, 0, value)) marks_.push_back({monotonic_now() + duration, &cell, value});
}

template <typename T>
void EbpfFeed::Marks<T>::lapse() {
  for (; !marks_.empty() && marks_.front().until < monotonic_now(); marks_.pop_front()) {
    replace(*marks_.front().cell, marks_.front().value, 0);
  }
}

EbpfFeed::EbpfFeed(Descriptor ring, size_t index, tap_control& control, TlsServers* tls, uint32_t weight)
    : ring_(std::move(ring)), index_(index), control_(control), tls_(tls), weight_(weight) {
  const auto on_sample = [](void* feed, void* record, size_t /*bytes*/) {
    return static_cast<EbpfFeed*>(feed)->on_record(*static_cast<const tap_record*>(record));
  };
  reader_.reset(ring_buffer__new(ring_.get(), on_sample, this, nullptr));
  if (!reader_)
    throw Failure(Fix{"raise the memory limit"}, "cannot map the tap's ring: {}", error_text(errno));
}

Route EbpfFeed::route_of(const tap_record& record) const {
  const auto announced = load<tap_route>(&record + 1);
  Route route{{{{Address::v6(announced.client), announced.client_port},
                {Address::v6(announced.server), announced.server_port}}},
              announced.netns,
              true,
              announced.via_proxy != 0,
              false,
              announced.cgroup};
  // Clients in many pods reach one remote server.
  if (control_.client_side != 0 && !route.ends[1].address.is_loopback()) route.netns = 0;
  if (tls_ != nullptr) route.ends[1] = tls_->name(announced, route, static_cast<Nanos>(record.time_ns));
  return route;
}

int EbpfFeed::on_record(const tap_record& record) {
  // The CPU's own prefetching stops at each page. The ring is mapped twice in a row, so this is inside it.
  prefetch(reinterpret_cast<const char*>(&record) + kPrefetchBytes, sizeof record + record.captured);
  Segment segment{.flow = record.flow,
                  .time = static_cast<Nanos>(record.time_ns),
                  .payload = {reinterpret_cast<const char*>(&record + 1), record.captured},
                  .seq = record.seq,
                  .ack = record.ack,
                  .missing = record.skipped,
                  .from = static_cast<uint8_t>(record.flags & TAP_FROM_SERVER),
                  .flags = segment_flags(record.flags)};
  if (segment.has(Segment::kRouteOnly)) {
    const Route route = route_of(record);
    segment.route = &route;
    sink_->on_segment(segment);
  } else {
    ++packets_;
    bytes_ += record.captured;
    sink_->on_segment(segment);
  }
  return ++records_ < kRecordsPerDrain ? 0 : -EAGAIN;
}

Feed::Level EbpfFeed::drain(SegmentSink& sink, Health& health) {
  sink_ = &sink;
  records_ = bytes_ = 0;
  ring_buffer__consume(reader_.get());
  health[Stat::kPackets] += std::exchange(packets_, 0);
  const uint64_t dropped = std::atomic_ref(control_.dropped[index_]).load(std::memory_order_relaxed);
  health[Stat::kKernelBuffer] += dropped - std::exchange(dropped_, dropped);
  muted_ports_.lapse();
  whole_flows_.lapse();
  ignored_flows_.lapse();
  return level_of(records_ == kRecordsPerDrain, bytes_);
}

void EbpfFeed::redis_on(uint16_t port) {
  if (!is_tls() && !replace(control_.ports[port], TAP_PORT_UNKNOWN, TAP_PORT_REDIS))
    replace(control_.ports[port], TAP_PORT_MUTED, TAP_PORT_REDIS);
}

void EbpfFeed::foreign_on(uint16_t port) {
  if (!is_tls()) muted_ports_.set(control_.ports[port], TAP_PORT_MUTED, kSecond);
}

// The tap looks once a second, and remembers.
void EbpfFeed::ignore(uint64_t flow) {
  ignored_flows_.set(control_.ignored[flow % TAP_FLOW_SLOTS], flow, 3 * kSecond);
}

void EbpfFeed::copy_whole(uint64_t flow) {
  whole_flows_.set(control_.copy_whole[flow % TAP_FLOW_SLOTS], 1, 600 * kSecond);
}

}  // namespace keyheat
