// Routes on libmicrohttpd.
#include "exporter/http_server.h"

#include <microhttpd.h>
#include <netdb.h>

#include "core/ascii.h"
#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr unsigned kIdleSeconds = 30;
constexpr auto kHeartbeat = std::chrono::seconds(5);
constexpr const char* kPlainText = "text/plain; charset=utf-8";

// One reader of server-sent events.
struct EventStream {
  ssize_t read(char* to, size_t room) {
    if (unsent.empty()) {
      std::string line;
      const EventLog::Next next = log.next(reader, line, kHeartbeat);
      // One that has missed events must know, so it is cut off.
      if (next == EventLog::Next::kClosed || reader.lost > 0) return MHD_CONTENT_READER_END_OF_STREAM;
      unsent = next == EventLog::Next::kLine ? "data: " + line + "\n\n" : ":\n\n";
    }
    const size_t count = unsent.copy(to, room);
    unsent.erase(0, count);
    return static_cast<ssize_t>(count);
  }

  EventLog& log;
  std::atomic<int>& readers;
  EventLog::Reader reader = log.reader();
  std::string unsent = ":\n\n";
};

}  // namespace

struct HttpServer::Exchange {
  MHD_Result route(std::string_view path, std::string_view method) const {
    const Content& content = server.content_;
    if (method != "GET" && method != "HEAD")
      return send(MHD_HTTP_METHOD_NOT_ALLOWED, "keyheat is read-only; use GET\n");
    if (path == "/metrics")
      return send(MHD_HTTP_OK, content.metrics(), "text/plain; version=0.0.4; charset=utf-8");
    if (path == "/api/v1/report") return send_report();
    if (path == "/api/v1/events") return send_events();
    if (path == "/healthz" || (path == "/readyz" && content.is_ready())) return send(MHD_HTTP_OK, "ok\n");
    if (path == "/readyz") return send(MHD_HTTP_SERVICE_UNAVAILABLE, "not capturing\n");
    return send(path == "/" ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                "keyheat serves /metrics, /api/v1/report, /api/v1/events, /healthz and /readyz\n");
  }

  MHD_Result send_report() const {
    const char* text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "top");
    const std::optional<size_t> top = text == nullptr ? kDefaultTop : parse_number<size_t>(text);
    if (!top || *top > kLargestTop)
      return send(MHD_HTTP_BAD_REQUEST, fmt::format("top must be a number from 0 to {}\n", kLargestTop));
    return send(MHD_HTTP_OK, server.content_.report(*top), "application/json");
  }

  MHD_Result send_events() const {
    if (++server.event_readers_ > kMostEventReaders) {
      --server.event_readers_;
      return send(MHD_HTTP_SERVICE_UNAVAILABLE,
                  fmt::format("{} event readers are connected already\n", kMostEventReaders));
    }
    const auto read = [](void* stream, uint64_t /*position*/, char* to, size_t room) {
      return static_cast<EventStream*>(stream)->read(to, room);
    };
    const auto release = [](void* stream) {
      --std::unique_ptr<EventStream>(static_cast<EventStream*>(stream))->readers;
    };
    auto* stream = new EventStream{server.content_.events, server.event_readers_};
    return queue(MHD_HTTP_OK,
                 MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, read, stream, release),
                 "text/event-stream");
  }

  MHD_Result send(unsigned status, std::string body, const char* type = kPlainText) const {
    return queue(status, MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
                 type);
  }

  MHD_Result queue(unsigned status, MHD_Response* made, const char* type) const {
    const Handle<MHD_Response, MHD_destroy_response> response(made);
    if (!response) return MHD_NO;
    MHD_add_response_header(made, "Content-Type", type);
    MHD_add_response_header(made, "Cache-Control", "no-store");
    MHD_add_response_header(made, "X-Content-Type-Options", "nosniff");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) MHD_add_response_header(made, "Allow", "GET, HEAD");
    return MHD_queue_response(connection, status, made);
  }

  HttpServer& server;
  MHD_Connection* connection;
};

HttpServer::HttpServer(const Listener& listener, Content content) : content_(std::move(content)) {
  const auto handle = [](void* server, MHD_Connection* connection, const char* path, const char* method,
                         const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                         void** /*state*/) {
    return Exchange{*static_cast<HttpServer*>(server), connection}.route(path, method);
  };
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
                             nullptr, nullptr, +handle, this, MHD_OPTION_LISTEN_SOCKET,
                             dup(listener.socket.get()), MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ == nullptr) throw Failure("cannot serve HTTP on {}: {}", listener.address, error_text(errno));
}

HttpServer::~HttpServer() {
  content_.events.close();
  MHD_stop_daemon(daemon_);
}

Listener listen_on(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || !parse_number<uint16_t>(address.substr(colon + 1))) {
    throw WrongCall("--listen={} is not HOST:PORT; write it like 127.0.0.1:9479 or [::]:9479",
                    escape(address));
  }
  std::string host = colon == 0 ? "0.0.0.0" : address.substr(0, colon);
  const std::string shown = escape(host);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), address.c_str() + colon + 1, &hints, &found); code != 0) {
    throw Failure("cannot listen on {}: {}; give --listen an address of this host", escape(address),
                  gai_strerror(code));
  }
  const Handle<addrinfo, freeaddrinfo> owned(found);
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0) {
    throw Failure("cannot listen on {}: {}; {}choose another address with --listen", escape(address),
                  error_text(errno), errno == EADDRINUSE ? "stop what has the port, or " : "");
  }
  // The port is at the same place in both families.
  return {std::move(socket),
          fmt::format("{}:{}", shown, ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port))};
}

}  // namespace keyheat
