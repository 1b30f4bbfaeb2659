// The first pass over one database: each key's type, TTL and memory, with commands that touch no key.
#pragma once

#include "scan/measure.h"

namespace keyheat {

class KeyWalk {
 public:
  using Visit = std::function<void(ScannedKey& key)>;

  // `blank` has the server and the database. `server.knows_memory` is set from the first key.
  KeyWalk(Measuring& server, ScannedKey blank, size_t max_page_keys);

  bool is_done() const { return !listed_ && !probed_; }
  // Whether no reply is outstanding, so that others may use the link.
  bool is_idle() const { return !probed_; }
  // Visits the keys of one page, and returns how many names it had. With `asks_ahead`, the server works on
  // the next page meanwhile.
  size_t step(bool asks_ahead, const Visit& visit);

 private:
  void queue_scan(std::string_view cursor);
  RedisReply receive_page();
  void check_memory_usage(std::string_view name);
  void queue_probes(const redisReply& page);
  void receive_probes(const redisReply& page, const Visit& visit);
  void set_memory(const redisReply& reply);

  Measuring& server_;
  const ScannedKey blank_;
  ScannedKey key_;
  const size_t max_page_keys_;
  size_t page_keys_;
  bool has_checked_memory_usage_ = false;
  // Replies to SCAN: one whose keys are yet to be asked about, and one whose answers are on their way.
  RedisReply listed_;
  RedisReply probed_;
};

}  // namespace keyheat
