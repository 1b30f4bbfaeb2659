// Live libpcap: one packet socket for each worker, whose filter picks that worker's connections.
#include <linux/capability.h>
#include <pcap/pcap.h>

#include "capture/frame.h"
#include "capture/privileges.h"
#include "capture/sampling.h"
#include "capture/source.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kBufferBytesInAll = 64 << 20;
constexpr size_t kMinBufferBytes = 8 << 20;
constexpr int kPacketsPerDrain = 8192;
constexpr int kBlockTimeoutMs = 10;

// Port tests would miss VLANs and tunnels, so this only spares the copy of what is plainly not wanted.
std::string filter_for(const PortFilter& ports) {
  constexpr size_t kMaxRanges = 32;
  std::vector<std::string> ranges;
  for (size_t first = 0; ports.restricted && first < ports.only.size(); ++first) {
    if (!ports.only[first]) continue;
    size_t last = first;
    while (last + 1 < ports.only.size() && ports.only[last + 1]) ++last;
    ranges.push_back(fmt::format("tcp portrange {}-{}", first, last));
    first = last;
  }
  std::string filter = "not (udp and not (dst port 4789 or dst port 8472 or dst port 6081))";
  if (ranges.empty() || ranges.size() > kMaxRanges) return filter;
  return fmt::format("{} and (not tcp or {})", filter, fmt::join(ranges, " or "));
}

class PcapFeed final : public Feed {
 public:
  PcapFeed(const SourceOptions& options, size_t index)
      : interface_(escape(options.interface)),
        index_(index),
        // The two sides of a NAT have different ports, and only one worker can tell that they are one
        // connection.
        feeds_(options.interface == "any" && options.is_default_feeds ? 1 : options.feeds),
        sample_window_ns_(sample_window_ns(options.sample)) {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_.reset(pcap_create(options.interface.c_str(), error.data()));
    if (!pcap_) fail(error.data());
    pcap_set_buffer_size(pcap_.get(), static_cast<int>(std::clamp(kBufferBytesInAll / options.feeds,
                                                                  kMinBufferBytes, kBufferBytesInAll / 2)));
    pcap_set_timeout(pcap_.get(), kBlockTimeoutMs);
    pcap_set_promisc(pcap_.get(), options.interface == "any" ? 0 : 1);  // For mirror ports.
    pcap_set_tstamp_precision(pcap_.get(), PCAP_TSTAMP_PRECISION_NANO);
    if (pcap_activate(pcap_.get()) < 0 || pcap_setnonblock(pcap_.get(), 1, error.data()) != 0)
      fail(pcap_geterr(pcap_.get()));
    const int link_type = pcap_datalink(pcap_.get());
    if (!FrameDecoder::supports(link_type)) fail("its link type carries no IP");
    frames_ = FrameDecoder(link_type);
    // The kernel sorts plain IPv4 as owner_of() does, and gives all else to every feed.
    set_filter(fmt::format("{} and (not (ip and tcp) or ((tcp[0:2] + tcp[2:2]) / 2) % {} = {})",
                           filter_for(options.ports), feeds_, index_));
  }

  // Until its filter was set, it took every packet.
  void start_at(Nanos time) { start_ = time; }

  Nanos delay() const override { return (2 * kBlockTimeoutMs + 5) * kMillisecond; }

  Level drain(SegmentSink& sink, Health& health) override {
    const Nanos now = monotonic_now();
    Drain drain{*this, sink, health, now, now - unix_now()};
    int packets = 0;
    // NOLINTNEXTLINE(readability-non-const-parameter): libpcap's type
    const pcap_handler handler = [](u_char* context, const pcap_pkthdr* header, const u_char* data) {
      auto& current = *reinterpret_cast<Drain*>(context);
      current.feed.on_packet(*header, {reinterpret_cast<const char*>(data), header->caplen}, current);
    };
    // A call ends with the kernel's block of packets.
    for (int more = 1; more > 0 && packets < kPacketsPerDrain; packets += more) {
      more =
          pcap_dispatch(pcap_.get(), kPacketsPerDrain - packets, handler, reinterpret_cast<u_char*>(&drain));
      if (more < 0) fail(pcap_geterr(pcap_.get()));
    }
    if (packets == 0) return Level::kLight;
    pcap_stat counters{};
    if (pcap_stats(pcap_.get(), &counters) == 0) {
      health[Stat::kKernelBuffer] += counters.ps_drop - std::exchange(dropped_, counters.ps_drop);
    }
    return level_of(packets == kPacketsPerDrain, drain.bytes);
  }

