// Each request is the SCAN for the next page, followed by the probes of this page's keys.
#include "scan/key_walk.h"

namespace keyheat {
namespace {

// Names can be of any length, so pages start short and grow only while their names are short.
constexpr size_t kFirstPageKeys = 8;
constexpr size_t kPageNameBytes = 256 << 10;

std::string_view cursor_of(const redisReply& page) { return text_of(*page.element[0]); }
bool is_last(const redisReply& page) { return cursor_of(page) == "0"; }
std::span<redisReply*> names_of(const redisReply& page) { return elements_of(*page.element[1]); }

}  // namespace

KeyWalk::KeyWalk(Measuring& server, ScannedKey blank, size_t max_page_keys)
    : server_(server),
      blank_(std::move(blank)),
      max_page_keys_(max_page_keys),
      page_keys_(std::min(kFirstPageKeys, max_page_keys)) {
  queue_scan("0");
  listed_ = receive_page();
}

size_t KeyWalk::step(bool asks_ahead, const Visit& visit) {
  if (!probed_) {
    queue_probes(*listed_);
    probed_ = std::move(listed_);
  }
  const RedisReply page = std::move(probed_);
  if (!is_last(*page)) listed_ = receive_page();
  // The check needs the link to itself.
  if (listed_ && asks_ahead && has_checked_memory_usage_) {
    queue_probes(*listed_);
    probed_ = std::move(listed_);
  }
  receive_probes(*page, visit);
  return names_of(*page).size();
}

void KeyWalk::queue_scan(std::string_view cursor) {
  server_.link.queue({"SCAN", cursor, "COUNT", std::to_string(page_keys_)});
}

RedisReply KeyWalk::receive_page() {
  RedisReply page = server_.link.receive();
  server_.link.check("SCAN", *page);
  if (page->elements != 2) throw Failure("{} does not answer SCAN as Redis does", blank_.server);
  size_t bytes = 1;
  for (const redisReply* name : names_of(*page)) bytes += text_of(*name).size();
  const size_t fitting = (names_of(*page).size() + 1) * kPageNameBytes / bytes;
  page_keys_ = std::clamp<size_t>(std::min(2 * page_keys_, fitting), 1, max_page_keys_);
  return page;
}

void KeyWalk::check_memory_usage(std::string_view name) {
  has_checked_memory_usage_ = true;
  RedisLink& link = server_.link;
  server_.knows_memory = !is_error(*link.ask({"MEMORY", "USAGE", name, "SAMPLES", "1"})) ||
                         is_error(*link.ask({"MEMORY", "USAGE", name}));
}

void KeyWalk::queue_probes(const redisReply& page) {
  if (!has_checked_memory_usage_ && !names_of(page).empty()) check_memory_usage(text_of(*names_of(page)[0]));
  if (!is_last(page)) queue_scan(cursor_of(page));
  const std::string samples = std::to_string(kFirstSamples);
  for (const redisReply* name : names_of(page)) {
    server_.link.queue({"TYPE", text_of(*name)});
    server_.link.queue({"PTTL", text_of(*name)});
    if (server_.knows_memory) server_.link.queue({"MEMORY", "USAGE", text_of(*name), "SAMPLES", samples});
  }
}

void KeyWalk::receive_probes(const redisReply& page, const Visit& visit) {
  constexpr int64_t kGone = -2;
  RedisLink& link = server_.link;
  const Nanos now = unix_now();
  for (const redisReply* name : names_of(page)) {
    const RedisReply type = link.receive();
    const RedisReply ttl = link.receive();
    const RedisReply memory = server_.knows_memory ? link.receive() : nullptr;
    if (is_error(*type)) server_.on_refusal("TYPE", *type);
    if (is_error(*type) || text_of(*type) == "none" || ttl->integer == kGone ||
        (memory && memory->type == REDIS_REPLY_NIL))
      continue;
    key_ = blank_;
    key_.name = text_of(*name);
    key_.type = text_of(*type);
    key_.seen_at = now;
    if (!is_error(*ttl)) key_.ttl_ms = ttl->integer;
    if (memory) set_memory(*memory);
    visit(key_);
  }
}

void KeyWalk::set_memory(const redisReply& reply) {
  if (!is_error(reply)) {
    key_.memory = static_cast<uint64_t>(reply.integer);
  } else if (!server_.leaves_untouched) {
    throw Failure(
        "{} allows neither MEMORY USAGE nor CLIENT NO-TOUCH, so a scan would reset every key's idle time; "
        "allow one",
        blank_.server);
  } else if (has_only_memory(key_.type)) {
    server_.on_refusal("MEMORY", reply);
  }
}

}  // namespace keyheat
