// Whichever of a server's two ports is heard first names it.
#include "capture/tls/servers.h"

namespace keyheat {
namespace {

constexpr size_t kMaxPorts = 64;
// A later process may get the identity of one that has ended unprobed.
constexpr Nanos kPlainMemory = 60 * kSecond;

// A local server has its port on several addresses.
uint64_t place_of(const ServerId& server) {
  return server.cgroup == 0 ? server.hash()
                            : hash_words(server.cgroup, uint64_t{server.netns} << 16 | server.endpoint.port);
}

}  // namespace

Endpoint TlsServers::name(const tap_route& announced, const Route& route, Nanos now) {
  const Endpoint& server = route.ends[1];
  const auto pid = static_cast<pid_t>(announced.pid);
  const std::scoped_lock lock(mutex_);
  if (known_.size() >= kMaxEntries) known_.clear();
  if (pid != 0) known_.insert(place_of({server, route.netns, route.cgroup}));
  if (announced.process == 0) return server;
  if (processes_.size() >= kMaxEntries)
    std::erase_if(processes_, [](const auto& entry) { return entry.second.pid == 0; });
  Process& process = processes_[{announced.cgroup, announced.process}];
  if (process.pid == 0 && now - process.heard_at > kPlainMemory) process = {};
  process.heard_at = now;
  if (pid != 0) {
    process.pid = pid;
    // The tap may have taken the encrypted port for a plain one.
    process.plain.erase(server.port);
  } else if (process.tls.contains(server.port)) {
    return server;
  }
  auto& own = pid != 0 ? process.tls : process.plain;
  const auto& other = pid != 0 ? process.plain : process.tls;
  if (own.size() >= kMaxPorts && !own.contains(server.port)) return server;
  const bool joins = own.empty() && other.size() == 1;
  const Endpoint& name = own.try_emplace(server.port, joins ? other.begin()->second : server).first->second;
  // The tap has named its own already.
  return pid == 0 && name.port == server.port ? server : name;
}

bool TlsServers::is_known(const ServerId& server) {
  const std::scoped_lock lock(mutex_);
  return known_.contains(place_of(server));
}

void TlsServers::forget(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(processes_, [pid](const auto& entry) { return entry.second.pid == pid; });
}

}  // namespace keyheat
