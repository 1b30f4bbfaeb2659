// Puts a capture's frames into a DPDK ring device a queue at a time, and prints how many the source and a
// worker take in a second of their own CPU. Argument: the file.
#include <pcap/pcap.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

#include "agent/worker.h"
#include "capture/dpdk/port.h"
#include "core/handle.h"
#include "core/log.h"

int main(int argc, char** argv) try {
  using namespace keyheat;
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const Handle<pcap_t, pcap_close> file(argc == 2 ? pcap_open_offline(argv[1], error.data()) : nullptr);
  if (!file) throw std::invalid_argument("usage: dpdk_bench FILE");
  const SourceOptions options;
  const std::unique_ptr<Source> source = open_dpdk_source(options, {"net_ring0", {}});
  rte_ring* wire = rte_ring_lookup("ETH_RXTX0_net_ring0");
  rte_mempool* pool = rte_mempool_lookup(DpdkPort::kPoolName);
  Hub hub({.analysis = {.is_live = true}});
  Worker worker(hub, 0, options.ports, source->feed(0));
  Nanos cpu = 0;
  pcap_pkthdr* header = nullptr;
  const u_char* frame = nullptr;
  for (bool has_more = true; has_more;) {
    while (rte_ring_count(wire) < 512 && (has_more = pcap_next_ex(file.get(), &header, &frame) == 1)) {
      rte_mbuf* packet = rte_pktmbuf_alloc(pool);
      const auto bytes =
          static_cast<uint16_t>(std::min<uint32_t>(header->caplen, rte_pktmbuf_tailroom(packet)));
      std::memcpy(rte_pktmbuf_append(packet, bytes), frame, bytes);
      rte_ring_enqueue(wire, packet);
    }
    cpu -= read_clock(CLOCK_THREAD_CPUTIME_ID);
    source->feed(0).drain(worker, worker.health());
    cpu += read_clock(CLOCK_THREAD_CPUTIME_ID);
  }
  worker.finish();
  const Report report = hub.call([](Analysis& analysis) { return analysis.report({0}); });
  fmt::print("{} {}\n", static_cast<double>(report.health[Stat::kPackets]) / to_seconds(cpu),
             report.servers.at(0).commands);
  return 0;
} catch (const std::exception& error) {
  keyheat::log("{}", error.what());
  return 1;
}
