// Routes on libmicrohttpd.
#include "exporter/http_server.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>

#include "core/address.h"
#include "core/ascii.h"
#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

// Closed connections take a moment to go, so the library's own limit leaves room for them.
constexpr unsigned kMostSockets = 3 * Connections::kMost;
constexpr unsigned kIdleSeconds = 30;
constexpr auto kHeartbeat = std::chrono::seconds(5);
constexpr const char* kPlainText = "text/plain; charset=utf-8";

using Headers = std::initializer_list<std::pair<const char*, const char*>>;

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// HOST or HOST:PORT, as a bare host in lower case.
std::string host_of(std::string_view address) {
  const bool is_v6 = address.starts_with('[');
  address.remove_prefix(is_v6 ? 1 : 0);
  return absl::AsciiStrToLower(std::string(address.substr(0, address.find(is_v6 ? ']' : ':'))));
}

bool names_loopback(const std::string& host) {
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) return Address::v4(bytes.data()).is_loopback();
  if (inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1) return Address::v6(bytes.data()).is_loopback();
  return host == "localhost" || host == "localhost." || host.ends_with(".localhost");
}

bool is_loopback(const sockaddr* address) {
  return (address->sa_family == AF_INET
              ? Address::v4(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr)
              : Address::v6(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr))
      .is_loopback();
}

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
    Content& content = server.content_;
    if (!has_allowed_host()) {
      return send(
          MHD_HTTP_FORBIDDEN,
          "keyheat listens on loopback, so it answers only to a loopback Host such as localhost; have a "
          "proxy send that, or give --listen another address\n");
    }
    if (method != "GET" && method != "HEAD")
      return send(MHD_HTTP_METHOD_NOT_ALLOWED, "keyheat is read-only; use GET\n");
    if (path == "/metrics")
      return send(MHD_HTTP_OK, content.metrics(), "text/plain; version=0.0.4; charset=utf-8");
    if (path == "/api/v1/report") return send_report();
    if (path == "/") return send_page();
    if (path == "/api/v1/board") return send_board();
    if (path == "/api/v1/challenge") return send(MHD_HTTP_OK, content.challenge());
    if (path == "/api/v1/events") return send_events();
    if (path == "/healthz" || (path == "/readyz" && content.is_ready())) return send(MHD_HTTP_OK, "ok\n");
    if (path == "/readyz") return send(MHD_HTTP_SERVICE_UNAVAILABLE, "not capturing\n");
    return send(MHD_HTTP_NOT_FOUND,
                "keyheat serves /, /metrics, /api/v1/report, /api/v1/events, /healthz and /readyz\n");
  }

  std::string_view header(const char* name) const {
    const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value == nullptr ? "" : value;
  }

  // Any web site can point a name of its own at loopback, and a browser would then let it read the answers.
  bool has_allowed_host() const {
    if (server.loopback_name_.empty() || header("Host").empty()) return true;
    const std::string host = host_of(header("Host"));
    return host == server.loopback_name_ || names_loopback(host);
  }

  MHD_Result send_page() const {
    Page page = server.content_.page();
    return send(MHD_HTTP_OK, std::move(page.html), "text/html; charset=utf-8",
                {{"Content-Security-Policy", page.policy.c_str()}, {"Referrer-Policy", "no-referrer"}});
  }

  MHD_Result send_board() const {
    const Board board = server.content_.board(header("Keyheat-Proof"));
    if (header("If-None-Match") == board.tag) return send(MHD_HTTP_NOT_MODIFIED, "");
    return send_shared(MHD_HTTP_OK, board.json, "application/json", {{"ETag", board.tag.c_str()}});
  }

  MHD_Result send_report() const {
    const char* text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "top");
    const std::optional<size_t> top = text == nullptr ? kDefaultTop : parse_number<size_t>(text);
    if (!top || *top > kLargestTop)
      return send(MHD_HTTP_BAD_REQUEST, fmt::format("top must be a number from 0 to {}\n", kLargestTop));
    if (++server.report_readers_ > kMostReportReaders) {
      --server.report_readers_;
      return send(
          MHD_HTTP_SERVICE_UNAVAILABLE,
          fmt::format("{} readers are waiting for a report already; try again\n", kMostReportReaders));
    }
    // One at a time, so that a scrape or a worker waits behind one report at most.
    const std::scoped_lock lock(server.report_mutex_);
    --server.report_readers_;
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
    server.connections_.remove(socket_of(connection));
    auto* stream = new EventStream{server.content_.events(), server.event_readers_};
    return queue(MHD_HTTP_OK,
                 MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, read, stream, release),
                 "text/event-stream");
  }

  MHD_Result send(unsigned status, std::string body, const char* type = kPlainText,
                  Headers headers = {}) const {
    return send_shared(status, std::make_shared<const std::string>(std::move(body)), type, headers);
  }

  MHD_Result send_shared(unsigned status, const std::shared_ptr<const std::string>& body, const char* type,
                         Headers headers) const {
    using Owner = std::shared_ptr<const std::string>;
    const auto release = [](void* owner) { delete static_cast<Owner*>(owner); };
    server.connections_.hold(socket_of(connection), body->size());
    return queue(status,
                 MHD_create_response_from_buffer_with_free_callback_cls(
                     body->size(), const_cast<char*>(body->data()), release, new Owner(body)),
                 type, headers);
  }

  MHD_Result queue(unsigned status, MHD_Response* made, const char* type, Headers headers = {}) const {
    const Handle<MHD_Response, MHD_destroy_response> response(made);
    if (!response) return MHD_NO;
    MHD_add_response_header(made, "Content-Type", type);
    MHD_add_response_header(made, "Cache-Control", "no-store");
    MHD_add_response_header(made, "X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : headers) MHD_add_response_header(made, name, value);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) MHD_add_response_header(made, "Allow", "GET, HEAD");
    return MHD_queue_response(connection, status, made);
  }

  HttpServer& server;
  MHD_Connection* connection;
};

HttpServer::HttpServer(const Listener& listener, Content& content)
    : content_(content), loopback_name_(listener.is_loopback ? host_of(listener.address) : "") {
  const auto handle = [](void* server, MHD_Connection* connection, const char* path, const char* method,
                         const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                         void** /*state*/) {
    return Exchange{*static_cast<HttpServer*>(server), connection}.route(path, method);
  };
  const auto notice = [](void* connections, MHD_Connection* connection, void** /*state*/,
                         MHD_ConnectionNotificationCode code) {
    Connections& open = *static_cast<Connections*>(connections);
    code == MHD_CONNECTION_NOTIFY_STARTED ? open.add(socket_of(connection))
                                          : open.remove(socket_of(connection));
  };
  daemon_ =
      MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
                       nullptr, +handle, this, MHD_OPTION_LISTEN_SOCKET, dup(listener.socket.get()),
                       MHD_OPTION_CONNECTION_LIMIT, kMostSockets, MHD_OPTION_NOTIFY_CONNECTION, +notice,
                       &connections_, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot serve HTTP on " + listener.address);
}

HttpServer::~HttpServer() {
  content_.events().close();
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
          fmt::format("{}:{}", shown, ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port)),
          is_loopback(found->ai_addr)};
}

}  // namespace keyheat
