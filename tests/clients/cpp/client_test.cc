// The whole library, from many threads, against a real store.
#include "clients/cpp/client.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "core/failure.h"
#include "fleet/agent/limits.h"
#include "fleet/store/store_client.h"

namespace keyheat::test {
namespace {

using namespace std::chrono_literals;

template <typename Probe>
bool eventually(Probe probe) {
  for (const Nanos end = monotonic_now() + 30 * kSecond; monotonic_now() < end;
       std::this_thread::sleep_for(5ms)) {
    try {
      if (probe()) return true;
    } catch (const Failure&) {
      continue;
    }
  }
  return false;
}

std::string free_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return std::to_string(ntohs(address.sin_port));
}

class Library : public testing::Test {
 protected:
  void SetUp() override {
    start();
    const std::string yaml =
        "rules: [{prefix: 'user:', count: 1000, window: 10m}, {prefix: p, count: 3, window: 1s, hold: 1s}]";
    ask({{"op", "set_rules"}, {"yaml", yaml}, {"limits", limits_json(*parse_rules(yaml, "rules").base)}});
  }
  void TearDown() override { stop(); }

  void start() {
    server = fork();
    if (server == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      // Debian's redis-tools has the server under this name.
      execlp("redis-check-rdb", "redis-server", "--port", port.c_str(), "--bind", "127.0.0.1", "--save", "",
             "--logfile", "/dev/null", "--dbfilename", "keyheat-none.rdb", nullptr);
      _exit(1);
    }
    ASSERT_TRUE(eventually([&] { return ask({{"op", "list"}}).is_object(); })) << "is redis-tools installed?";
  }
  void stop() const {
    kill(server, SIGKILL);
    waitpid(server, nullptr, 0);
  }
  StoreJson ask(StoreJson request) const {
    return StoreClient({options.url, options.fleet}).ask(0, std::move(request));
  }
  void pin(const std::string& key) const { ask({{"op", "pin"}, {"keys", StoreJson::array({key})}}); }

