// A pipelined connection to a server, plain or TLS.
#pragma once

#include <hiredis/hiredis.h>

#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "core/failure.h"
#include "core/handle.h"
#include "redis/target.h"

namespace keyheat {

using RedisReply = Handle<redisReply, freeReplyObject>;

inline std::string_view text_of(const redisReply& reply) {
  return {reply.str, reply.str == nullptr ? 0 : reply.len};
}
inline std::span<redisReply*> elements_of(const redisReply& reply) { return {reply.element, reply.elements}; }
inline bool is_error(const redisReply& reply) { return reply.type == REDIS_REPLY_ERROR; }

// The value that follows `name` in an array of names and values, as text. Empty if there is none.
std::string_view field_of(const redisReply& pairs, std::string_view name);

class LoginRefused : public Failure {
 public:
  using Failure::Failure;
};

class ConnectionClosed : public Failure {
 public:
  using Failure::Failure;
};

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
  // The next message of a subscription, or none if nothing has come within `timeout`.
  std::optional<std::string> receive_message(Nanos timeout);
  RedisReply ask(Words command);
  // Also throws if the server refuses.
  RedisReply need(Words command);
  // Throws if `reply`, which is to `command`, is an error.
  void check(std::string_view command, const redisReply& reply) const;
  // The address that the host's name led to.
  Endpoint peer() const;

 private:
  void connect(const RedisTarget& target);
  void start_tls(const RedisTarget& target);
  void authenticate(const RedisTarget& target);
  template <typename Call>
  bool succeeds(Call call) const;
  RedisReply take_reply();
  void read_more();
  [[noreturn]] void fail(std::string_view doing) const;

  std::string label_;
  RedisTarget::Settings settings_;
  std::function<bool()> is_cancelled_;
  Handle<redisContext, redisFree> socket_;
  Handle<BIO, BIO_free_all> stream_;
  Handle<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::string queued_;
  bool has_answered_ = false;
};

}  // namespace keyheat
