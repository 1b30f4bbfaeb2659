// Keeps room for the next HTTP request, by closing the oldest connections once they hold too much.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace keyheat {

class Connections {
 public:
  static constexpr size_t kMax = 256;
  static constexpr size_t kMaxBytes = 64 << 20;

  // The socket must stay open until remove().
  void add(int socket) {
    const std::scoped_lock lock(mutex_);
    open_.push_back({socket});
    make_room(socket);
  }

  // It has been given an answer of this size.
  void hold(int socket, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(open_, socket, &Open::socket);
    if (found == open_.end()) return;
    found->bytes = bytes;
    make_room(socket);
  }

  // It has closed, or has a bound of its own from now on.
  void remove(int socket) {
    const std::scoped_lock lock(mutex_);
    open_.remove_if([&](const Open& open) { return open.socket == socket; });
  }

 private:
  struct Open {
    int socket;
    size_t bytes = 0;
  };

  void make_room(int spared) {
    size_t bytes = 0;
    for (const Open& open : open_) bytes += open.bytes;
    for (auto oldest = open_.begin(); oldest != open_.end();) {
      const bool helps = open_.size() > kMax || (bytes > kMaxBytes && oldest->bytes > 0);
      if (!helps || oldest->socket == spared) {
        ++oldest;
        continue;
      }
      shutdown(oldest->socket, SHUT_RDWR);
      bytes -= oldest->bytes;
      oldest = open_.erase(oldest);
    }
  }

  std::mutex mutex_;
  std::list<Open> open_;
};

}  // namespace keyheat
