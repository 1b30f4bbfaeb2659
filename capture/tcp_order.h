// Puts one connection's segments in order: each direction by sequence number, and the two directions so that
// nothing comes before the bytes that it acknowledges. Every byte is delivered once, as data or as a hole.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "capture/segment.h"

namespace keyheat {

struct Chunk {
  std::string_view bytes;
  Nanos time = 0;
  uint32_t ack = 0;
  uint32_t unacknowledged =
      0;  // Delivered bytes of the other direction that the sender had not yet received.
  uint8_t from = 0;
};

struct Hole {
  uint32_t bytes = 0;
  Nanos time = 0;
  uint8_t from = 0;
  bool on_purpose = false;
};

class StreamReader {
 public:
  virtual ~StreamReader() = default;
  virtual void on_chunk(const Chunk& chunk) = 0;
  virtual void on_hole(const Hole& hole) = 0;
};

class TcpOrder {
 public:
  // Of one connection, and of all that share a `waiting_bytes`. Past either, the oldest gap becomes a hole.
  static constexpr size_t kMaxWaitingBytes = 8 << 20;
  static constexpr size_t kMaxWaitingBytesInAll = 16 << 20;

  // Whether the segment belongs to a later connection between the same ports.
  bool is_of_another_connection(const Segment& segment) const {
    return (segment.seq != next_[segment.from] || segment.has(Segment::kSyn | Segment::kFresh)) &&
           is_out_of_place(segment);
  }

  // A template, so that the usual call of the reader is direct.
  template <typename Reader>
  void add(const Segment& segment, Reader& reader, size_t& waiting_bytes) {
    if (segment.seq == next_[segment.from] && !waiting_ && state_[segment.from] == State::kHeard &&
        !segment.has(Segment::kSyn | Segment::kReset) && !runs_ahead(segment)) [[likely]] {
      deliver(segment, reader);
    } else {
      add_unusual(segment, reader, waiting_bytes);
    }
  }

  // Gives up on gaps that have been open too long at `now`.
  void expire(Nanos now, StreamReader& reader, size_t& waiting_bytes);
  void flush(StreamReader& reader, size_t& waiting_bytes);

  bool is_waiting() const { return waiting_ != nullptr; }
  bool is_closing() const { return reset_ || state_[0] == State::kFinished || state_[1] == State::kFinished; }
  bool is_closed() const {
    return reset_ || (state_[0] == State::kFinished && state_[1] == State::kFinished);
  }

 private:
  enum class State : uint8_t { kUnknown, kExpected, kHeard, kFinished };

  struct Kept {
    Segment segment;
    std::string bytes;
  };
  struct Before {
    bool operator()(uint32_t a, uint32_t b) const { return static_cast<int32_t>(a - b) < 0; }
  };
  struct Waiting {
    std::array<std::multimap<uint32_t, Kept, Before>, 2> by_seq;
    size_t bytes = 0;
  };

  int32_t lead(size_t from, uint32_t seq) const { return static_cast<int32_t>(seq - next_[from]); }
  // A FIN takes one sequence number, so nothing is awaited from a direction that has finished.
  bool runs_ahead(const Segment& segment) const {
    const size_t other = segment.from ^ 1U;
    return lead(other, segment.ack) > 0 && state_[other] == State::kHeard && segment.has(Segment::kAck);
  }
  bool is_ready(const Segment& segment) const {
    return lead(segment.from, segment.seq) <= 0 && !runs_ahead(segment);
  }

  template <typename Reader>
  void deliver(const Segment& segment, Reader& reader) {
    next_[segment.from] = segment.seq + segment.length();
    if (!segment.payload.empty()) {
      const auto behind = static_cast<int32_t>(next_[segment.from ^ 1U] - segment.ack);
      const bool is_behind = behind > 0 && segment.has(Segment::kAck);
      reader.on_chunk({segment.payload, segment.time, segment.ack,
                       is_behind ? static_cast<uint32_t>(behind) : 0, segment.from});
    }
    if (segment.missing > 0)
      reader.on_hole({segment.missing, segment.time, segment.from, segment.has(Segment::kFromSocket)});
    if (segment.has(Segment::kFin)) state_[segment.from] = State::kFinished;
  }

  bool is_out_of_place(const Segment& segment) const;
  void add_unusual(Segment segment, StreamReader& reader, size_t& waiting_bytes);
  void learn_start(Segment& segment);
  void deliver_new_part(Segment segment, StreamReader& reader);
  void deliver_ready(Nanos not_before, StreamReader& reader, size_t& waiting_bytes);
  void skip_to(uint8_t from, uint32_t seq, Nanos time, StreamReader& reader);
  const Segment& earliest_waiting() const;
  void give_up_earliest(StreamReader& reader, size_t& waiting_bytes);

  std::unique_ptr<Waiting> waiting_;
  std::array<uint32_t, 2> next_{};
  std::array<uint32_t, 2> first_{};  // Where each direction's data starts, if the start was seen.
  std::array<State, 2> state_{};
  bool opened_ = false;
  bool reset_ = false;
};

}  // namespace keyheat