  std::string port = free_port();
  // So long that only an invalidation can end a value.
  FleetClient::Options options{.url = "redis://127.0.0.1:" + port, .lifetime = 1h, .lifetime_in_doubt = 1h};
  pid_t server = 0;
};

TEST_F(Library, CountsFromManyThreadsAndClientsAddUpExactly) {
  FleetClient first(options);
  FleetClient second(options);
  std::vector<std::jthread> threads;
  for (int number = 0; number < 20; ++number) {
    threads.emplace_back([client = number % 2 == 0 ? &first : &second, number] {
      for (int call = 0; call < 50; ++call) {
        if (number + call > 0) client->count("user:under");
        client->count("user:over\xff");
        std::this_thread::sleep_for(2ms);
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(eventually([&] { return first.is_hot("user:over\xff") && second.is_hot("user:over\xff"); }));
  const FleetClient late(options);
  EXPECT_TRUE(eventually([&] { return late.status().joined; }));
  EXPECT_TRUE(late.is_hot("user:over\xff"));
  EXPECT_FALSE(late.is_hot("user:under"));
  EXPECT_TRUE(late.status().in_doubt) << "there is no agent";
  first.count("user:under");
  EXPECT_TRUE(eventually([&] { return late.is_hot("user:under"); }));
}

TEST_F(Library, ALoaderThatCountsItsKeyIsNotCountedTwice) {
  FleetClient client(options);
  const auto read = [&](const std::string& key) {
    client.get_or_load(key, [&] { return client.count(key), "1"; });
  };
  for (int number = 0; number < 999; ++number) read("user:under");
  for (int number = 0; number < 1000; ++number) read("user:over");
  EXPECT_TRUE(eventually([&] { return client.is_hot("user:over"); }));
  EXPECT_FALSE(client.is_hot("user:under"));
}

TEST_F(Library, HitsKeepAKeyHot) {
  FleetClient client(options);
  EXPECT_TRUE(eventually([&] { return client.count("p:idle", 3), client.is_hot("p:idle"); }));
  ask({{"op", "pin"}, {"keys", StoreJson::array({"p:read"})}, {"duration", 60'000}});
  EXPECT_TRUE(eventually([&] { return client.set_if_hot("p:read", "value", client.get("p:read").ticket); }));
  EXPECT_TRUE(eventually([&] { return client.get("p:read").hit && !client.is_hot("p:idle"); }));
  EXPECT_TRUE(eventually(
      [&] { return client.get("p:read").hit && read_keys(ask({{"op", "list"}})).at(0).is_counted(); }));
}

TEST_F(Library, ReadersGoOnThroughRemovalsAndEveryFaultOfTheStore) {
  pin("price");
  FleetClient reader(options);
  FleetClient writer(options);
  std::atomic<int> price = 0;
  std::atomic<uint64_t> reads = 0;
  const auto read = [&] {
    return std::stoi(*reader.get_or_load("price", [&] { return std::to_string(price); }));
  };
  std::vector<std::jthread> threads;
  for (int number = 0; number < 16; ++number) {
    threads.emplace_back([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms), ++reads) {
        EXPECT_LE(read(), price + 1);
        reader.count("other", reader.is_hot("price") && reader.status().hits > 0 ? 1 : 2);
      }
    });
  }
  const auto expect_fresh = [&] {
    ASSERT_TRUE(eventually(
        [&] { return reader.status().joined && writer.status().joined && reader.get("price").hit; }));
    ++price;
    EXPECT_EQ(read(), price - 1);
    writer.remove("price");
    EXPECT_TRUE(eventually([&] { return read() == price; }));
  };
  const auto expect_trouble = [&] {
    EXPECT_TRUE(
        eventually([&] { return !reader.status().trouble.empty() && !writer.status().trouble.empty(); }));
    EXPECT_TRUE(eventually([&, before = reads.load()] { return reads > before + 100; }));
    EXPECT_TRUE(reader.get("price").hit) << "the cache must not empty at once";
  };
  expect_fresh();
  kill(server, SIGSTOP);
  expect_trouble();
  kill(server, SIGCONT);
  expect_fresh();
  stop();
  expect_trouble();
  start();
  expect_fresh();
  EXPECT_EQ(read_rules(ask({{"op", "rules"}})).version.number, 1) << "clients put the rules back";
}

TEST_F(Library, LoadsThatOutlastTheirValuesStillServeEveryWaiter) {
  constexpr int kThreads = 20;
  pin("price");
  options.lifetime_in_doubt = 200ms;
  FleetClient client(options);
  ASSERT_TRUE(eventually([&] { return client.is_hot("price"); }));
  std::atomic<int> loads = 0;
  const auto load = [&] { return ++loads, std::this_thread::sleep_for(320ms), "1"; };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { EXPECT_EQ(*client.get_or_load("price", load), "1"); });
  threads.clear();
  EXPECT_LT(loads, kThreads / 2);
}

TEST_F(Library, AJobThatOnlyRemovesIsHeard) {
  pin("price");
  FleetClient reader(options);
  ASSERT_TRUE(eventually([&] { return reader.set_if_hot("price", "old", reader.get("price").ticket); }));
  FleetClient(options).remove("price");
  EXPECT_TRUE(eventually([&] { return !reader.get("price").hit; }));
}

TEST_F(Library, MoreRemovalsThanCanWaitCastDoubt) {
  FleetClient client(options);
  stop();
  ASSERT_TRUE(eventually([&] { return !client.status().joined; }));
  for (int key = 0; key < 140'000; ++key) client.remove(std::to_string(key));
  start();
  RedisLink link(RedisTarget::from_url(options.url));
  EXPECT_TRUE(eventually([&] {
    return text_of(*link.need({"GET", "keyheat:default:{all}"})).find("doubt_until") != std::string::npos;
  }));
}

TEST_F(Library, AFloodOfKeysReachesTheStoreInSharesAndWhole) {
  constexpr int kKeys = 60'000;
  FleetClient client(options);
  const Nanos start = monotonic_now();
  for (int key = 0; key < kKeys; ++key) client.count("user:" + std::to_string(key));
  RedisLink link(RedisTarget::from_url(options.url));
  EXPECT_TRUE(eventually([&] {
    const long long windows = link.need({"HLEN", "keyheat:default:{all}:accesses:600000"})->integer;
    EXPECT_LE(windows, 1 + 8000 * (1 + (monotonic_now() - start) / kTick));
    return windows > kKeys;
  }));
  EXPECT_EQ(client.status().dropped_reports, 0U);
}

TEST_F(Library, ANamesakeInAnotherDatabaseIsNotHeard) {
  pin("price");
  FleetClient reader(options);
  ASSERT_TRUE(eventually([&] { return reader.set_if_hot("price", "1", reader.get("price").ticket); }));
  StoreClient({options.url + "/1", options.fleet})
      .ask(0, {{"op", "report"}, {"sender", "a"}, {"sent", 0}, {"flush", true}});
  pin("mark");
  ASSERT_TRUE(eventually([&] { return reader.is_hot("mark"); }));
  EXPECT_TRUE(reader.get("price").hit);
}

TEST_F(Library, AnEventThatNeverComesIsMadeUpFor) {
  const FleetClient client(options);
  ASSERT_TRUE(eventually([&] { return client.status().joined; }));
  RedisLink link(RedisTarget::from_url(options.url));
  std::string deaf(store_script());
  deaf.replace(deaf.find("':events'"), 9, "':nowhere'");
  link.need(
      {"EVAL", deaf, "1", "keyheat:default:{all}", R"({"format": 1, "op": "pin", "keys": ["missed"]})"});
  EXPECT_TRUE(eventually([&] { return client.is_hot("missed"); }));
}

TEST(LibraryOptions, AreCheckedWithoutQuotingThePassword) {
  EXPECT_THROW(FleetClient({.url = "redis://127.0.0.1:1", .fleet = "a b"}), std::runtime_error);
  try {
    const FleetClient client({.url = "http://:planted@127.0.0.1:1"});
    ADD_FAILURE();
  } catch (const std::runtime_error& error) {
    EXPECT_EQ(std::string(error.what()).find("planted"), std::string::npos);
  }
}

}  // namespace
}  // namespace keyheat::test
