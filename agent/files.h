// Reads the small files that flags name.
#pragma once

#include <string>
#include <string_view>

namespace keyheat {

// `what` names the file's job, for the error.
std::string read_file(const std::string& path, std::string_view what, size_t max_bytes);
// A password or secret, without the byte order mark and line ends that an editor may have added.
std::string read_credential(const std::string& path, std::string_view what);

}  // namespace keyheat
