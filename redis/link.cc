// hiredis connects and reads replies, and OpenSSL's streams carry the bytes, since Debian's hiredis has no
// TLS.
#include "redis/link.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

timeval timeval_of(Nanos time) { return {time / kSecond, time % kSecond / kMicrosecond}; }

ServerId server_at(int socket) {
  sockaddr_in6 peer{};
  uint64_t netns = 0;
  socklen_t size = sizeof peer;
  getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size);
  size = sizeof netns;
  getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &netns, &size);
  return {Endpoint::of(&peer), static_cast<uint32_t>(netns)};
}

bool is_named_by(X509* certificate, const RedisTarget& target) {
  return std::ranges::any_of(
      std::array{target.host, target.url_host, target.announced_host}, [&](const std::string& name) {
        return certificate != nullptr && !name.empty() &&
               (X509_check_ip_asc(certificate, name.c_str(), 0) == 1 ||
                X509_check_host(certificate, name.data(), name.size(), 0, nullptr) == 1);
      });
}

}  // namespace

std::string_view field_of(const redisReply& pairs, std::string_view name) {
  for (size_t index = 0; index + 1 < pairs.elements; index += 2) {
    if (text_of(*pairs.element[index]) == name) return text_of(*pairs.element[index + 1]);
  }
  return {};
}

// A socket with a timeout is interrupted even by a stop and SIGCONT, which have no handler.
template <typename Call>
bool RedisLink::succeeds(Call call) const {
  do {
    if (is_cancelled_ && is_cancelled_()) throw Failure("stopped waiting for {}", label_);
    errno = 0;
    if (call() == 1) return true;
  } while (errno == EINTR);
  return false;
}

RedisLink::RedisLink(const RedisTarget& target)
    : label_(target.label()), settings_(target.settings), is_cancelled_(target.is_cancelled) {
  connect(target);
  if (target.tls) start_tls(target);
  authenticate(target);
}

void RedisLink::authenticate(const RedisTarget& target) {
  // A server that wants a password refuses this, but an agent on its host has seen it.
  if (!target.client_name.empty()) ask({"CLIENT", "SETNAME", target.client_name});
  if (target.password.empty()) return;
  const RedisReply reply =
      target.user.empty() ? ask({"AUTH", target.password}) : ask({"AUTH", target.user, target.password});
  if (!is_error(*reply)) return;
  const std::string_view error = text_of(*reply);
  const bool has_none = error.find("without any password configured") != std::string_view::npos ||
                        error.ends_with("no password is set");
  // The server's error text is left out, since it could contain the password.
  if (!has_none || !target.may_lack_password)
    throw LoginRefused("{} refused the user name or password", label_);
}

Endpoint RedisLink::peer() const { return server_at(socket_->fd).endpoint; }

void RedisLink::connect(const RedisTarget& target) {
  socket_.reset(
      redisConnectWithTimeout(target.host.c_str(), target.port, timeval_of(target.connect_timeout)));
  if (!socket_ || socket_->err != 0 ||
      redisSetTimeout(socket_.get(), timeval_of(target.reply_timeout)) != REDIS_OK) {
    throw Failure("cannot connect to {}: {}", label_, socket_ ? socket_->errstr : "out of memory");
  }
  fcntl(socket_->fd, F_SETFD, FD_CLOEXEC);
  redisEnableKeepAlive(socket_.get());
  if (target.on_connect) target.on_connect(server_at(socket_->fd));
  stream_.reset(BIO_new_socket(socket_->fd, BIO_NOCLOSE));
}

