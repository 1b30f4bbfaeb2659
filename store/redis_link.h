// A pipelined connection to a server, plain or TLS.
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "core/handle.h"
#include "core/time.h"

namespace keyheat {

struct RedisTarget {
  // Where the user gives each setting, for error messages.
  struct Settings {
    std::string_view password = "REDISCLI_AUTH or give --password-file";
    std::string_view authority = "--cacert";
    std::string_view certificate = "--cert and --key";
  };

  // Throws a WrongCall, which never quotes the URL, since that may hold a password.
  static RedisTarget from_url(const std::string& url);
  std::string label() const;

  std::string host;
  uint16_t port = 6379;
  bool tls = false;
  std::string user;
  std::string password;
  std::optional<int> database;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  Settings settings;
  Nanos connect_timeout = 10 * kSecond;
  Nanos reply_timeout = 30 * kSecond;
  std::string_view client_name;  // If set, giving it is the first command.
};

using RedisReply = Handle<redisReply, freeReplyObject>;

inline std::string_view text_of(const redisReply& reply) {
  return {reply.str, reply.str == nullptr ? 0 : reply.len};
}
inline std::span<redisReply*> elements_of(const redisReply& reply) { return {reply.element, reply.elements}; }
inline bool is_error(const redisReply& reply) { return reply.type == REDIS_REPLY_ERROR; }

// Each method throws a Failure if the connection breaks.
class RedisLink {
 public:
  using Words = std::initializer_list<std::string_view>;

  // Connects and authenticates.
  explicit RedisLink(const RedisTarget& target);

  void queue(Words command);
  void send();
  // Sends what is queued first.
  RedisReply receive();
  // Null if no whole reply has come within `patience`.
  RedisReply receive_within(Nanos patience);
  RedisReply ask(Words command);
  // Also throws if the server refuses.
  RedisReply need(Words command);

 private:
  void connect(const RedisTarget& target);
  void start_tls(const RedisTarget& target);
  void introduce(const RedisTarget& target);
  RedisReply take_reply();
  void read_more();
  [[noreturn]] void fail(std::string_view doing) const;

  std::string label_;
  RedisTarget::Settings settings_;
  Handle<redisContext, redisFree> socket_;
  Handle<BIO, BIO_free_all> stream_;
  Handle<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::string queued_;
  bool has_answered_ = false;
};

}  // namespace keyheat
