// Checks the address, and sets what every connection to a store has in common.
#include "fleet/store/fleet_address.h"

#include "fleet/store/protocol.h"

#include "core/ascii.h"
#include "core/failure.h"

namespace keyheat {

FleetAddress::FleetAddress(const std::string& url, std::string fleet_name)
    : store(RedisTarget::from_url(url)), name(std::move(fleet_name)) {
  const auto is_plain = [](char c) { return is_alnum(c) || c == '-' || c == '_' || c == '.'; };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_plain))
    throw UsageError("a fleet's name must be 1 to 64 letters, digits, dots, dashes and underscores");
  const char* inherited = secure_getenv("KEYHEAT_FLEET_PASSWORD");
  if (store.password.empty() && inherited != nullptr) store.password = inherited;
  store.settings.password = "KEYHEAT_FLEET_PASSWORD";
  store.connect_timeout = store.reply_timeout = 2 * kSecond;
  store.client_name = kFleetClientName;
}

std::string FleetAddress::channel() const { return fmt::format("{}{}:events", kStorePrefix, name); }

}  // namespace keyheat
