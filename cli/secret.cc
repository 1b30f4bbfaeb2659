// The file holds text, so that it can be copied to other hosts or into a Kubernetes Secret.
#include "cli/secret.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>

#include "agent/files.h"
#include "core/crypto.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"
#include "core/log.h"

namespace keyheat {
namespace {

constexpr size_t kMinBytes = 8;

std::filesystem::path default_path() { return default_state_folder() / "key-secret"; }

// Linking a finished file into place lets two agents start at once.
void create_if_absent(const std::filesystem::path& path) {
  if (access(path.c_str(), F_OK) == 0) return;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  const std::string line = random_text() + "\n";
  const bool made = file && write(file.get(), line.data(), line.size()) == std::ssize(line) &&
                    fsync(file.get()) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int code = errno;
  if (file) unlink(draft.c_str());
  if (!made) throw Failure("cannot make the key secret file {}: {}", escape(path.string()), error_text(code));
}

std::string load(const std::filesystem::path& path) {
  std::string secret = read_credential(path, "key secret file");
  absl::StripAsciiWhitespace(&secret);
  if (secret.size() < kMinBytes) {
    throw Failure("the key secret in {} has under {} bytes; write a longer one, or delete the file",
                  escape(path.string()), kMinBytes);
  }
  return secret;
}

}  // namespace

std::filesystem::path default_state_folder() {
  const char* state = secure_getenv("XDG_STATE_HOME");
  const char* home = secure_getenv("HOME");
  if (state != nullptr && *state != '\0') return std::filesystem::path(state) / "keyheat";
  if (geteuid() == 0 || home == nullptr) return "/var/lib/keyheat";
  return std::filesystem::path(home) / ".local/state/keyheat";
}

std::optional<std::string> existing_key_secret(const std::string& path) {
  if (!path.empty()) return load(path);
  if (access(default_path().c_str(), R_OK) != 0) return std::nullopt;
  return load(default_path());
}

std::string key_secret(const std::string& path) {
  const std::filesystem::path file = path.empty() ? default_path() : std::filesystem::path(path);
  try {
    create_if_absent(file);
  } catch (const Failure& failure) {
    if (!path.empty()) throw;
    log("{}; masked names will change at each start, unless you give --key-secret-file", failure.what());
    return random_text();
  }
  return load(file);
}

}  // namespace keyheat
