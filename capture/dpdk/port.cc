// The environment layer's arguments, and the device's queues, hashing and buffers.
#include "capture/dpdk/port.h"

#include <linux/if_packet.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>

#include <algorithm>

#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr uint16_t kJumboMtu = 9216;
constexpr uint16_t kWholeFrameBytes = 16 << 10;
constexpr unsigned kPoolCache = 256;

std::vector<std::string> environment_arguments(const DpdkOptions& options, size_t workers) {
  // DPDK would start a thread on each core that it is given; the workers are the agent's own.
  std::vector<std::string> arguments{"keyheat", fmt::format("--lcores=0@{}", sched_getcpu()),
                                     "--no-telemetry", "--log-level=*:error"};
  std::string device = options.device;
  if (!device.starts_with("net_")) {
    arguments.insert(arguments.end(), {"--in-memory", "--allow=" + device});
  } else {
    // It would cut each frame at 1,982 bytes.
    if (device.starts_with("net_af_packet") && device.find("framesz=") == std::string::npos)
      device += fmt::format(",framesz={0},blocksz={0},framecnt=1024", kWholeFrameBytes);
    arguments.insert(arguments.end(), {"--no-pci", "--no-huge", "--no-shconf", "-m",
                                       std::to_string(64 + 48 * workers), "--vdev=" + device});
  }
  arguments.insert(arguments.end(), options.arguments.begin(), options.arguments.end());
  return arguments;
}

void start_environment(std::vector<std::string> arguments) {
  std::vector<char*> words;
  words.reserve(arguments.size());
  for (std::string& argument : arguments) words.push_back(argument.data());
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  const int result = rte_eal_init(static_cast<int>(words.size()), words.data());
  const int code = rte_errno;
  sched_setaffinity(0, sizeof cores, &cores);
  if (result < 0) {
    throw Failure(
        Fix{"check --dpdk-device and --dpdk-args. A real device needs huge pages and the vfio-pci driver"},
        "cannot start DPDK: {}", rte_strerror(code));
  }
}

// With a key of one repeated pair of bytes, Toeplitz hashing gives both directions the same queue.
std::vector<uint8_t> symmetric_key(size_t bytes) {
  std::vector<uint8_t> key(bytes == 0 ? 40 : bytes);
  for (size_t index = 0; index < key.size(); ++index) key[index] = index % 2 == 0 ? 0x6d : 0x5a;
  return key;
}

}  // namespace

DpdkPort::DpdkPort(const DpdkOptions& options, size_t workers) : name_(escape(options.device)) {
  start_environment(environment_arguments(options, workers));
  if (rte_eth_dev_count_avail() != 1) {
    throw Failure(Fix{"`dpdk-devbind.py --status` shows the devices and their drivers"},
                  "DPDK finds {} ports for {}, and needs one", rte_eth_dev_count_avail(), name_);
  }
  id_ = rte_eth_find_next(0);
  configure(workers);
  check(rte_eth_dev_start(id_), "start");
  const int promiscuous = make_promiscuous();
  check(promiscuous == -ENOTSUP ? 0 : promiscuous, "take other hosts' frames on");
}

// That one driver would leave the kernel's interface promiscuous for good. A membership ends with its socket.
int DpdkPort::make_promiscuous() {
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device), "ask");
  if (std::string_view(device.driver_name) != "net_af_packet") return rte_eth_promiscuous_enable(id_);
  membership_ = Descriptor(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  const packet_mreq request{.mr_ifindex = static_cast<int>(device.if_index), .mr_type = PACKET_MR_PROMISC};
  return setsockopt(membership_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) == 0
             ? 0
             : -errno;
}

DpdkPort::~DpdkPort() {
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
}

void DpdkPort::check(int result, std::string_view step) const {
  if (result < 0) throw Failure("cannot {} the DPDK device {}: {}", step, name_, rte_strerror(-result));
}

void DpdkPort::configure(size_t workers) {
  rte_eth_dev_info device{};
  check(rte_eth_dev_info_get(id_, &device), "ask");
  rte_eth_conf settings{};  // NOLINT(bugprone-invalid-enum-default-initialization): DPDK takes 0 for unused
  std::vector<uint8_t> key = symmetric_key(device.hash_key_size);
  const uint64_t fields = device.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP);
  if (workers > 1 && workers <= device.max_rx_queues && fields != 0) {
    queues_ = static_cast<uint16_t>(workers);
    settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    settings.rx_adv_conf.rss_conf = {
        .rss_key = key.data(), .rss_key_len = static_cast<uint8_t>(key.size()), .rss_hf = fields};
  }
  // A jumbo frame fills a chain of small buffers, or where the device makes no chains, one large one.
  const bool chains = (device.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER) != 0;
  settings.rxmode.offloads = chains ? RTE_ETH_RX_OFFLOAD_SCATTER : 0;
  settings.rxmode.mtu = std::min<uint32_t>(
      {kJumboMtu, device.max_mtu, device.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN});
  // Some drivers insist on queues to send on. Nothing is ever sent.
  check(rte_eth_dev_configure(id_, queues_, queues_, &settings), "configure");
  uint16_t receiving = chains ? 4096 : 512;
  uint16_t sending = 64;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receiving, &sending), "size the queues of");
  const auto buffers =
      static_cast<unsigned>(size_t{queues_} * receiving + workers * (kHandOverSlots + 2 * kPoolCache));
  const int socket = rte_eth_dev_socket_id(id_);
  rte_mempool* pool = rte_pktmbuf_pool_create(
      kPoolName, buffers, kPoolCache, 0,
      chains ? RTE_MBUF_DEFAULT_BUF_SIZE : kWholeFrameBytes + RTE_PKTMBUF_HEADROOM, socket);
  check(pool == nullptr ? -rte_errno : 0, "get memory for");
  for (uint16_t queue = 0; queue < queues_; ++queue) {
    check(rte_eth_rx_queue_setup(id_, queue, receiving, static_cast<unsigned>(socket), nullptr, pool),
          "set up a queue of");
    check(rte_eth_tx_queue_setup(id_, queue, sending, static_cast<unsigned>(socket), nullptr),
          "set up a queue of");
  }
}

uint64_t DpdkPort::dropped() const {
  rte_eth_stats counters{};
  return rte_eth_stats_get(id_, &counters) == 0 ? counters.imissed + counters.ierrors : 0;
}

}  // namespace keyheat
