// The read-only HTTP interface. Each connection has its own thread, so a stuck reader holds up nobody else.
#pragma once

#include <atomic>
#include <functional>

#include "core/handle.h"
#include "exporter/event_log.h"

struct MHD_Daemon;

namespace keyheat {

struct Listener {
  Descriptor socket;
  std::string address;  // With the port that the kernel chose, if it was 0.
};

// Takes HOST:PORT.
Listener listen_on(const std::string& address);

class HttpServer {
 public:
  static constexpr unsigned kMostConnections = 256;
  static constexpr int kMostEventReaders = 64;
  static constexpr size_t kDefaultTop = 20;
  static constexpr size_t kLargestTop = 100'000;

  // Called from many threads at once.
  struct Content {
    std::function<std::string()> metrics;
    std::function<std::string(size_t top)> report;
    std::function<bool()> is_ready;
    EventLog& events;
  };

  HttpServer(const Listener& listener, Content content);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Closes the event log, to end its readers.
  ~HttpServer();

 private:
  struct Exchange;

  Content content_;
  std::atomic<int> event_readers_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace keyheat