 private:
  struct Drain {
    PcapFeed& feed;
    SegmentSink& sink;
    Health& health;
    Nanos now;
    Nanos clock_offset;
    size_t bytes = 0;
  };

  // By the innermost ports, since a tunnel's own differ between the two directions. Linux gives clients even
  // ports, hence the halving.
  size_t owner_of(const Route& route) const {
    return (size_t{route.ends[0].port} + route.ends[1].port) / 2 % feeds_;
  }

  void on_packet(const pcap_pkthdr& header, std::string_view frame, Drain& drain) {
    drain.bytes += frame.size();
    Nanos time = header.ts.tv_sec * kSecond + header.ts.tv_usec + drain.clock_offset;
    if (time > drain.now + kTick || time < drain.now - 60 * kSecond)
      time = drain.now;  // The wall clock was stepped.
    if (time < start_ ||
        (sample_window_ns_ != 0 && tap_in_sample_window(static_cast<uint64_t>(time), sample_window_ns_) == 0))
      return;
    // The first feed counts the frames that have no segment.
    const Segment* segment = frames_.decode(frame, header.len, time, index_ == 0 ? drain.health : uncounted_);
    if (segment == nullptr) return;
    const bool is_own = owner_of(*segment->route) == index_;
    if (index_ == 0 && !is_own) --drain.health[Stat::kPackets];
    if (index_ != 0 && is_own) ++drain.health[Stat::kPackets];
    if (is_own) drain.sink.on_segment(*segment);
  }

  [[noreturn]] void fail(std::string_view cause) const {
    const bool unprivileged = start_ == 0 && !missing_capabilities({CAP_NET_RAW}).empty();
    throw Failure(Fix{"the pcap source needs CAP_NET_RAW, the host's network and an --interface that is up"},
                  "cannot capture on {}: {}", interface_,
                  unprivileged ? "missing CAP_NET_RAW" : escape(cause));
  }

  void set_filter(const std::string& text) {
    bpf_program program{};
    if (pcap_compile(pcap_.get(), &program, text.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0)
      fail(pcap_geterr(pcap_.get()));
    const Handle<bpf_program, pcap_freecode> compiled(&program);
    if (pcap_setfilter(pcap_.get(), &program) != 0) fail(pcap_geterr(pcap_.get()));
  }

  std::string interface_;
  size_t index_;
  size_t feeds_;
  uint32_t sample_window_ns_;
  Health uncounted_;
  Handle<pcap_t, pcap_close> pcap_;
  FrameDecoder frames_{DLT_RAW};
  Nanos start_ = 0;    // 0 while it is being opened.
  u_int dropped_ = 0;  // Wraps, as libpcap's does.
};

class PcapSource final : public Source {
 public:
  explicit PcapSource(const SourceOptions& options) : interface_(options.interface) {
    while (feeds_.size() < options.feeds)
      feeds_.push_back(std::make_unique<PcapFeed>(options, feeds_.size()));
    const Nanos now = monotonic_now();
    for (const auto& feed : feeds_) feed->start_at(now);
  }

  Feed& feed(size_t index) override { return *feeds_[index]; }
  std::string_view name() const override { return "pcap"; }
  std::string scope() const override { return "interface " + escape(interface_); }

 private:
  std::string interface_;
  std::vector<std::unique_ptr<PcapFeed>> feeds_;
};

}  // namespace

std::unique_ptr<Source> open_pcap_source(const SourceOptions& options) {
  return std::make_unique<PcapSource>(options);
}

}  // namespace keyheat
