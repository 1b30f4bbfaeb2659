// Random text, digests, and messages that only the holder of a key can read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keyheat {

// 256 random bits, in hexadecimal.
std::string random_text();

// In hexadecimal, as Redis names a script.
std::string sha1_text(std::string_view bytes);

// AES-256-GCM, as base64. The key is 64 hexadecimal digits, and must seal one message only.
std::string seal(const std::string& key, std::string_view message);
// Empty unless it was sealed with that key and has not been changed.
std::optional<std::string> unseal(const std::string& key, const std::string& sealed);

}  // namespace keyheat
