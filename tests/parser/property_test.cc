// Seeded conversations, cut up and damaged at random. A key's name tells its size, so a wrong observation
// shows.
#include <gtest/gtest.h>

#include <random>

#include "tests/support/decoded.h"

namespace keyheat::test {
namespace {

constexpr uint32_t kSeeds = 300;

class Script {
 public:
  explicit Script(uint32_t seed) : random_(seed) {
    const size_t deepest = 1 + below(8);
    for (int turn = 0; turn < 60; ++turn) {
      turns_.emplace_back();
      for (size_t depth = 1 + below(deepest); depth > 0; --depth) add_command();
    }
  }

  size_t below(size_t limit) { return random_() % limit; }

  // Where `overlaps`, the server answers each turn only after part of the next has been sent.
  Wire play(size_t longest_segment, bool overlaps = false) {
    Wire wire(7000);
    wire.open();
    const auto send = [&](uint8_t from, std::string_view bytes) {
      for (size_t length = 0; !bytes.empty(); bytes.remove_prefix(length)) {
        length = std::min(bytes.size(), 1 + below(longest_segment));
        wire.add(from, Segment::kAck, bytes.substr(0, length));
      }
    };
    std::string_view owed;
    for (const Turn& turn : turns_) {
      const size_t early = overlaps ? below(turn.requests.size()) : 0;
      send(0, turn.requests.substr(0, early));
      send(1, std::exchange(owed, turn.replies));
      if (!overlaps) wire.wait(static_cast<Nanos>(below(40)) * kMillisecond);
      send(0, turn.requests.substr(early));
    }
    send(1, owed);
    return wire;
  }

 private:
  struct Turn {
    std::string requests;
    std::string replies;
  };

  std::string value_of(size_t size) {
    std::string value;
    const std::string filler = below(2) == 0 ? array({"SET", "fake", "x"}) : "+OK\r\n$-1\r\n:1\r\n" + blob(7);
    while (value.size() < size) value += filler;
    // One that ends as a command does, and whose length was lost, is that command to any observer.
    value.resize(size);
    if (value.ends_with("\nx")) value[size - 2] = '!';
    return value;
  }

  void add_command() {
    const size_t size = 1 + below(300);
    const std::string key = fmt::format("{}", size);
    const auto add = [&](const std::vector<std::string>& words, const std::string& reply) {
      turns_.back().requests += array(words);
      turns_.back().replies += reply;
    };
    switch (below(8)) {
      case 0:
        return add({"SET", key, value_of(size)}, "+OK\r\n");
      case 1:
        return add({"GET", "0"}, "$-1\r\n");
      case 2:
        return add({"MGET", "0", key}, "*2\r\n_\r\n" + bulk(value_of(size)));
      case 3:
        return add({"STRLEN", key}, fmt::format(":{}\r\n", size));
      case 4:
        add({"MULTI"}, "+OK\r\n");
        add({"GET", key}, "+QUEUED\r\n");
        return add({"EXEC"}, "*1\r\n" + bulk(value_of(size)));
      default:
        return add({"GET", key}, bulk(value_of(size)));
    }
  }

