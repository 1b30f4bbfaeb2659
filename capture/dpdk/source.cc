// Bursts from the device to segments. A packet that the device gave to the wrong worker is handed over.
#include "capture/dpdk/source.h"

#include <pcap/dlt.h>
#include <rte_ethdev.h>
#include <rte_ring.h>

#include <span>

#include "capture/dpdk/port.h"
#include "capture/frame.h"
#include "capture/sampling.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kBurst = 64;
constexpr size_t kBurstsPerDrain = 128;
constexpr size_t kMaxFrame = 256 << 10;

using Ring = Handle<rte_ring, rte_ring_free>;

class DpdkFeed final : public Feed {
 public:
  DpdkFeed(const DpdkPort& port, std::span<const Ring> rings, size_t index, double sample)
      : port_(port), rings_(rings), index_(index), sample_window_ns_(sample_window_ns(sample)) {}

  // A device's queue holds a millisecond or two of a busy link.
  Nanos max_pause() const override { return 200 * kMicrosecond; }

  Level drain(SegmentSink& sink, Health& health) override {
    // Gives this thread a cache of free buffers.
    if (!std::exchange(is_registered_, true)) rte_thread_register();
    for (size_t burst = 0; burst < kBurstsPerDrain; ++burst) {
      const Nanos now = monotonic_now();
      if (index_ == 0 && now >= count_drops_at_) count_drops(now, health);
      if (take_handed_over(now, sink) + receive(now, sink, health) == 0) return Level::kLight;
    }
    return Level::kBacklog;
  }

 private:
  size_t receive(Nanos now, SegmentSink& sink, Health& health) {
    // While another worker is behind, packets wait in the device, which counts those that it cannot keep.
    const auto is_full = [](const Ring& ring) { return rte_ring_free_count(ring.get()) < kBurst; };
    if (index_ >= port_.queues() || std::ranges::any_of(rings_, is_full)) return 0;
    const size_t count = rte_eth_rx_burst(port_.id(), static_cast<uint16_t>(index_), packets_.data(), kBurst);
    const bool is_watched =
        sample_window_ns_ == 0 || tap_in_sample_window(static_cast<uint64_t>(now), sample_window_ns_) != 0;
    const std::span packets = std::span(packets_).first(is_watched ? count : 0);
    for (const rte_mbuf* packet : packets) rte_prefetch0(rte_pktmbuf_mtod(packet, const void*));
    for (rte_mbuf*& packet : packets) {
      const Segment* segment = decode(*packet, now, health);
      if (segment == nullptr) continue;
      // The device hashes a tunnel's outer headers, which can differ between the two directions.
      const bool is_placed = port_.queues() == rings_.size() && !segment->route->tunnelled;
      const size_t owner = is_placed ? index_ : (segment->flow >> 32) % rings_.size();
      if (owner == index_) {
        sink.on_segment(*segment);
      } else if (rte_ring_enqueue(rings_[owner].get(), packet) == 0) {
        packet = nullptr;
      } else {
        ++health[Stat::kDevice];
      }
    }
    rte_pktmbuf_free_bulk(packets_.data(), static_cast<unsigned>(count));
    return count;
  }

  size_t take_handed_over(Nanos now, SegmentSink& sink) {
    const unsigned count = rte_ring_dequeue_burst(rings_[index_].get(),
                                                  reinterpret_cast<void**>(packets_.data()), kBurst, nullptr);
    for (const rte_mbuf* packet : std::span(packets_).first(count)) {
      if (const Segment* segment = decode(*packet, now, counted_already_)) sink.on_segment(*segment);
    }
    rte_pktmbuf_free_bulk(packets_.data(), count);
    return count;
  }

  const Segment* decode(const rte_mbuf& packet, Nanos now, Health& health) {
    const auto bytes = static_cast<uint32_t>(std::min<size_t>(packet.pkt_len, joined_.size()));
    const auto* frame = static_cast<const char*>(rte_pktmbuf_read(&packet, 0, bytes, joined_.data()));
    return frames_.decode({frame, frame != nullptr ? bytes : 0}, packet.pkt_len, now, health);
  }

  void count_drops(Nanos now, Health& health) {
    count_drops_at_ = now + kTick;
    const uint64_t dropped = std::max(port_.dropped(), dropped_);
    health[Stat::kDevice] += dropped - std::exchange(dropped_, dropped);
  }

  const DpdkPort& port_;
  std::span<const Ring> rings_;
  size_t index_;
  uint32_t sample_window_ns_;
  bool is_registered_ = false;
  Nanos count_drops_at_ = 0;
  uint64_t dropped_ = 0;
  FrameDecoder frames_{DLT_EN10MB};
  Health counted_already_;
  std::array<rte_mbuf*, kBurst> packets_{};
  std::vector<char> joined_ = std::vector<char>(kMaxFrame);  // A chain's bytes.
};

class DpdkSource final : public Source {
 public:
  DpdkSource(const SourceOptions& options, const DpdkOptions& dpdk)
      : device_(escape(dpdk.device)), port_(dpdk, options.feeds) {
    while (rings_.size() < options.feeds) {
      const std::string name = fmt::format("keyheat{}", rings_.size());
      rings_.emplace_back(
          rte_ring_create(name.c_str(), DpdkPort::kHandOverSlots, SOCKET_ID_ANY, RING_F_SC_DEQ));
      if (!rings_.back())
        throw Failure(Fix{"give it more huge pages"}, "cannot get memory from DPDK: {}",
                      rte_strerror(rte_errno));
    }
    while (feeds_.size() < options.feeds)
      feeds_.push_back(std::make_unique<DpdkFeed>(port_, rings_, feeds_.size(), options.sample));
  }

  Feed& feed(size_t index) override { return *feeds_[index]; }
  std::string_view name() const override { return "dpdk"; }
  std::string scope() const override {
    return fmt::format("device {} ({})", device_,
                       port_.queues() > 1 ? "a queue for each worker" : "one queue");
  }

 private:
  std::string device_;
  DpdkPort port_;
  std::vector<Ring> rings_;
  std::vector<std::unique_ptr<DpdkFeed>> feeds_;
};

}  // namespace

std::unique_ptr<Source> open_dpdk_source(const SourceOptions& options, const DpdkOptions& dpdk) {
  return std::make_unique<DpdkSource>(options, dpdk);
}

}  // namespace keyheat
