// Goes through every key of the servers behind an address. It only reads.
#pragma once

#include "scan/big_keys.h"
#include "scan/caveats.h"
#include "scan/keyspace.h"
#include "scan/options.h"

namespace keyheat {

// The addresses under which an agent may know one server.
using Aliases = std::vector<std::string>;

struct ScannedServer {
  std::string label;
  std::vector<Aliases> copies;  // The server itself, and then the others that hold its keys.
};

struct ScanResult {
  bool is_partial() const { return !caveats.failures.empty(); }

  std::string target;
  std::vector<ScannedServer> servers;  // In the order of the keyspace's.
  Keyspace keyspace;
  BigKeyList big_keys;
  Caveats caveats;
  Nanos started_at = 0;  // On the Unix clock.
  Nanos ended_at = 0;
};

// Throws a Failure if the target cannot be reached at all. If it is cancelled later, the result is partial.
ScanResult scan(const ScanOptions& options);

}  // namespace keyheat
