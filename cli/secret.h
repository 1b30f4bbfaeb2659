// The secret that keys the hash in masked names.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace keyheat {

// Where the agent's secret and history are, unless flags say otherwise.
std::filesystem::path default_state_folder();

// Reads the file, which is made first if there is none. An empty path means the default place.
std::string key_secret(const std::string& path);
// Makes no file. A path that is named must be readable.
std::optional<std::string> existing_key_secret(const std::string& path);

}  // namespace keyheat
