// A worker's pool of the state that a connection needs only while a message is in flight.
#pragma once

#include <memory>
#include <vector>

#include "parser/request_builder.h"
#include "parser/request_reader.h"
#include "parser/request_resync.h"
#include "parser/session.h"

namespace keyheat {

class Connection;

struct InflightState {
  static constexpr size_t kHotBytes =
      1024;  // What is worth prefetching. The rest serves untrusted connections.

  InflightState(EventSink& sink, Health& health, FastPathBuffers& buffers)
      : session(sink, health, buffers), builder(session.queue(), sink, health, buffers.scripts) {}
  size_t memory_bytes() const {
    return sizeof(*this) + session.memory_bytes() + requests.memory_bytes() + builder.memory_bytes();
  }

  Connection* owner = nullptr;
  size_t pool_index = 0;
  size_t accounted_bytes = 0;  // What the pool last counted for it.
  Nanos request_began = 0;
  Nanos reply_began = 0;
  RequestReader requests;
  ReplyReader replies;
  Session session;
  RequestBuilder builder;
  RequestResync resync;
};

class InflightPool {
 public:
  static constexpr size_t kMaxBytes = 32 << 20;

  InflightPool(EventSink& sink, Health& health) : sink_(sink), health_(health) {}

  InflightState& acquire(Connection& owner) {
    if (in_use_ == states_.size())
      states_.push_back(std::make_unique<InflightState>(sink_, health_, buffers_));
    InflightState& state = *states_[in_use_];
    state.owner = &owner;
    state.pool_index = in_use_++;
    if (state.accounted_bytes == 0) account(state);
    return state;
  }

  // `state` has nothing in flight. The last one in use takes its index.
  void release(InflightState& state) {
    const size_t index = state.pool_index;
    std::swap(states_[index], states_[--in_use_]);
    states_[index]->pool_index = index;
    if (state.accounted_bytes > kMaxSpareBytes || is_full()) [[unlikely]] {
      std::swap(states_[in_use_], states_.back());
      free_last();
    }
  }

  // Once a tick. It frees a few at a time, since a load that needed many will need them again.
  void free_some_spares() {
    for (size_t count = spares() / 64; count > 0 && spares() > kMaxSpares; --count) free_last();
  }

  // Call after `state` may have grown.
  [[gnu::noinline]] void account(InflightState& state) {
    const size_t bytes = state.memory_bytes();
    bytes_ += bytes - std::exchange(state.accounted_bytes, bytes);
    while (is_full() && spares() > 0) free_last();
  }

  bool has_plenty() const { return in_use_ < kMaxSpares && bytes_ < kMaxBytes / 2; }
  bool is_full() const { return bytes_ > kMaxBytes; }
  // Whether the owner must drop what is in flight: if its state is large, or the pool is far past its limit.
  bool must_shed(const InflightState& state) const {
    return bytes_ > 2 * kMaxBytes || (is_full() && state.accounted_bytes > kSmallStateBytes);
  }

  size_t in_use() const { return in_use_; }
  // For prefetching: the state that acquire() will give after `skipped` others, if it exists yet.
  InflightState* upcoming(size_t skipped) {
    return skipped < spares() ? states_[in_use_ + skipped].get() : nullptr;
  }
  // For a walk from the highest index down, whose next states it prefetches.
  Connection& owner(size_t index) {
    if (index >= 4) {
      prefetch(states_[index - 4].get(), InflightState::kHotBytes);
      prefetch(states_[index - 2]->owner, 128);
      states_[index - 2]->session.queue().prefetch_front();
    }
    return *states_[index]->owner;
  }

 private:
  static constexpr size_t kSmallStateBytes = 16 << 10;
  static constexpr size_t kMaxSpareBytes = 128 << 10;
  static constexpr size_t kMaxSpares = 1024;

  size_t spares() const { return states_.size() - in_use_; }
  void free_last() {
    bytes_ -= states_.back()->accounted_bytes;
    states_.pop_back();
  }

  EventSink& sink_;
  Health& health_;
  std::vector<std::unique_ptr<InflightState>> states_;  // Those in use come first.
  size_t in_use_ = 0;
  size_t bytes_ = 0;
  FastPathBuffers buffers_;
};

}  // namespace keyheat
