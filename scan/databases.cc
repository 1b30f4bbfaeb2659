// From INFO where that lists any, and otherwise by selecting each in turn.
#include "scan/databases.h"

#include "core/ascii.h"
#include "redis/info.h"

namespace keyheat {
namespace {

constexpr int kMaxProbedDatabases = 4096;

// Kvrocks and some proxies accept any number, and stay in their one database.
bool ignores_select(RedisLink& link) { return !is_error(*link.ask({"SELECT", "2147483646"})); }

std::vector<DatabaseSize> listed_databases(RedisLink& link) {
  std::vector<DatabaseSize> databases;
  for (const auto& [name, counts] : ask_info(link, "keyspace")) {
    const std::optional<int> index =
        name.starts_with("db") ? parse_number<int>(name.substr(2)) : std::nullopt;
    const uint64_t keys = parse_number<uint64_t>(fields_of(counts)["keys"]).value_or(0);
    if (index && keys > 0) databases.push_back({*index, keys});
  }
  std::ranges::sort(databases, {}, &DatabaseSize::index);
  return databases;
}

std::vector<DatabaseSize> probed_databases(RedisLink& link, const RedisTarget& target, Caveats& caveats) {
  std::vector<DatabaseSize> databases{{0, size_of_database(link)}};
  if (ignores_select(link)) return databases;
  for (int index = 1; index < kMaxProbedDatabases; ++index) {
    const RedisReply selected = link.ask({"SELECT", std::to_string(index)});
    if (!is_error(*selected)) {
      databases.push_back({index, size_of_database(link)});
      continue;
    }
    if (text_of(*selected).starts_with("NOPERM")) {
      caveats.note(fmt::format("{} does not allow SELECT {}, so no database from there on was looked for",
                               target.label(), index));
    }
    if (index > 1) link.need({"SELECT", "0"});
    return databases;
  }
  caveats.fail(fmt::format("{} lists no database in INFO, and only its first {} were tried", target.label(),
                           kMaxProbedDatabases));
  link.need({"SELECT", "0"});
  return databases;
}

}  // namespace

uint64_t size_of_database(RedisLink& link) { return static_cast<uint64_t>(link.ask({"DBSIZE"})->integer); }

std::vector<DatabaseSize> databases_of(RedisLink& link, const RedisTarget& target, Caveats& caveats) {
  if (!target.database) {
    std::vector<DatabaseSize> listed = listed_databases(link);
    return listed.empty() ? probed_databases(link, target, caveats) : listed;
  }
  if (*target.database == 0) return {{0, size_of_database(link)}};
  if (ignores_select(link)) {
    throw Failure(Fix{"leave the number out of the address"}, "{} ignores SELECT, so it has no database {}",
                  target.label(), *target.database);
  }
  link.need({"SELECT", std::to_string(*target.database)});
  const DatabaseSize named{*target.database, size_of_database(link)};
  link.need({"SELECT", "0"});
  return {named};
}

}  // namespace keyheat
