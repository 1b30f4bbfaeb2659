// Requests that await their replies, with their keys, in flat storage that is reused.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/name_arena.h"
#include "core/prefetch.h"
#include "parser/commands.h"

namespace keyheat {

// How the bytes of a reply belong to the request's keys.
enum class ReplyLayout : uint8_t { kShared, kElementPerKey, kNamesOneKey, kNamesEachKey };

struct Request {
  enum Option : uint16_t {
    kWithScores = 1,
    kNoValues = 2,
    kNotByRank = 4,
    kGets = 8,  // SET ... GET
    kExpires = 16,
    kKeepsExpiry = 32,
    kPersists = 64,
    kIfAbsent = 128,  // NX, or an idempotent XADD.
    kIfPresent = 256,
    kCapped = 512,          // XADD ... MAXLEN or MINID
    kCountsChanges = 1024,  // ZADD ... CH
    kIncomplete = 2048,     // A key or an option was not captured.
    kIfEqual = 4096,
    kByLength = 8192,    // XADD ... MAXLEN
    kUserFirst = 16384,  // Of its names, the first is an ACL user's,
    kUserLast = 32768,   // or the last is.
  };
  // What a subcommand does to the connection.
  enum class Action : uint8_t {
    kNone,
    kSetName,
    kSetLibrary,
    kReplyOn,
    kReplyOff,
    kReplySkip,
    kReplicaAck,
    kMigrateSlots
  };
  static constexpr int32_t kNoNumber = INT32_MIN;

  const Command* command = nullptr;
  Nanos time = 0;  // Of its last byte.
  uint64_t bytes = 0;
  uint64_t shared_bytes = 0;  // Those that are no key's own.
  uint64_t payload = 0;       // The lengths of the arguments that are not keys.
  uint32_t arguments = 0;
  uint32_t end = 0;  // Its end in the request stream.
  uint32_t first_key = 0;
  uint32_t keys = 0;
  int32_t start = kNoNumber;  // A range; or `start` is a database or a time in seconds, and `stop` a MAXLEN.
  int32_t stop = kNoNumber;
  uint32_t script = 0;  // Its id in ScriptNames.
  uint16_t options = 0;
  uint16_t seconds = 1;
  Action action = Action::kNone;
  bool is_inline = false;
  bool is_trusted = false;  // Its reply can be told from the others.
  bool is_silent = false;   // It gets no reply.
  bool is_alone = false;    // The queue was empty when it came.
  bool is_timed = false;    // Its Call has been emitted.
  bool is_fast = false;  // The fast path read it and may read its reply, since its access is not counted yet.

  // Whether the server has it, if it has received so much of the stream.
  bool is_within(uint32_t received) const { return static_cast<int32_t>(received - end) >= 0; }
  bool has(int any) const { return (options & any) != 0; }
  ReplyLayout reply_layout() const {
    const Role role = command->role;
    if (role == Role::kMget || role == Role::kReadEachKey) return ReplyLayout::kElementPerKey;
    if (keys > 1 && (role == Role::kPopOne || role == Role::kPopMany)) return ReplyLayout::kNamesOneKey;
    return keys > 1 && role == Role::kReadStreams ? ReplyLayout::kNamesEachKey : ReplyLayout::kShared;
  }
};

struct RequestKey {
  uint32_t name_at = 0;
  uint32_t own_bytes = 0;    // Of the request, where each key has arguments of its own.
  uint32_t value_bytes = 0;  // Of the argument that would be a string's value.
  uint16_t name_bytes = 0;
  Op op = Op::kNone;        // kNone marks a name that is no key's: a client's, a user's or a channel's.
  bool is_counted = false;  // Its access has been emitted.
};

// The newest request may still be open, which means that it is being read.
class RequestQueue {
 public:
  size_t size() const { return end_ - head_; }
  bool empty() const { return head_ == end_; }
  Request& front() { return requests_[head_]; }
  const Request& front() const { return requests_[head_]; }
  std::span<Request> requests() { return {requests_.data() + head_, size()}; }
  std::span<RequestKey> keys(const Request& request) {
    return {keys_.data() + request.first_key, request.keys};
  }
  std::string_view name(const RequestKey& key) const { return names_.at(key.name_at, key.name_bytes); }

