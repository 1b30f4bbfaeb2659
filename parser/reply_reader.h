// Frames RESP2 and RESP3 replies and reduces each to its shape. Nesting costs no memory.
#pragma once

#include <vector>

#include "core/key_name.h"
#include "parser/line_reader.h"
#include "parser/request_queue.h"
#include "parser/whole_string.h"

namespace keyheat {

struct Reply {
  // The few texts that matter: a status, or an aggregate's first element.
  enum class Word : uint8_t { kOther, kQueued, kTypeNone, kMonitorLine, kMessage, kConfirmation };

  uint64_t bytes = 0;           // On the wire.
  uint64_t payload = 0;         // The declared lengths of its strings.
  int64_t number = 0;           // Its last integer.
  uint32_t largest = 0;         // Its longest string.
  uint32_t elements = 0;        // Of an aggregate; a map's pair is two.
  uint32_t inner_elements = 0;  // Of the first aggregate inside it.
  uint32_t entries = 0;         // Of the first aggregate after a string, such as a stream's after its name.
  uint8_t kind = 0;             // A ReplyKind.
  Word word = Word::kOther;
  ErrorClass error = 0;
  bool is_truncated = false;  // Its end was not captured, so only its declared lengths are whole.
  bool is_header = false;     // Only an array's header: each element follows as a reply of its own.
  bool has_channel = false;   // It reads as a pub/sub message, and ReplyReader::channel() has its name.
};

// What the awaited request needs of its reply, besides the shape.
struct ExpectedReply {
  ReplyLayout layout = ReplyLayout::kShared;
  uint32_t parts = 0;  // The elements of an array that is to be read one at a time, or the keys it may name.
};

// The bytes from `offset` up to the next part belong to the key whose stored name has this hash.
struct NamedPart {
  uint64_t name_hash = 0;
  uint64_t offset = 0;
};

class ReplyReader {
 public:
  static constexpr size_t kMaxStreamedLevels = 8;

  // Reads up to the end of one reply, or only the header of an array with an element for each expected part.
  Read read(const char*& at, const char* end, ExpectedReply expected) {
    return is_idle() && read_whole(at, end, reply_) ? Read::kDone : read_tokens(at, end, expected);
  }

  // Reads only a string, an OK, a nil or a count, and only if all of it is at hand.
  [[gnu::always_inline]] static bool read_whole(const char*& at, const char* end, Reply& reply) {
    const char* const start = at;
    const auto pass = [&](std::string_view text) {
      const bool found = std::string_view(at, end).starts_with(text);
      at += found ? text.size() : 0;
      return found;
    };
    if (std::string_view body; at < end && *at == '$' && pass_whole_string(at, end, body)) {
      reply = {.payload = body.size(), .largest = static_cast<uint32_t>(body.size()), .kind = kBulkReply};
    } else if (pass("+OK\r\n")) [[likely]] {
      reply = {.kind = kStatusReply};
    } else if (pass("$-1\r\n") || pass("_\r\n")) {
      reply = {.kind = kNilReply};
    } else if (Line line; at < end && *at == ':' && LineReader::read_number(at, end, line)) {
      reply = {.number = line.number, .kind = kIntegerReply};
    } else {
      return false;
    }
    reply.bytes = static_cast<uint64_t>(at - start);
    return true;
  }

  // kError unless the hole lies inside a string.
  Read skip(uint32_t bytes);

  // Ends a string or an aggregate that is half read. Returns false if there is none.
  bool truncate();

  const Reply& reply() const { return reply_; }
  std::span<const NamedPart> named_parts() const {
    return std::span(parts_).first(reply_.kind == kAggregateReply ? parts_.size() : 0);
  }
  std::string_view channel() const { return last_name_; }
  bool is_idle() const { return !started_; }

  void clear() {
    started_ = false;
    line_.clear();
  }

 private:
  Read read_tokens(const char*& at, const char* end, ExpectedReply expected);
  void note_part(uint64_t offset, ExpectedReply expected);
  void pass_elements(const char*& at, const char* end);
  bool on_line(const Line& line, ExpectedReply expected);
  bool on_string(const Line& line, bool counts);
  bool on_string_piece(const Line& line);
  bool on_aggregate(const Line& line, bool counts, ExpectedReply expected);
  bool on_scalar(const Line& line, bool counts);
  bool read_body(const char*& at, const char* end);
  void finish_body();
  bool is_complete() const { return owed_ == 0 && levels_ == 0 && body_left_ == 0 && !in_pieces_; }

  LineReader line_;
  Reply reply_;
  uint64_t owed_ = 0;  // Tokens still to come, inside the innermost streamed aggregate if there is one.
  uint64_t ignored_above_ = 0;  // While more than this are owed, they belong to an attribute.
  uint64_t body_left_ = 0;      // With the line end.
  std::array<uint32_t, kMaxStreamedLevels> outer_owed_{};
  std::array<char, 13> word_{};
  uint8_t word_bytes_ = 0;
  uint8_t levels_ = 0;  // Of streamed aggregates.
  uint8_t tokens_ = 0;  // How many have been read outside attributes, up to 3.
  bool started_ = false;
  bool keeps_word_ = false;
  bool in_pieces_ = false;     // Inside a streamed string.
  bool pieces_count_ = false;  // That string is outside any attribute.
  bool streamed_ = false;      // The reply itself is a streamed aggregate.

  // For a reply that names keys, or a message that names its channel.
  enum class Name : uint8_t { kUnwanted, kAfterPattern, kNextString, kReading };
  Name name_state_ = Name::kUnwanted;
  bool is_map_ = false;
  uint32_t top_elements_left_ = 0;
  NameBuilder name_;
  std::string_view last_name_;  // In `name_`.
  std::vector<NamedPart> parts_;
};

}  // namespace keyheat
