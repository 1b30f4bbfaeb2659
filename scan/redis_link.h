// A pipelined connection to a server, plain or TLS.
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "core/handle.h"

namespace keyheat {

struct RedisTarget {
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
  // Sends what is queued first.
  RedisReply receive();
  RedisReply ask(Words command);
  // Also throws if the server refuses.
  RedisReply need(Words command);

 private:
  void connect(const RedisTarget& target);
  void start_tls(const RedisTarget& target);
  [[noreturn]] void fail(std::string_view doing) const;

  std::string label_;
  Handle<redisContext, redisFree> socket_;
  Handle<BIO, BIO_free_all> stream_;
  Handle<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::string queued_;
};

}  // namespace keyheat