  std::mt19937 random_;
  std::vector<Turn> turns_;
};

void expect_same(const Decoded& decoded, const Decoded& whole) {
  EXPECT_EQ(decoded.commands, whole.commands);
  EXPECT_EQ(decoded.accesses, whole.accesses);
  EXPECT_EQ(decoded.hits, whole.hits);
  EXPECT_EQ(decoded.misses, whole.misses);
  EXPECT_EQ(decoded.bytes_in, whole.bytes_in);
  EXPECT_EQ(decoded.bytes_out, whole.bytes_out);
  EXPECT_EQ(decoded.sizes(), whole.sizes());
}

void expect_nothing_invented(const Decoded& decoded, const Decoded& whole) {
  for (const auto& [key, count] : decoded.accesses)
    ASSERT_LE(count, whole.accesses.contains(key) ? whole.accesses.at(key) : 0) << key;
  for (const auto& [key, count] : decoded.misses) ASSERT_EQ(key, "0");
  for (const auto& [key, observations] : decoded.observations) {
    for (const SizeObservation& observation : observations) {
      if (observation.change == SizeObservation::Change::kUnknownWrite) continue;
      ASSERT_EQ(std::to_string(observation.bytes), key);
    }
  }
}

TEST(Property, AnySplitGivesTheSameResult) {
  for (uint32_t seed = 0; seed < kSeeds / 3 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Script script(seed);
    const Decoded whole(script.play(1 << 30));
    ASSERT_GT(whole.sizes().size(), 20);
    expect_nothing_invented(whole, whole);
    expect_same(Decoded(script.play(seed % 10 == 0 ? 1 : 60, seed % 2 == 0)), whole);
  }
}

TEST(Property, ACrowdOfOtherConnectionsChangesNothing) {
  std::vector<Packet> crowd;
  for (uint64_t flow = 1000; flow < 2000; ++flow) {
    crowd.push_back(Wire().open().packets.front());
    crowd.back().segment.flow = flow;
  }
  for (uint32_t seed = 0; seed < kSeeds / 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Wire wire = Script(seed).play(2 * SegmentGroup::kMaxPayloadBytes, seed % 2 == 0);
    std::vector<Packet> packets = crowd;
    packets.insert(packets.end(), wire.packets.begin(), wire.packets.end());
    expect_same(Decoded(packets), Decoded(wire));
  }
}

TEST(Property, RepeatsOverlapsAndReorderingChangeNothing) {
  for (uint32_t seed = 0; seed < kSeeds / 3 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Script script(seed);
    const Wire wire = script.play(200);
    std::vector<Packet> packets(wire.packets.begin(), wire.packets.begin() + 2);
    for (const Packet& packet : std::span(wire.packets).subspan(2)) {
      if (script.below(8) == 0) {
        packets.push_back(packet);
        packets.back().bytes.resize(script.below(packet.bytes.size()));
      }
      packets.push_back(packet);
      if (script.below(8) == 0) packets.push_back(packets[packets.size() - 1 - script.below(3)]);
    }
    for (size_t index = 3; index + 1 < packets.size(); index += 2 + script.below(6)) {
      std::swap(packets[index], packets[index + 1]);
      std::swap(packets[index].segment.time, packets[index + 1].segment.time);
    }
    expect_same(Decoded(packets), Decoded(wire));
  }
}

TEST(Property, LossAndLateStartsInventNothing) {
  uint64_t seen = 0;
  uint64_t sent = 0;
  for (uint32_t seed = 0; seed < 4 * kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Script script(seed);
    Wire wire = script.play(seed % 3 == 0 ? 100 : 1400, seed % 2 == 0);
    const Decoded whole(wire);
    wire.packets.erase(wire.packets.begin(), wire.packets.begin() + static_cast<ptrdiff_t>(script.below(12)));
    std::erase_if(wire.packets, [&](const Packet& /*packet*/) { return script.below(100) < seed % 4; });
    const Decoded decoded(wire);
    expect_nothing_invented(decoded, whole);
    for (const auto& [key, count] : decoded.accesses) seen += count;
    for (const auto& [key, count] : whole.accesses) sent += count;
  }
  EXPECT_GT(seen, sent * 8 / 10);
}

TEST(Property, PairingRecoversAfterOneLostSegment) {
  for (uint32_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Script script(seed);
    Wire wire = script.play(1400);
    wire.packets.erase(wire.packets.begin() + static_cast<ptrdiff_t>(2 + script.below(40)));
    EXPECT_EQ(Decoded(wire.exchange({"GET", "last"}, "$-1\r\n")).misses["last"], 1);
  }
}

}  // namespace
}  // namespace keyheat::test
