// From flags to a fleet's address.
#include "cli/fleet_flags.h"

#include <gflags/gflags.h>

DEFINE_string(fleet, "",
              "The fleet's store, as redis://[USER@]HOST:PORT or rediss://. Its password goes in "
              "KEYHEAT_FLEET_PASSWORD.");
DEFINE_string(fleet_name, "default", "Tells apart the fleets that share a store.");
DEFINE_string(fleet_cacert, "", "For a rediss:// store: the authority to trust, in place of the system's.");
DEFINE_string(fleet_cert, "", "For a rediss:// store: a client certificate.");
DEFINE_string(fleet_key, "", "For a rediss:// store: the private key of --fleet-cert.");

namespace keyheat {

std::vector<const char*> with_fleet_flags(std::vector<const char*> others) {
  others.insert(others.end(), {"fleet", "fleet_name", "fleet_cacert", "fleet_cert", "fleet_key"});
  return others;
}

std::optional<FleetAddress> fleet_address() {
  if (FLAGS_fleet.empty()) return std::nullopt;
  FleetAddress address(FLAGS_fleet, FLAGS_fleet_name);
  address.store.ca_file = FLAGS_fleet_cacert;
  address.store.certificate_file = FLAGS_fleet_cert;
  address.store.key_file = FLAGS_fleet_key;
  address.store.settings.authority = "--fleet-cacert";
  address.store.settings.certificate = "--fleet-cert and --fleet-key";
  // The agent connects after it has dropped its capabilities.
  if (address.store.tls) address.store.loaded_tls = address.store.load_tls();
  return address;
}

}  // namespace keyheat
