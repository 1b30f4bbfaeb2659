// A closed-loop Redis load on loopback: skewed keys, many connections, a mix of commands. Prints its results
// as JSON.
#include <arpa/inet.h>
#include <gflags/gflags.h>
#include <hiredis/hiredis.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <array>
#include <span>
#include <vector>

#include "bench/zipf.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/log.h"
#include "core/time.h"

DEFINE_uint32(port, 0, "The server's port on 127.0.0.1.");
DEFINE_uint32(other_port, 0,
              "A second server's. The two get the same load in turns of 40 ms, and a line of results each.");
DEFINE_uint64(commands, 100'000, "How many to send.");
DEFINE_uint32(connections, 200, "How many at once.");
DEFINE_uint32(pipeline, 1, "Commands in each write.");
DEFINE_uint64(keys, 1'000'000, "Distinct names.");
DEFINE_double(skew, 0.99, "The Zipf exponent.");
DEFINE_uint32(value_bytes, 100, "The size of each value.");
DEFINE_string(prefix, "user:", "What each name starts with.");
DEFINE_string(mix, "getset",
              "getset (70% GET, 25% SET, 3% EXPIRE, 2% INCR), fill, sweep (GET of each key), mget (100 keys) "
              "or lrange (of `list`).");
DEFINE_bool(hex, false, "Names end in a hash, not a number.");
DEFINE_bool(resp3, false, "Send HELLO 3 first.");
DEFINE_bool(reconnect, false, "Use a new connection for each write.");
DEFINE_bool(hold, false, "Keep the connections open afterwards, until standard input ends.");
DEFINE_uint32(seed, 1, "Of the keys and the mix.");

namespace keyheat {
namespace {

class Load {
 public:
  explicit Load(uint32_t port) : port_(static_cast<uint16_t>(port)) {}

  // Sends until that time or its last command, and waits for the replies.
  void run_until(Nanos until) {
    const Nanos start = monotonic_now();
    until_ = until;
    for (Connection& connection : connections_) send(connection);
    std::array<epoll_event, 256> events{};
    while (answered_ < sent_) {
      const int count = epoll_wait(poller_.get(), events.data(), events.size(), 30'000);
      if (count <= 0) throw Failure("the server does not answer");
      for (const epoll_event& event : std::span(events).first(static_cast<size_t>(count)))
        receive(*static_cast<Connection*>(event.data.ptr));
    }
    elapsed_ += monotonic_now() - start;
  }
  bool is_done() const { return sent_ >= FLAGS_commands; }

  void print() {
    std::ranges::sort(latencies_);
    fmt::print("{{\"commands\": {}, \"seconds\": {}, \"p99\": {}}}\n", answered_, to_seconds(elapsed_),
               to_seconds(latencies_[latencies_.size() * 99 / 100]));
  }

 private:
  struct Connection {
    Descriptor socket;
    Handle<redisReader, redisReaderFree> reader;
    uint32_t awaited = 0;
    Nanos sent_at = 0;
  };

  void add(std::initializer_list<std::string_view> words) {
    fmt::format_to(std::back_inserter(out_), "*{}\r\n", words.size());
    for (const std::string_view word : words) add_word(word);
  }
  void add_word(std::string_view word) {
    out_.append("$").append(fmt::format_int(word.size()).c_str()).append("\r\n").append(word).append("\r\n");
  }

  static std::string name(uint64_t rank) {
    return FLAGS_hex ? fmt::format("{}{:016x}{:016x}", FLAGS_prefix, rank * 0x9e3779b97f4a7c15,
                                   rank * 0xbf58476d1ce4e5b9)
                     : fmt::format("{}{}:profile", FLAGS_prefix, rank);
  }

  void add_command() {
    if (FLAGS_mix == "fill") return add({"SET", name(sent_), value_});
    if (FLAGS_mix == "sweep") return add({"GET", name(sent_)});
    if (FLAGS_mix == "lrange") return add({"LRANGE", "list", "0", "-1"});
    if (FLAGS_mix == "mget") {
      out_ += "*101\r\n$4\r\nMGET\r\n";
      for (int key = 0; key < 100; ++key) add_word(name(zipf_.next()));
      return;
    }
    const uint64_t choice = random_() % 100;
    const uint64_t rank = zipf_.next();
    if (choice < 70) return add({"GET", name(rank)});
    if (choice < 95) return add({"SET", name(rank), value_});
    choice < 98 ? add({"EXPIRE", name(rank), "86400"})
                : add({"INCR", fmt::format("views:{}", rank % 10'000)});
  }

  void connect(Connection& connection) {
    connection.socket = Descriptor(socket(AF_INET, SOCK_STREAM, 0));
    const int descriptor = connection.socket.get();
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}, {}};
    if (::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw Failure("cannot connect: {}", error_text(errno));
    epoll_event event{EPOLLIN, {&connection}};
    epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &event);
    connection.reader.reset(redisReaderCreateWithFunctions(nullptr));
    connection.reader->maxbuf = 0;
    if (!FLAGS_resp3) return;
    // This hiredis reads no RESP3 map or nil. The map is drained here, and a filled server sends no nil.
    if (::send(descriptor, "HELLO 3\r\n", 9, 0) < 0 || recv(descriptor, in_.data(), in_.size(), 0) <= 0)
      throw Failure("HELLO failed");
  }

  void send(Connection& connection) {
    if (is_done() || (connection.socket && monotonic_now() >= until_)) return;
    if (!connection.socket || FLAGS_reconnect) connect(connection);
    out_.clear();
    for (; connection.awaited < FLAGS_pipeline && sent_ < FLAGS_commands; ++connection.awaited, ++sent_)
      add_command();
    connection.sent_at = monotonic_now();
    if (::send(connection.socket.get(), out_.data(), out_.size(), 0) != std::ssize(out_))
      throw Failure("cannot send: {}", error_text(errno));
  }

  void receive(Connection& connection) {
    const ssize_t count = recv(connection.socket.get(), in_.data(), in_.size(), 0);
    if (count <= 0) throw Failure("the server closed a connection");
    redisReaderFeed(connection.reader.get(), in_.data(), static_cast<size_t>(count));
    for (void* reply = nullptr; connection.awaited > 0; --connection.awaited, ++answered_) {
      if (redisReaderGetReply(connection.reader.get(), &reply) != REDIS_OK)
        throw Failure("bad reply: {}", connection.reader->errstr);
      if (reply == nullptr) return;
    }
    latencies_.push_back(monotonic_now() - connection.sent_at);
    send(connection);
  }

  uint16_t port_;
  Nanos until_ = 0;
  Nanos elapsed_ = 0;
  std::vector<Connection> connections_{FLAGS_connections};
  Descriptor poller_{epoll_create1(0)};
  Zipf zipf_{FLAGS_keys, FLAGS_skew, FLAGS_seed};
  std::mt19937_64 random_{FLAGS_seed + 1};
  std::string value_ = std::string(FLAGS_value_bytes, 'x');
  std::string out_;
  std::vector<char> in_ = std::vector<char>(256 << 10);
  std::vector<Nanos> latencies_;
  uint64_t sent_ = 0;
  uint64_t answered_ = 0;
};

void run() {
  Load first(FLAGS_port);
  if (FLAGS_other_port == 0) {
    first.run_until(INT64_MAX);
    first.print();
    if (FLAGS_hold && std::fflush(stdout) == 0) (void)std::getchar();
    return;
  }
  constexpr Nanos kTurn = 40 * kMillisecond;
  Load second(FLAGS_other_port);
  while (!first.is_done() && !second.is_done()) {
    for (Load* load : {&first, &second}) load->run_until(monotonic_now() + kTurn);
  }
  first.print();
  second.print();
}

}  // namespace
}  // namespace keyheat

int main(int argc, char** argv) try {
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  keyheat::run();
  return 0;
} catch (const std::exception& error) {
  keyheat::log("{}", error.what());
  return 1;
}