void RedisLink::start_tls(const RedisTarget& target) {
  const std::shared_ptr<SSL_CTX> context = target.load_tls();
  stream_.reset(BIO_push(BIO_new_ssl(context.get(), 1), stream_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(stream_.get(), &session);
  SSL_set_tlsext_host_name(session,
                           (target.announced_host.empty() ? target.host : target.announced_host).c_str());
  const bool has_started = succeeds([&] { return BIO_do_handshake(stream_.get()); });
  // OpenSSL's own check cannot take either an address or a name.
  if (has_started && is_named_by(SSL_get0_peer_certificate(session), target)) return;
  const long result = has_started ? X509_V_ERR_HOSTNAME_MISMATCH : SSL_get_verify_result(session);
  if (result == X509_V_OK) fail("start TLS with");
  ERR_clear_error();
  throw Failure(
      "cannot trust {}: {}; name its authority with {}, and use a host name that its certificate has", label_,
      X509_verify_cert_error_string(result), settings_.authority);
}

void RedisLink::fail(std::string_view doing) const {
  const int code = errno == EAGAIN ? ETIMEDOUT : errno;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  const bool is_closed = code == 0 || code == ECONNRESET;
  const std::string cause =
      is_closed ? fmt::format("it closed the connection{}", has_answered_ ? "" : "; does it need rediss://?")
                : error_text(code);
  Diagnostic diagnostic{fmt::format("cannot {} {}: {}", doing, label_, reason != nullptr ? reason : cause)};
  if (is_closed) throw ConnectionClosed(std::move(diagnostic));
  throw Failure(std::move(diagnostic));
}

void RedisLink::queue(Words command) {
  const auto header = [&](char type, size_t count) {
    queued_.append(1, type).append(fmt::format_int(count).c_str()).append("\r\n");
  };
  header('*', command.size());
  for (const std::string_view word : command) {
    header('$', word.size());
    queued_.append(word).append("\r\n");
  }
}

void RedisLink::send() {
  for (size_t sent = 0, count = 0; sent < queued_.size(); sent += count) {
    if (!succeeds([&] {
          return BIO_write_ex(stream_.get(), queued_.data() + sent, queued_.size() - sent, &count);
        }))
      fail("write to");
  }
  queued_.clear();
}

RedisReply RedisLink::take_reply() {
  void* taken = nullptr;
  if (redisReaderGetReply(reader_.get(), &taken) != REDIS_OK)
    throw Failure("{} does not answer in RESP; is it a Redis server?", label_);
  RedisReply reply(static_cast<redisReply*>(taken));
  // A server that rejects a connection sends the reason in place of the first reply.
  const std::string_view error = reply && is_error(*reply) ? text_of(*reply) : "";
  if (error.starts_with("DENIED"))
    throw Failure("{} is in protected mode; give its default user a password", label_);
  if (error.starts_with("ERR max number of clients"))
    throw Failure("{} has too many clients; raise its maxclients", label_);
  return reply;
}

void RedisLink::read_more() {
  // The reader moves what it has not yet parsed after each kilobyte, so small blocks are faster.
  std::array<char, 16 << 10> block;
  size_t count = 0;
  if (!succeeds([&] { return BIO_read_ex(stream_.get(), block.data(), block.size(), &count); }))
    fail("read from");
  redisReaderFeed(reader_.get(), block.data(), count);
  has_answered_ = true;
}

RedisReply RedisLink::receive() {
  send();
  for (;; read_more()) {
    if (RedisReply reply = take_reply()) return reply;
  }
}

std::optional<std::string> RedisLink::receive_message(Nanos timeout) {
  for (;; read_more()) {
    while (const RedisReply reply = take_reply()) {
      if (reply->elements == 3) return std::string(text_of(*reply->element[2]));
    }
    pollfd socket{socket_->fd, POLLIN, 0};
    if (BIO_pending(stream_.get()) == 0 && poll(&socket, 1, static_cast<int>(timeout / kMillisecond)) <= 0)
      return std::nullopt;
  }
}

RedisReply RedisLink::ask(Words command) {
  queue(command);
  return receive();
}

RedisReply RedisLink::need(Words command) {
  RedisReply reply = ask(command);
  check(*command.begin(), *reply);
  return reply;
}

void RedisLink::check(std::string_view command, const redisReply& reply) const {
  if (!is_error(reply)) return;
  const std::string_view text = text_of(reply);
  if (text.starts_with("NOAUTH"))
    throw Failure("{} needs a password; put it in {}", label_, settings_.password);
  throw Failure("{} refused {}: {}", label_, command, escape(text.substr(0, 200)));
}

}  // namespace keyheat
