// Routes on libmicrohttpd.
#include "exporter/http_server.h"

#include <microhttpd.h>

#include "core/ascii.h"
#include "core/failure.h"

namespace keyheat {
namespace {

// Closed connections take a moment to go, so the library's own limit leaves room for them.
constexpr unsigned kMaxSockets = 3 * Connections::kMax;
constexpr unsigned kIdleSeconds = 30;
constexpr auto kHeartbeat = std::chrono::seconds(5);
constexpr const char* kPlainText = "text/plain; charset=utf-8";

using Headers = std::initializer_list<std::pair<const char*, const char*>>;

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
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
    server.connections_.set(socket_of(connection), Connections::State::kRendering);
    if (!server.listener_.answers_to(header("Host"), socket_of(connection))) {
      return send(MHD_HTTP_FORBIDDEN,
                  "over loopback, keyheat answers only to a Host such as localhost; have a proxy send that, "
                  "or use --listen and another address\n");
    }
    if (const auto refusal = server.listener_.guard->refusal_of(connection, path))
      return send(refusal->status, refusal->text);
    if (method != "GET" && method != "HEAD")
      return send(MHD_HTTP_METHOD_NOT_ALLOWED, "keyheat is read-only; use GET\n");
    if (path == "/metrics")
      return send_shared(MHD_HTTP_OK, content.metrics().text, "text/plain; version=0.0.4; charset=utf-8", {});
    if (path == "/api/v1/report") return send_report();
    if (path == "/") return send_page();
    if (path == "/api/v1/board") return send_view_model();
    if (path == "/api/v1/challenge") return send(MHD_HTTP_OK, content.challenge());
    if (path == "/api/v1/ask") return send_answer();
    if (path == "/api/v1/patterns") return send_history([&] { return content.patterns(); });
    if (path == "/api/v1/events") return send_events();
    if (path == "/healthz" || (path == "/readyz" && content.is_ready())) return send(MHD_HTTP_OK, "ok\n");
    if (path == "/readyz") return send(MHD_HTTP_SERVICE_UNAVAILABLE, "not capturing\n");
    return send(MHD_HTTP_NOT_FOUND,
                "keyheat serves /, /metrics, /api/v1/report, /api/v1/patterns, /api/v1/events, /healthz and "
                "/readyz\n");
  }

  std::string_view header(const char* name) const {
    const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value == nullptr ? "" : value;
  }

  MHD_Result send_page() const {
    Page page = server.content_.page();
    return send(MHD_HTTP_OK, std::move(page.html), "text/html; charset=utf-8",
                {{"Content-Security-Policy", page.policy.c_str()}, {"Referrer-Policy", "no-referrer"}});
  }

  MHD_Result send_answer() const {
    std::optional<std::string> answer =
        server.content_.ask(header("Keyheat-Proof"), header("Keyheat-Question"));
    return answer ? send(MHD_HTTP_OK, *std::move(answer))
                  : send(MHD_HTTP_FORBIDDEN,
                         "a question needs the key secret; use keyheat watch or keyheat unmask\n");
  }

  template <typename Read>
  MHD_Result send_history(Read read) const {
    try {
      return send(MHD_HTTP_OK, read(), "application/json");
    } catch (const Failure& failure) {
      return send(MHD_HTTP_SERVICE_UNAVAILABLE, fmt::format("{}\n", failure.what()));
    }
  }

  MHD_Result send_view_model() const {
    if (const char* text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "at")) {
      const std::optional<uint32_t> time = parse_number<uint32_t>(text);
      if (!time) return send(MHD_HTTP_BAD_REQUEST, "at must be a time in Unix seconds\n");
      return send_history([&] { return server.content_.view_model_at(*time); });
    }
    const Body body = server.content_.view_model(header("Keyheat-Proof"));
    if (header("If-None-Match") == body.tag) return send(MHD_HTTP_NOT_MODIFIED, "");
    return send_shared(MHD_HTTP_OK, body.text, "application/json", {{"ETag", body.tag.c_str()}});
  }

  MHD_Result send_report() const {
    const char* text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "top");
    const std::optional<size_t> top = text == nullptr ? kDefaultTop : parse_number<size_t>(text);
    if (!top || *top > kMaxTop)
      return send(MHD_HTTP_BAD_REQUEST, fmt::format("top must be a number from 0 to {}\n", kMaxTop));
    if (++server.report_readers_ > kMaxReportReaders) {
      --server.report_readers_;
      return send(MHD_HTTP_SERVICE_UNAVAILABLE,
                  fmt::format("{} readers are waiting for a report already; try again\n", kMaxReportReaders));
    }
    // One at a time, so that a scrape waits behind one report at most.
    const std::scoped_lock lock(server.report_mutex_);
    --server.report_readers_;
    return send(MHD_HTTP_OK, server.content_.report(*top), "application/json");
  }

  MHD_Result send_events() const {
    if (++server.event_readers_ > kMaxEventReaders) {
      --server.event_readers_;
      return send(MHD_HTTP_SERVICE_UNAVAILABLE,
                  fmt::format("{} event readers are connected already\n", kMaxEventReaders));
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
    server.connections_.set(socket_of(connection), Connections::State::kSending, body.get());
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
    server.listener_.guard->add_headers(made, status);
    return MHD_queue_response(connection, status, made);
  }

  HttpServer& server;
  MHD_Connection* connection;
};

HttpServer::HttpServer(const Listener& listener, Content& content) : content_(content), listener_(listener) {
  const auto handle = [](void* server, MHD_Connection* connection, const char* path, const char* method,
                         const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                         void** /*state*/) {
    return Exchange{*static_cast<HttpServer*>(server), connection}.route(path, method);
  };
  const auto notice = [](void* server, MHD_Connection* connection, void** state,
                         MHD_ConnectionNotificationCode code) {
    static_cast<HttpServer*>(server)->listener_.guard->on_connection(connection, state, code);
    Connections& open = static_cast<HttpServer*>(server)->connections_;
    code == MHD_CONNECTION_NOTIFY_STARTED ? open.add(socket_of(connection))
                                          : open.remove(socket_of(connection));
  };
  const auto complete = [](void* connections, MHD_Connection* connection, void** /*state*/,
                           MHD_RequestTerminationCode /*code*/) {
    static_cast<Connections*>(connections)->set(socket_of(connection), Connections::State::kAnswered);
  };
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                                 listener.guard->daemon_flags(),
                             0, nullptr, nullptr, +handle, this, MHD_OPTION_LISTEN_SOCKET,
                             dup(listener.socket.get()), MHD_OPTION_CONNECTION_LIMIT, kMaxSockets,
                             MHD_OPTION_NOTIFY_CONNECTION, +notice, this, MHD_OPTION_NOTIFY_COMPLETED,
                             +complete, &connections_, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
                             MHD_OPTION_ARRAY, listener.guard->daemon_options().data(), MHD_OPTION_END);
  if (daemon_ == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot serve HTTP on " + listener.address);
}

HttpServer::~HttpServer() {
  connections_.stop();
  content_.events().close();
  MHD_stop_daemon(daemon_);
}

}  // namespace keyheat
