// The read-only HTTP interface. Each connection has its own thread, so a stuck reader holds up nobody else.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "exporter/connections.h"
#include "exporter/event_log.h"
#include "exporter/listener.h"
#include "exporter/shared_body.h"

struct MHD_Daemon;

namespace keyheat {

class HttpServer {
 public:
  static constexpr int kMaxEventReaders = 64;
  static constexpr int kMaxReportReaders = 128;
  static constexpr size_t kDefaultTop = 20;
  static constexpr size_t kMaxTop = 100'000;

  struct Page {
    std::string html;
    std::string policy;  // Its content security policy.
  };

  // Called from many threads at once.
  class Content {
   public:
    virtual ~Content() = default;
    virtual Body metrics() = 0;
    virtual std::string report(size_t top) = 0;
    virtual bool is_ready() = 0;
    virtual EventLog& events() = 0;
    virtual Page page() = 0;
    virtual std::string challenge() = 0;
    // It has real names, and is sealed, if `answer` is the right one to a challenge.
    virtual Body view_model(std::string_view answer) = 0;
    // The sealed reply to a sealed question. None unless `answer` is right.
    virtual std::optional<std::string> ask(std::string_view answer, std::string_view question) = 0;
    // These read history, and throw a Failure if they cannot. `time` is in Unix seconds.
    virtual std::string view_model_at(double time) = 0;
    virtual std::string patterns() = 0;
  };

  // Both must outlive it.
  HttpServer(const Listener& listener, Content& content);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Closes the event log, to end its readers.
  ~HttpServer();

 private:
  struct Exchange;

  Content& content_;
  const Listener& listener_;
  Connections connections_;
  std::mutex report_mutex_;
  std::atomic<int> report_readers_ = 0;
  std::atomic<int> event_readers_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace keyheat