  bool is_write(const Request& request) {
    return request.command->flushes() || std::ranges::count(keys(request), Op::kWrite, &RequestKey::op) > 0;
  }
  bool has_keys(const Request& request) {
    return std::ranges::any_of(keys(request), [](const RequestKey& key) { return key.op != Op::kNone; });
  }
  bool has_write() {
    return std::ranges::any_of(requests(), [&](const Request& request) { return is_write(request); });
  }

  [[gnu::always_inline]] void prefetch_front() const {
    if (keys_.empty()) return;
    prefetch(requests_.data() + head_, sizeof(Request));
    prefetch(keys_.data());
    prefetch(names_.at(0, 0).data(), NameArena::kPadding);
  }

  Request& open() {
    reclaim();
    return open_next();
  }

  // Frees the room of those that are gone. No request may be open.
  void reclaim() {
    if (empty()) {
      head_ = end_ = 0;
      names_.clear();
      keys_end_ = 0;
    } else if (head_ > size() + 64) {
      compact();
    }
  }

  Request& open_next() {
    if (end_ == room_) [[unlikely]] {
      grow();
    }
    return requests_[end_] = {.first_key = keys_end_};
  }

  // `request` is the open one.
  RequestKey& add_key(Request& request, std::string_view name, Op op) {
    if (keys_end_ == keys_room_) [[unlikely]] {
      grow_keys();
    }
    ++request.keys;
    RequestKey& key = keys_[keys_end_++];
    return key = {.name_at = names_.add(name), .name_bytes = static_cast<uint16_t>(name.size()), .op = op};
  }

  RequestKey& last_key() { return keys_[keys_end_ - 1]; }
  void close() { ++end_; }
  void pop(uint32_t count = 1) { head_ += count; }
  void pop_all() { head_ = end_; }

  void append(RequestQueue& from, const Request& request) {
    Request& copy = open();
    const uint32_t first_key = copy.first_key;
    for (const RequestKey& key : from.keys(request)) {
      RequestKey& added = add_key(copy, from.name(key), key.op);
      added.value_bytes = key.value_bytes;
      added.is_counted = key.is_counted;
    }
    copy = request;
    copy.first_key = first_key;
    close();
  }

  size_t memory_bytes() const {
    return requests_.capacity() * sizeof(Request) + keys_.capacity() * sizeof(RequestKey) +
           names_.memory_bytes();
  }

 private:
  [[gnu::noinline]] void grow() { requests_.resize(room_ += room_ / 2 + 1); }
  [[gnu::noinline]] void grow_keys() { keys_.resize(keys_room_ += keys_room_ / 2 + 1); }

  [[gnu::noinline]] void compact() {
    const uint32_t keys_gone = front().first_key;
    std::shift_left(requests_.begin(), requests_.begin() + end_, head_);
    std::shift_left(keys_.begin(), keys_.begin() + keys_end_, keys_gone);
    keys_end_ -= keys_gone;
    names_.clear();
    end_ -= std::exchange(head_, 0);
    for (Request& request : requests()) request.first_key -= keys_gone;
    for (RequestKey& key : std::span(keys_).first(keys_end_)) key.name_at = names_.add(name(key));
  }

  std::vector<Request> requests_;
  std::vector<RequestKey> keys_;
  NameArena names_;
  uint32_t head_ = 0;
  uint32_t end_ = 0;
  uint32_t room_ = 0;
  uint32_t keys_end_ = 0;
  uint32_t keys_room_ = 0;
};

}  // namespace keyheat
