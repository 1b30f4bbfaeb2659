// What the connections of one worker share: the sink, what is known of servers, and a pool of work areas.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/segment.h"
#include "parser/chain.h"
#include "parser/request_builder.h"
#include "parser/request_reader.h"
#include "parser/session.h"

namespace keyheat {

class Conversation;

// What a connection needs only while something is in flight. An idle connection has none.
struct Work {
  Work(EventSink& sink, Health& health, Scratch& scratch)
      : session(sink, health, scratch), builder(session.queue(), sink, health) {}
  size_t memory_bytes() const { return sizeof(Work) + session.memory_bytes() + requests.memory_bytes(); }

  Conversation* owner = nullptr;
  size_t place = 0;  // Among those that are lent.
  size_t accounted_bytes = 0;
  Nanos request_began = 0;
  Nanos reply_began = 0;
  Session session;
  RequestBuilder builder;
  RequestReader requests;
  ReplyReader replies;
  Chain chain;
};

class Workspace {
 public:
  static constexpr size_t kMaxBytes = 32 << 20;
  static constexpr size_t kMaxKnownServers = 1 << 14;

  Workspace(const PortFilter& port_filter, bool sampling, EventSink& event_sink, SourceHints& source_hints,
            Health& counters)
      : ports(port_filter), is_sampled(sampling), sink(event_sink), hints(source_hints), health(counters) {}

  Work& lend(Conversation& owner) {
    if (lent_ == areas_.size()) areas_.push_back(std::make_unique<Work>(sink, health, scratch_));
    Work& work = *areas_[lent_];
    work.owner = &owner;
    work.place = lent_++;
    if (work.accounted_bytes == 0) account(work);
    return work;
  }

  // `work` is idle.
  void take_back(Work& work) {
    const size_t place = work.place;
    std::swap(areas_[place], areas_[--lent_]);
    areas_[place]->place = place;
    if (work.accounted_bytes > kLargeAreaBytes || is_full()) [[unlikely]] {
      std::swap(areas_[lent_], areas_.back());
      free_last();
    }
  }

  // Once a tick. A little at a time, since a load that needed many areas will need them again.
  void free_some_spares() {
    for (size_t count = (areas_.size() - lent_) / 64; count > 0 && areas_.size() - lent_ > kMaxSpareAreas;
         --count)
      free_last();
  }

  [[gnu::noinline]] void account(Work& work) {
    const size_t bytes = work.memory_bytes();
    bytes_ += bytes - std::exchange(work.accounted_bytes, bytes);
    while (is_full() && areas_.size() > lent_) free_last();
  }

  bool is_roomy() const { return lent_ < kMaxSpareAreas && bytes_ < kMaxBytes / 2; }
  bool is_full() const { return bytes_ > kMaxBytes; }
  bool is_overfull() const { return bytes_ > 2 * kMaxBytes; }
  size_t lent() const { return lent_; }
  // The area that is lent after so many others, if there is one yet.
  Work* spare(size_t others) {
    return lent_ + others < areas_.size() ? areas_[lent_ + others].get() : nullptr;
  }
  // For a walk backwards, whose next areas it fetches.
  Conversation& borrower(size_t index) {
    if (index >= 4) {
      prefetch(areas_[index - 4].get(), sizeof(Work));
      prefetch(areas_[index - 2]->owner, 128);
      areas_[index - 2]->session.queue().prefetch_front();
    }
    return *areas_[index]->owner;
  }

  void found(const ServerId& server) {
    if (servers_.size() == kMaxKnownServers) servers_.clear();
    if (servers_.insert(server.hash()).second) hints.redis_on(server.endpoint.port);
  }
  bool is_familiar(const ServerId& server) const {
    return ports.expects_redis(server.endpoint.port) || servers_.contains(server.hash());
  }

  const PortFilter& ports;
  const bool is_sampled;
  EventSink& sink;
  SourceHints& hints;
  Health& health;

 private:
  static constexpr size_t kLargeAreaBytes = 128 << 10;
  static constexpr size_t kMaxSpareAreas = 1024;

  void free_last() {
    bytes_ -= areas_.back()->accounted_bytes;
    areas_.pop_back();
  }

  std::vector<std::unique_ptr<Work>> areas_;  // The lent ones first.
  size_t lent_ = 0;
  size_t bytes_ = 0;
  absl::flat_hash_set<uint64_t> servers_;
  Scratch scratch_;
};

}  // namespace keyheat
