// A command with keys has a row for each of them, and any other has one row with no key.
#include "tables/watch_tap.h"

#include <fmt/format.h>

#include "core/glob.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kMaxVerdicts = 1 << 15;

void add_latency(WatchRow& row, Nanos latency) {
  if (latency == kUntimed) return;
  row.latency += {latency, 1};
  row.max_latency = std::max(row.max_latency, latency);
}

}  // namespace

WatchTap::Counter::Counter(std::shared_ptr<Watch> of) : watch(std::move(of)) {
  const WatchFilter& filter = watch->filter();
  key = stored_name(unescape(filter.key.value_or("")));
  prefix = unescape(filter.prefix.value_or(""));
  pattern = unescape(filter.pattern.value_or(""));
  key_start = plain_start(filter.key.value_or(""));
  has_masked = looks_masked(filter.key.value_or("")) || looks_masked(prefix) || looks_masked(pattern);
}

bool WatchTap::start_tick(const std::vector<std::shared_ptr<Watch>>& open) {
  for (Counter& counter : counters_) counter.watch->add(std::exchange(counter.rows, {}));
  std::erase_if(counters_,
                [&](const Counter& counter) { return std::ranges::count(open, counter.watch) == 0; });
  for (const std::shared_ptr<Watch>& watch : open) {
    if (std::ranges::count(counters_, watch, &Counter::watch) == 0) counters_.emplace_back(watch);
  }
  return !counters_.empty();
}

bool WatchTap::Counter::matches_key(std::string_view name) {
  const WatchFilter& filter = watch->filter();
  const bool is_key = !filter.key || name == key;
  const bool has_prefix = name.starts_with(prefix);
  const bool fits_pattern = !filter.pattern || matches_glob(pattern, known_part(name));
  if ((is_key && has_prefix && fits_pattern) || !has_masked) return is_key && has_prefix && fits_pattern;
  if (!name.starts_with(key_start)) return false;

  if (verdicts.size() >= kMaxVerdicts) verdicts.clear();
  const auto [verdict, is_new] = verdicts.try_emplace(hash_bytes(name));
  if (!is_new) return verdict->second;
  const std::string masked = filter.secret.in_mode(KeyNames::kMasked).show(name);
  return verdict->second = (is_key || filter.secret.is_shown_as(name, filter.key.value_or(""))) &&
                           (has_prefix || masked.starts_with(filter.prefix.value_or(""))) &&
                           (fits_pattern || matches_glob(filter.pattern.value_or(""), masked));
}

bool WatchTap::Counter::matches_client(const Peer& peer, uint64_t id) {
  const WatchFilter& filter = watch->filter();
  if (!filter.client) return true;
  if (verdicts.size() >= kMaxVerdicts) verdicts.clear();
  const auto [verdict, is_new] = verdicts.try_emplace(id);
  if (!is_new) return verdict->second;
  const std::string address = peer.client.text();
  const ClientInfo info = peer.info ? *peer.info : ClientInfo();
  bool matches = *filter.client == address || std::ranges::count(filter.pod_addresses, peer.client) > 0;
  for (const std::string& name : {info.name, info.user, info.program ? info.program->name : ""}) {
    for (const std::string& shown :
         {escape(name), filter.secret.in_mode(KeyNames::kMasked).show_client(name)})
      matches = matches || (!name.empty() && (*filter.client == shown ||
                                              *filter.client == fmt::format("{} ({})", address, shown)));
  }
  return verdict->second = matches;
}

WatchRow* WatchTap::Counter::row(const Peer& peer, CommandId command, std::optional<std::string_view> name,
                                 uint64_t calls) {
  const WatchFilter& filter = watch->filter();
  if (filter.command && command != *filter.command) return nullptr;
  if (name ? !matches_key(*name) : filter.key || filter.prefix || filter.pattern) return nullptr;
  const uint64_t client = client_id(peer);
  if (!matches_client(peer, client)) return nullptr;

  const uint64_t server = peer.server.hash();
  const uint64_t id = hash_words(hash_words(server + command, client), name ? hash_bytes(*name) : 0);
  if (const auto known = rows.rows.find(id); known != rows.rows.end()) return &known->second;
  if (rows.rows.size() >= WatchRows::kMax) return rows.omitted_calls += calls, nullptr;
  WatchRow& added = rows.rows[id] = {server, peer.client, peer.info ? *peer.info : ClientInfo(), command};
  added.info.via_proxy = peer.via_proxy;
  if (name) added.key = *name;
  return &added;
}

void WatchTap::on_commands(Peer& peer, std::span<const SentCommand> commands) {
  for (const SentCommand& sent : commands) {
    for (Counter& counter : sent.has_keys ? std::span<Counter>() : counters_) {
      WatchRow* row = counter.row(peer, sent.command, std::nullopt, 1);
      if (row == nullptr) continue;
      ++row->calls;
      row->bytes_in += sent.bytes;
    }
  }
}

void WatchTap::on_answer(Peer& peer, const Answer& answer) {
  for (Counter& counter : answer.has_keys ? std::span<Counter>() : counters_) {
    WatchRow* row = counter.row(peer, answer.command, std::nullopt, 0);
    if (row == nullptr) continue;
    row->errors += answer.error != 0 ? 1 : 0;
    row->bytes_out += answer.bytes;
    add_latency(*row, answer.latency);
  }
}

void WatchTap::on_access(Peer& peer, const Access& access) {
  const uint64_t calls = access.op != Op::kNone ? 1 : 0;
  for (Counter& counter : counters_) {
    WatchRow* row = counter.row(peer, access.command, access.key, calls);
    if (row == nullptr) continue;
    row->calls += calls;
    row->errors += access.outcome == Outcome::kRefused || access.outcome == Outcome::kFailed ? 1 : 0;
    row->bytes_in += access.bytes_in;
    row->bytes_out += access.bytes_out;
    add_latency(*row, access.latency);
  }
}

}  // namespace keyheat
