// Few calls are slow, so these lists are plain maps.
#include "tables/server_time.h"

#include "parser/commands.h"
#include "tables/lighter_half.h"

namespace keyheat {
namespace {

void sort_rows(TimeSummary::Rows& rows) {
  std::ranges::sort(rows, [](const TimeSummary::Row& a, const TimeSummary::Row& b) {
    return std::tie(b.time, a.name, a.client.address) < std::tie(a.time, b.name, b.client.address);
  });
}

}  // namespace

void ServerTime::add(List& list, TimeSummary::Row row, TimeBucket bucket, size_t room) {
  Tally& tally = bounded_entry(list, row.id, room, [&](const Tally& each) { return each.time.sum(bucket); });
  tally.time.at(bucket) += row.time;
  if (tally.row.id != row.id) tally.row = std::move(row);
}

void ServerTime::add(const CallNames& call, Nanos time, const Patterns& patterns, TimeBucket bucket,
                     size_t room) {
  commands_in_all_[call.command] += time;
  add(commands_, {hash_words(call.command, 0), std::string(all_commands()[call.command].name), {}, time},
      bucket, kMaxCommands);
  add(clients_, {call.client.id, "", call.client, time}, bucket, room);
  if (!call.script.empty()) add(scripts_, {hash_bytes(call.script), call.script, {}, time}, bucket, room);
  for (const auto& [name, hash] : call.keys) {
    const Nanos share = time / std::ssize(call.keys);
    add(keys_, {hash, name, {}, share}, bucket, room);
    add(patterns_, {hash_bytes(patterns.pattern_of(name)), name, {}, share}, bucket, room);
  }
}

void ServerTime::forget_idle(TimeBucket now) {
  for (List* list : {&commands_, &scripts_, &keys_, &patterns_, &clients_})
    absl::erase_if(*list, [&](const auto& entry) { return entry.second.time.is_over(now); });
}

TimeSummary::Rows ServerTime::rows_of(const List& list, TimeBucket now) {
  TimeSummary::Rows rows;
  for (const auto& [id, tally] : list) {
    if (const Nanos time = tally.time.sum(now); time > 0) rows.emplace_back(tally.row).time = time;
  }
  sort_rows(rows);
  return rows;
}

TimeSummary ServerTime::summary(const Patterns& patterns, TimeBucket now) const {
  TimeSummary summary{.commands = rows_of(commands_, now),
                      .scripts = rows_of(scripts_, now),
                      .keys = rows_of(keys_, now),
                      .clients = rows_of(clients_, now),
                      .unattributed = unattributed_.sum(now),
                      .unattributed_in_all = unattributed_in_all_};
  for (const auto& [command, time] : commands_in_all_)
    summary.commands_in_all.push_back({.name = std::string(all_commands()[command].name), .time = time});
  std::map<std::string, Nanos> by_pattern;
  for (const TimeSummary::Row& row : rows_of(patterns_, now))
    by_pattern[patterns.pattern_of(row.name)] += row.time;
  for (const auto& [pattern, time] : by_pattern) summary.patterns.push_back({.name = pattern, .time = time});
  sort_rows(summary.patterns);
  return summary;
}

}  // namespace keyheat
