// Live libpcap: one packet socket for each worker, with the kernel spreading connections over them.
#include <linux/capability.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <sys/socket.h>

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
constexpr size_t kLeastBufferBytes = 8 << 20;
constexpr int kPacketsPerDrain = 8192;
constexpr int kBlockTimeoutMs = 10;

// Port tests would miss VLANs and tunnels, so this only spares the copy of what is plainly not wanted.
std::string filter_for(const PortFilter& ports) {
  constexpr size_t kMostRanges = 32;
  std::vector<std::string> ranges;
  for (size_t first = 0; ports.restricted && first < ports.only.size(); ++first) {
    if (!ports.only[first]) continue;
    size_t last = first;
    while (last + 1 < ports.only.size() && ports.only[last + 1]) ++last;
    ranges.push_back(fmt::format("tcp portrange {}-{}", first, last));
    first = last;
  }
  std::string filter = "not (udp and not (dst port 4789 or dst port 8472 or dst port 6081))";
  if (ranges.empty() || ranges.size() > kMostRanges) return filter;
  return fmt::format("{} and (not tcp or {})", filter, fmt::join(ranges, " or "));
}

class PcapFeed final : public Feed {
 public:
  explicit PcapFeed(const SourceOptions& options)
      : interface_(escape(options.interface)), slice_ns_(slice_ns(options.sample)) {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_.reset(pcap_create(options.interface.c_str(), error.data()));
    if (!pcap_) fail(error.data());
    pcap_set_buffer_size(pcap_.get(), static_cast<int>(std::clamp(kBufferBytesInAll / options.feeds,
                                                                  kLeastBufferBytes, kBufferBytesInAll / 2)));
    pcap_set_timeout(pcap_.get(), kBlockTimeoutMs);
    pcap_set_promisc(pcap_.get(), options.interface == "any" ? 0 : 1);  // For mirror ports.
    pcap_set_tstamp_precision(pcap_.get(), PCAP_TSTAMP_PRECISION_NANO);
    if (pcap_activate(pcap_.get()) < 0 || pcap_setnonblock(pcap_.get(), 1, error.data()) != 0)
      fail(pcap_geterr(pcap_.get()));
    const int link_type = pcap_datalink(pcap_.get());
    if (!FrameDecoder::supports(link_type)) fail("its link type carries no IP");
    frames_ = FrameDecoder(link_type);
    set_filter(filter_for(options.ports));
  }

  // Pass 0 to found a group. Returns the group.
  int join_fanout(int group) {
    const int socket = pcap_fileno(pcap_.get());
    int request = group != 0 ? group - 1 : PACKET_FANOUT_FLAG_UNIQUEID << 16;
    request |= PACKET_FANOUT_HASH << 16;
    socklen_t bytes = sizeof request;
    if (setsockopt(socket, SOL_PACKET, PACKET_FANOUT, &request, bytes) != 0 ||
        getsockopt(socket, SOL_PACKET, PACKET_FANOUT, &request, &bytes) != 0) {
      throw Failure("cannot spread {} over workers: {}; use --workers=1", interface_, error_text(errno));
    }
    return (request & 0xffff) + 1;
  }

  // Until all feeds have joined, each sees every packet.
  void start_at(Nanos time) { start_ = time; }

  Nanos delay() const override { return (2 * kBlockTimeoutMs + 5) * kMillisecond; }

  Level drain(SegmentSink& sink, Health& health) override {
    const Nanos now = monotonic_now();
    const Nanos offset = now - unix_now();
    int packets = 0;
    size_t bytes = 0;
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    for (; packets < kPacketsPerDrain; ++packets) {
      const int result = pcap_next_ex(pcap_.get(), &header, &data);
      if (result < 0) fail(pcap_geterr(pcap_.get()));
      if (result == 0) break;
      bytes += header->caplen;
      Nanos time = header->ts.tv_sec * kSecond + header->ts.tv_usec + offset;
      if (time > now + kTick || time < now - 60 * kSecond) time = now;  // The wall clock was stepped.
      if (time < start_ || (slice_ns_ != 0 && tap_in_slice(static_cast<uint64_t>(time), slice_ns_) == 0))
        continue;
      const std::string_view frame(reinterpret_cast<const char*>(data), header->caplen);
      if (const Segment* segment = frames_.decode(frame, header->len, time, health))
        sink.on_segment(*segment);
    }
    if (packets == 0) return Level::kLight;
    pcap_stat counters{};
    if (pcap_stats(pcap_.get(), &counters) == 0) {
      health[Stat::kKernelBuffer] += counters.ps_drop - std::exchange(dropped_, counters.ps_drop);
    }
    return level_of(packets == kPacketsPerDrain, bytes);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    const bool unprivileged = start_ == 0 && !missing_capabilities({CAP_NET_RAW}).empty();
    throw Failure(
        "cannot capture on {}: {}; the pcap source needs CAP_NET_RAW, the host's network and an --interface "
        "that is up",
        interface_, unprivileged ? "missing CAP_NET_RAW" : escape(cause));
  }

  void set_filter(const std::string& text) {
    bpf_program program{};
    if (pcap_compile(pcap_.get(), &program, text.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0)
      fail(pcap_geterr(pcap_.get()));
    const Handle<bpf_program, pcap_freecode> compiled(&program);
    if (pcap_setfilter(pcap_.get(), &program) != 0) fail(pcap_geterr(pcap_.get()));
  }

  std::string interface_;
  uint32_t slice_ns_;
  Handle<pcap_t, pcap_close> pcap_;
  FrameDecoder frames_{DLT_RAW};
  Nanos start_ = 0;
  u_int dropped_ = 0;  // Wraps, as libpcap's does.
};

class PcapSource final : public Source {
 public:
  explicit PcapSource(const SourceOptions& options) : interface_(options.interface) {
    int group = 0;
    while (feeds_.size() < options.feeds) {
      feeds_.push_back(std::make_unique<PcapFeed>(options));
      if (options.feeds > 1) group = feeds_.back()->join_fanout(group);
    }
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
