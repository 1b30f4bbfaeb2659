// Credentials come from a file or the environment, where other users cannot read them.
#include "cli/scan_target.h"

#include <gflags/gflags.h>

#include "agent/files.h"
#include "core/log.h"

DEFINE_string(password_file, "",
              "A file that holds the password. REDISCLI_AUTH in the environment also works.");
DEFINE_string(sentinel_primary, "", "For a Sentinel: the name of the one primary to scan, in place of all.");
DEFINE_string(sentinel_password_file, "",
              "For a Sentinel: a file that holds its own password, if that differs.");
DEFINE_string(cacert, "", "For rediss://: the authority to trust, in place of the system's.");
DEFINE_string(cert, "", "For rediss://: a client certificate.");
DEFINE_string(key, "", "For rediss://: the private key of --cert.");

namespace keyheat {
namespace {

RedisTarget target_of(std::string url) {
  const bool has_tls_files = !FLAGS_cacert.empty() || !FLAGS_cert.empty() || !FLAGS_key.empty();
  if (url.find("://") == std::string::npos) url.insert(0, has_tls_files ? "rediss://" : "redis://");
  RedisTarget target = RedisTarget::from_url(url);
  if (has_tls_files && !target.tls) log("note: --cacert, --cert and --key do nothing without rediss://");
  if (target.tls && !FLAGS_key.empty() && FLAGS_cert.empty()) throw UsageError("--key needs --cert");
  const char* inherited = secure_getenv("REDISCLI_AUTH");
  if (!FLAGS_password_file.empty()) {
    target.password = read_credential(FLAGS_password_file, "password file");
  } else if (target.password.empty() && inherited != nullptr) {
    target.password = inherited;
  }
  target.may_lack_password = true;
  target.ca_file = FLAGS_cacert;
  target.certificate_file = FLAGS_cert;
  target.key_file = FLAGS_key;
  return target;
}

}  // namespace

std::vector<const char*> with_target_flags(std::vector<const char*> others) {
  others.insert(others.end(),
                {"password_file", "sentinel_primary", "sentinel_password_file", "cacert", "cert", "key"});
  return others;
}

ScanOptions scan_of(const std::string& address) {
  ScanOptions options{.target = target_of(address), .sentinel_primary = FLAGS_sentinel_primary};
  if (!FLAGS_sentinel_password_file.empty())
    options.sentinel_password = read_credential(FLAGS_sentinel_password_file, "Sentinel's password file");
  return options;
}

}  // namespace keyheat
