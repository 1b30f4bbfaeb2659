// hiredis connects and reads replies, and OpenSSL's streams carry the bytes, since Debian's hiredis has no
// TLS.
#include "store/redis_link.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>

#include <array>

#include "core/ascii.h"
#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

timeval timeval_of(Nanos time) { return {time / kSecond, time % kSecond / kMicrosecond}; }

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_URLDECODE);
  const Handle<char, curl_free> owned(text);
  return text == nullptr ? "" : text;
}

}  // namespace

RedisTarget RedisTarget::from_url(const std::string& url) {
  const Handle<CURLU, curl_url_cleanup> parts(curl_url());
  const CURLUcode code = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME);
  const std::string scheme = url_part(parts.get(), CURLUPART_SCHEME);
  const std::string path = url_part(parts.get(), CURLUPART_PATH);
  RedisTarget target{.host = url_part(parts.get(), CURLUPART_HOST),
                     .port = parse_number<uint16_t>(url_part(parts.get(), CURLUPART_PORT)).value_or(6379),
                     .tls = scheme == "rediss" || scheme == "valkeys",
                     .user = url_part(parts.get(), CURLUPART_USER),
                     .password = url_part(parts.get(), CURLUPART_PASSWORD),
                     .database = path.size() > 1 ? parse_number<int>(path.substr(1)) : std::nullopt};
  if (code != CURLUE_OK || (!target.tls && scheme != "redis" && scheme != "valkey") ||
      (path.size() > 1 && !target.database)) {
    throw WrongCall(
        "the server's address must look like redis://[USER[:PASSWORD]@]HOST[:PORT][/DB], or rediss:// for "
        "TLS; "
        "percent-encode special characters in a password");
  }
  if (target.host.starts_with('[')) target.host = target.host.substr(1, target.host.size() - 2);
  return target;
}

std::string RedisTarget::label() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", escape(host), port)
                                             : fmt::format("[{}]:{}", escape(host), port);
}

RedisLink::RedisLink(const RedisTarget& target) : label_(target.label()), settings_(target.settings) {
  connect(target);
  if (target.tls) start_tls(target);
  introduce(target);
}

void RedisLink::introduce(const RedisTarget& target) {
  // A server that wants a password refuses this, but an agent on its host has seen it.
  if (!target.client_name.empty()) ask({"CLIENT", "SETNAME", target.client_name});
  if (target.password.empty()) return;
  const RedisReply reply =
      target.user.empty() ? ask({"AUTH", target.password}) : ask({"AUTH", target.user, target.password});
  // The server's own words could quote the password.
  if (is_error(*reply)) throw Failure("{} refused the user name or password", label_);
}

void RedisLink::connect(const RedisTarget& target) {
  socket_.reset(
      redisConnectWithTimeout(target.host.c_str(), target.port, timeval_of(target.connect_timeout)));
  if (!socket_ || socket_->err != 0 ||
      redisSetTimeout(socket_.get(), timeval_of(target.reply_timeout)) != REDIS_OK) {
    throw Failure("cannot connect to {}: {}", label_, socket_ ? socket_->errstr : "out of memory");
  }
  fcntl(socket_->fd, F_SETFD, FD_CLOEXEC);
  redisEnableKeepAlive(socket_.get());
  stream_.reset(BIO_new_socket(socket_->fd, BIO_NOCLOSE));
}

void RedisLink::start_tls(const RedisTarget& target) {
  const Handle<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const int trusts = target.ca_file.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                                            : SSL_CTX_load_verify_file(context.get(), target.ca_file.c_str());
  if (trusts != 1) fail(fmt::format("load {} for", settings_.authority));
  const std::string& key_file = target.key_file.empty() ? target.certificate_file : target.key_file;
  if (!target.certificate_file.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), target.certificate_file.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1)) {
    fail(fmt::format("load {} for", settings_.certificate));
  }
  stream_.reset(BIO_push(BIO_new_ssl(context.get(), 1), stream_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(stream_.get(), &session);
  SSL_set1_host(session, target.host.c_str());
  SSL_set_tlsext_host_name(session, target.host.c_str());
  if (BIO_do_handshake(stream_.get()) == 1) return;
  const long verdict = SSL_get_verify_result(session);
  if (verdict == X509_V_OK) fail("start TLS with");
  throw Failure(
      "cannot trust {}: {}; name its authority with {}, and use a host name that its certificate has", label_,
      X509_verify_cert_error_string(verdict), settings_.authority);
}

void RedisLink::fail(std::string_view doing) const {
  const int code = errno == EAGAIN ? ETIMEDOUT : errno;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  const std::string cause =
      code != 0 ? error_text(code)
                : fmt::format("it closed the connection{}", has_answered_ ? "" : "; does it need rediss://?");
  throw Failure("cannot {} {}: {}", doing, label_, reason != nullptr ? reason : cause);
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
    if (BIO_write_ex(stream_.get(), queued_.data() + sent, queued_.size() - sent, &count) != 1)
      fail("write to");
  }
  queued_.clear();
}

RedisReply RedisLink::take_reply() {
  void* reply = nullptr;
  if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK)
    throw Failure("{} does not answer in RESP; is it a Redis server?", label_);
  return RedisReply(static_cast<redisReply*>(reply));
}

void RedisLink::read_more() {
  // The reader moves what it has not yet parsed after each kilobyte, so small blocks are faster.
  std::array<char, 16 << 10> block;
  size_t count = 0;
  errno = 0;
  if (BIO_read_ex(stream_.get(), block.data(), block.size(), &count) != 1) fail("read from");
  redisReaderFeed(reader_.get(), block.data(), count);
  has_answered_ = true;
}

RedisReply RedisLink::receive() {
  send();
  for (;; read_more()) {
    if (RedisReply reply = take_reply()) return reply;
  }
}

RedisReply RedisLink::receive_within(Nanos patience) {
  for (;; read_more()) {
    if (RedisReply reply = take_reply()) return reply;
    pollfd socket{socket_->fd, POLLIN, 0};
    if (BIO_pending(stream_.get()) == 0 && poll(&socket, 1, static_cast<int>(patience / kMillisecond)) <= 0)
      return nullptr;
  }
}

RedisReply RedisLink::ask(Words command) {
  queue(command);
  return receive();
}

RedisReply RedisLink::need(Words command) {
  RedisReply reply = ask(command);
  if (!is_error(*reply)) return reply;
  const std::string_view text = text_of(*reply);
  if (text.starts_with("NOAUTH"))
    throw Failure("{} needs a password; put it in {}", label_, settings_.password);
  throw Failure("{} refused {}: {}", label_, *command.begin(), escape(text.substr(0, 200)));
}

}  // namespace keyheat
