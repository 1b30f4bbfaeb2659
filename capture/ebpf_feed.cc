// Ring records to segments.
#include "capture/ebpf_feed.h"

#include <atomic>
#include <cstring>

#include "core/failure.h"
#include "core/prefetch.h"

namespace keyheat {
namespace {

constexpr size_t kRecordsPerDrain = 8192;
constexpr size_t kPrefetchBytes = 3072;
constexpr size_t kMaxPrograms = 4096;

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

Segment segment_of(const tap_record& record, std::string_view payload) {
  return {.flow = record.flow,
          .time = static_cast<Nanos>(record.time_ns),
          .payload = payload,
          .seq = record.seq,
          .ack = record.ack,
          .missing = record.skipped,
          .from = static_cast<uint8_t>(record.flags & TAP_FROM_SERVER),
          .flags = segment_flags(record.flags)};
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

EbpfFeed::EbpfFeed(Descriptor ring, size_t index, tap_control& control, Shared& shared, uint32_t weight)
    : ring_(std::move(ring)), index_(index), control_(control), shared_(shared), weight_(weight) {
  const auto on_sample = [](void* feed, void* record, size_t /*bytes*/) {
    return static_cast<EbpfFeed*>(feed)->on_record(*static_cast<const tap_record*>(record));
  };
  reader_.reset(ring_buffer__new(ring_.get(), on_sample, this, nullptr));
  if (!reader_)
    throw Failure(Fix{"raise the memory limit"}, "cannot map the tap's ring: {}", error_text(errno));
}

std::shared_ptr<const Program> EbpfFeed::program_of(const tap_record& record) {
  if ((record.flags & TAP_PROGRAM) == 0) return nullptr;
  const auto named = load<tap_program>(reinterpret_cast<const char*>(&record + 1) + sizeof(tap_route));
  const std::string_view name(named.name, strnlen(named.name, sizeof named.name));
  const std::string_view cgroup(named.cgroup, strnlen(named.cgroup, sizeof named.cgroup));
  if (programs_.size() >= kMaxPrograms) programs_.clear();
  std::shared_ptr<const Program>& program = programs_[hash_bytes(name, hash_bytes(cgroup))];
  if (!program) program = std::make_shared<const Program>(Program::of(name, cgroup));
  return program;
}

void EbpfFeed::on_route(const tap_record& record) {
  const auto announced = load<tap_route>(&record + 1);
  Route route{.ends = {{{Address::v6(announced.client), announced.client_port},
                        {Address::v6(announced.server), announced.server_port}}},
              .netns = announced.netns,
              .oriented = true,
              .via_proxy = announced.via_proxy != 0,
              .cgroup = announced.cgroup,
              .program = program_of(record)};
  // Clients in many pods reach one remote server.
  if (control_.client_side != 0 && !route.ends[1].address.is_loopback()) route.netns = 0;
  if ((record.flags & TAP_ENCRYPTED) != 0)
    return on_encrypted(record, route, static_cast<pid_t>(announced.pid));
  // Other programs may use a port on which the probes have found Redis.
  if (is_tls())
    std::atomic_ref(control_.counts_tls[announced.server_port]).store(1, std::memory_order_relaxed);
  if (shared_.has_probes)
    route.ends[1] = shared_.servers.name(announced, route, static_cast<Nanos>(record.time_ns));
  Segment segment = segment_of(record, {});
  segment.route = &route;
  sink_->on_segment(segment);
  for (const UnroutedRecords::Held& held : unrouted_.take(record.flow)) deliver(held.record, held.payload);
}

void EbpfFeed::on_encrypted(const tap_record& record, const Route& route, pid_t pid) {
  const ServerId server{route.ends[1], route.netns, route.cgroup};
  if (!shared_.ports.expects_redis(server.endpoint.port) && !shared_.servers.is_known(server)) return;
  // A record that an incoming packet has caused has the process's id, but not its name.
  if (encrypting_.size() >= kMaxPrograms) encrypting_.clear();
  std::shared_ptr<const Program>& program = encrypting_[pid];
  if (route.program) program = route.program;
  const auto now = static_cast<Nanos>(record.time_ns);
  const bool is_read =
      shared_.has_probes && shared_.coverage.is_read(pid, program ? program->hash : 0, record.skipped, now);
  shared_.encrypted.add(server, program, record.skipped, is_read, now);
  if (!is_read) sink_->on_encrypted(server, record.skipped);
}

void EbpfFeed::on_unrouted(const tap_record& record, std::string_view payload) {
  if ((record.flags & TAP_RST) != 0) {
    unrouted_.take(record.flow);
  } else if (!unrouted_.add(record, payload)) {
    ++unrouted_drops_;
  }
}

inline void EbpfFeed::deliver(const tap_record& record, std::string_view payload) {
  ++packets_;
  bytes_ += payload.size();
  sink_->on_segment(segment_of(record, payload));
}

int EbpfFeed::on_record(const tap_record& record) {
  // The CPU's own prefetching stops at each page. The ring is mapped twice in a row, so this is inside it.
  prefetch(reinterpret_cast<const char*>(&record) + kPrefetchBytes, sizeof record + record.captured);
  const std::string_view payload(reinterpret_cast<const char*>(&record + 1), record.captured);
  if ((record.flags & (TAP_ROUTE | TAP_UNROUTED)) == 0) [[likely]] {
    deliver(record, payload);
  } else if ((record.flags & TAP_ROUTE) != 0) {
    on_route(record);
  } else {
    on_unrouted(record, payload);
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
  // A sample window may end before a stream's first write.
  const size_t expired = unrouted_.expire(monotonic_now());
  const bool is_sampled = weight_ > 1 || control_.sample_window_ns != 0;
  health[Stat::kUnknownConnection] += std::exchange(unrouted_drops_, 0) + (is_sampled ? 0 : expired);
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
