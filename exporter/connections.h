// Bounds the open HTTP connections and the bodies that they hold. At the limit, a new connection waits in the
// kernel's backlog until another one ends or is closed for making no use of its place.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "core/time.h"

namespace keyheat {

class Connections {
 public:
  static constexpr size_t kMax = 256;
  static constexpr size_t kMaxBodyBytes = 48 << 20;

  enum class State : uint8_t { kRendering, kSending, kAnswered };

  // Waits for room. The socket must stay open until remove().
  void add(int socket) {
    std::unique_lock lock(mutex_);
    while (open_.size() >= kMax && !is_stopping_) {
      const auto first =
          std::ranges::min_element(open_, {}, [](const auto& entry) { return entry.second.closable_at; });
      const Nanos wait = first->second.closable_at - monotonic_now();
      wait <= 0 ? close(first)
                : void(changed_.wait_for(lock, std::chrono::nanoseconds(std::min(wait, kSecond))));
    }
    open_[socket] = {monotonic_now() + kSecond};
  }

  // `body` is what it is sending, which others may share.
  void set(int socket, State state, const std::string* body = nullptr) {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(socket);
    if (found == open_.end()) return;
    const Nanos closable_at = monotonic_now() + (state == State::kSending ? 15 * kSecond : 0);
    found->second = {state == State::kRendering ? INT64_MAX : closable_at, body,
                     body == nullptr ? 0 : body->size()};
    changed_.notify_one();
    // Past the limit, the oldest readers of other bodies are cut off.
    const auto age_if_other = [&](const auto& entry) {
      return entry.second.body == nullptr || entry.second.body == body ? INT64_MAX : entry.second.closable_at;
    };
    while (body != nullptr && body_bytes() > std::max(kMaxBodyBytes, body->size()))
      close(std::ranges::min_element(open_, {}, age_if_other));
  }

  // It has closed, or has a bound of its own from now on.
  void remove(int socket) {
    const std::scoped_lock lock(mutex_);
    open_.erase(socket);
    changed_.notify_one();
  }

  // From now on add() does not wait.
  void stop() {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    changed_.notify_one();
  }

 private:
  struct Open {
    Nanos closable_at;
    const std::string* body = nullptr;  // Only compared: it may be freed first.
    size_t body_bytes = 0;
  };

  size_t body_bytes() const {
    std::set<const std::string*> bodies;
    size_t bytes = 0;
    for (const auto& [socket, open] : open_) bytes += bodies.insert(open.body).second ? open.body_bytes : 0;
    return bytes;
  }

  void close(std::map<int, Open>::iterator entry) {
    shutdown(entry->first, SHUT_RDWR);
    open_.erase(entry);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, Open> open_;  // By socket.
  bool is_stopping_ = false;
};

}  // namespace keyheat
