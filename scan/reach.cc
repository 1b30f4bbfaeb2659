// SCAN is asked first, because no other command is sure to be allowed wherever SCAN is.
#include "scan/reach.h"

#include <map>

#include "core/ascii.h"
#include "core/key_name.h"
#include "redis/info.h"
#include "redis/topology.h"

namespace keyheat {
namespace {

constexpr int64_t kSlots = 16384;

// A loopback address in a remote server's answer means that server's host, not this one.
RedisTarget announced(const RedisLink& link, const RedisTarget& asked, std::string_view host,
                      std::string_view port) {
  const std::optional<Address> address = Address::parse(host);
  const bool is_its_own = address && address->is_loopback() && !link.peer().address.is_loopback();
  return asked.peer_at(is_its_own ? "" : host, parse_number<uint16_t>(port).value_or(0));
}

// A Sentinel seldom has the users of the servers that it watches.
RedisLink connect_to_seed(const ScanOptions& options) {
  RedisTarget seed = options.target;
  if (options.sentinel_password) {
    seed.user.clear();
    seed.password = *options.sentinel_password;
  }
  try {
    return RedisLink(seed);
  } catch (const LoginRefused& refusal) {
    seed.password.clear();
    RedisLink link(seed);
    const RedisReply primaries = link.ask({"SENTINEL", "MASTERS"});
    if (!is_error(*primaries)) return link;
    // Other servers do not know the command, and most say so before they ask for a password.
    if (!text_of(*primaries).starts_with("NOAUTH")) throw;
    throw Failure(Fix{"if it is a Sentinel with a password of its own, put that in --sentinel-password-file"},
                  "{}", refusal.what());
  }
}

bool answers_ping(const RedisTarget& target) {
  try {
    return text_of(*RedisLink(target).ask({"PING"})) == "PONG";
  } catch (const Failure&) {
    return false;
  }
}

RedisReply try_scan(RedisLink& link, const RedisTarget& target) {
  try {
    return link.ask({"SCAN", "0", "COUNT", "1"});
  } catch (const ConnectionClosed&) {
    if (!answers_ping(target)) throw;
    throw Failure(Fix{"scan each of the servers behind it"},
                  "{} answers PING but closes the connection on SCAN, as a proxy such as twemproxy does",
                  target.label());
  }
}

std::vector<Shard> sentinel_shards(RedisLink& link, const redisReply& primaries, const ScanOptions& options) {
  const auto address_of = [&](const redisReply& server) {
    return announced(link, options.target, field_of(server, "ip"), field_of(server, "port"));
  };
  std::map<std::string, Shard> by_name;
  std::vector<std::string> names;
  for (const redisReply* primary : elements_of(primaries)) {
    const std::string name(field_of(*primary, "name"));
    names.push_back(escape(name));
    if (!options.sentinel_primary.empty() && name != options.sentinel_primary) continue;
    Shard& shard = by_name[name] = {{address_of(*primary)}};
    const RedisReply replicas = link.ask({"SENTINEL", "REPLICAS", name});
    for (const redisReply* replica : elements_of(*replicas)) {
      if (field_of(*replica, "flags").find("down") == std::string_view::npos)
        shard.members.push_back(address_of(*replica));
    }
  }
  if (names.empty()) throw Failure("{} is a Sentinel that watches no server", options.target.label());
  std::ranges::sort(names);
  if (by_name.empty()) {
    throw Failure("the Sentinel at {} watches no primary called {}; it has {}", options.target.label(),
                  escape(options.sentinel_primary), fmt::join(names, ", "));
  }
  std::vector<Shard> shards;
  for (auto& [name, shard] : by_name) shards.push_back(std::move(shard));
  return shards;
}

std::vector<Shard> cluster_shards(const std::vector<SlotRange>& ranges, const RedisTarget& target,
                                  Caveats& caveats) {
  std::map<std::string, Shard> by_primary;
  int64_t served = 0;
  for (const SlotRange& range : ranges) {
    served += range.last - range.first + 1;
    Shard shard{{range.primary}, true};
    shard.members.insert(shard.members.end(), range.replicas.begin(), range.replicas.end());
    by_primary.try_emplace(range.primary.label(), std::move(shard));
  }
  if (served < kSlots) {
    caveats.note(
        fmt::format("no node of the cluster at {} serves {} of its slots; see `redis-cli --cluster check`",
                    target.label(), kSlots - served));
  }
  if (by_primary.empty()) return {{{target}, true}};
  std::vector<Shard> shards;
  for (auto& [label, shard] : by_primary) shards.push_back(std::move(shard));
  return shards;
}

Shard standalone_shard(RedisLink& link, const RedisTarget& target) {
  Shard shard{{target}};
  Fields info = ask_info(link, "replication");
  if (info.contains("master_host"))
    shard.members.push_back(announced(link, target, info["master_host"], info["master_port"]));
  for (int index = 0; info.contains(fmt::format("slave{}", index)); ++index) {
    Fields replica = fields_of(info[fmt::format("slave{}", index)]);
    shard.members.push_back(announced(link, target, replica["ip"], replica["port"]));
  }
  return shard;
}

}  // namespace

std::vector<Shard> shards_of(const ScanOptions& options, Caveats& caveats) {
  const RedisTarget& target = options.target;
  RedisLink link = connect_to_seed(options);
  const RedisReply page = try_scan(link, target);
  if (is_error(*page) && text_of(*page).starts_with("ERR")) {
    const RedisReply primaries = link.ask({"SENTINEL", "MASTERS"});
    if (!text_of(*primaries).starts_with("ERR")) {
      link.check("SENTINEL MASTERS", *primaries);
      return sentinel_shards(link, *primaries, options);
    }
    throw Failure(Fix{"if it is a proxy, scan each of the servers behind it"}, "{} does not take SCAN: {}",
                  target.label(), escape(text_of(*page).substr(0, 200)));
  }
  if (options.sentinel_password || !options.sentinel_primary.empty()) {
    throw UsageError("{} is not a Sentinel, so --sentinel-primary and --sentinel-password-file do not apply",
                     target.label());
  }
  link.check("SCAN", *page);
  try {
    if (const auto ranges = slots_of(link, target)) return cluster_shards(*ranges, target, caveats);
  } catch (const Failure& failure) {
    caveats.fail(fmt::format("{}; no other node of a cluster was scanned", failure.what()));
    return {{{target}, true}};
  }
  return {standalone_shard(link, target)};
}

const RedisTarget& replica_of(const Shard& shard, Caveats& caveats) {
  const RedisTarget& first = shard.members.front();
  std::string reason = "it names no replica, or does not allow INFO";
  for (const RedisTarget& member : shard.members) {
    try {
      RedisLink link(member);
      Fields info = ask_info(link, "replication");
      // Without INFO, the word of the cluster or the Sentinel has to do.
      if (info.empty() ? &member != &first : info["master_link_status"] == "up") return member;
      if (&member != &first) reason = fmt::format("{} is not in sync with it", member.label());
    } catch (const Failure& failure) {
      if (member.is_cancelled && member.is_cancelled()) return first;
      if (&member != &first) reason = failure.what();
    }
  }
  caveats.note(fmt::format("--replicas cannot spare {}, which is scanned itself: {}", first.label(), reason));
  return first;
}

}  // namespace keyheat
