// `keyheat scan`: its flags and its output.
#include <gflags/gflags.h>

#include <csignal>

#include "agent/files.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/log.h"
#include "core/quantity.h"
#include "exporter/json.h"
#include "exporter/text.h"
#include "exporter/text_table.h"
#include "scan/scanner.h"

DEFINE_uint64(rate, 20000, "The most keys to look at in a second. 0 is as fast as the server answers.");
DEFINE_bool(replicas, false, "In a cluster, scan a replica of each shard that has one.");
DEFINE_string(password_file, "",
              "A file that holds the password. REDISCLI_AUTH in the environment also works.");
DEFINE_string(cacert, "", "For rediss://: the authority to trust, in place of the system's.");
DEFINE_string(cert, "", "For rediss://: a client certificate.");
DEFINE_string(key, "", "For rediss://: the private key of --cert.");

namespace keyheat {
namespace {

RedisTarget target_of(const Arguments& operands) {
  if (operands.size() > 1)
    throw UsageError("`keyheat scan` takes one address; it finds a cluster's other shards by itself");
  RedisTarget target = RedisTarget::from_url(operands.front());
  const char* inherited = secure_getenv("REDISCLI_AUTH");
  if (!FLAGS_password_file.empty()) {
    target.password = read_credential(FLAGS_password_file, "password file");
  } else if (target.password.empty() && inherited != nullptr) {
    target.password = inherited;
  }
  target.ca_file = FLAGS_cacert;
  target.certificate_file = FLAGS_cert;
  target.key_file = FLAGS_key;
  return target;
}

std::string result_json(const ScanResult& result, const View& view) {
  Json types = Json::array();
  for (const auto& [name, type] : result.types) {
    Json entry{{"type", escape(name)}, {"keys", type.keys}};
    const KeySize& size = type.largest.size;
    if (!type.server.empty())
      entry["largest"] = {
          {"server", type.server}, {"db", type.database}, {"key", view.names.show(type.largest.name)}};
    if (size.bytes > 0) entry["largest"].update({{"bytes", size.bytes}, {"bytes_exact", size.exact_bytes}});
    if (size.elements > 0) entry["largest"]["elements"] = size.elements;
    types.push_back(std::move(entry));
  }
  const Json json{{"findings", findings_json(result.findings.current, view)},
                  {"findings_omitted", result.findings.omitted},
                  {"servers", result.servers},
                  {"keys_scanned", result.keys},
                  {"types", types},
                  {"warnings", result.failures}};
  return json.dump(2) + "\n";
}

std::string result_text(const ScanResult& result, const View& view) {
  TextTable types({"TYPE", "KEYS", "BYTES", "ELEMENTS", "LARGEST"});
  for (const auto& [name, type] : result.types) {
    const KeySize& size = type.largest.size;
    types.add(
        {escape(name), count_text(static_cast<double>(type.keys)),
         size.bytes == 0 ? "-" : (size.exact_bytes ? "" : ">= ") + size_text(static_cast<double>(size.bytes)),
         size.elements == 0 ? "-" : count_text(static_cast<double>(size.elements)),
         view.names.show(type.largest.name)});
  }
  return fmt::format("{} keys on {}\n{}{}", count_text(static_cast<double>(result.keys)),
                     fmt::join(result.servers, ", "), findings_text(result.findings, view, top()),
                     types.text());
}

int run_scan(const Arguments& operands) {
  const bool json = wants_json();
  ScanOptions options{target_of(operands), rules(), static_cast<double>(FLAGS_rate), FLAGS_replicas};
  const View view{name_policy(KeyNames::kFull)};
  (void)std::signal(SIGPIPE, SIG_IGN);
  const ScanResult result = [&] {
    ProgressBar bar(count_text);
    options.on_progress = [&](uint64_t done, uint64_t total) { bar.update(done, total); };
    return scan(options);
  }();
  if (result.keys > 0 || result.failures.empty())
    print(json ? result_json(result, view) : result_text(result, view));
  for (const std::string& failure : result.failures) log("the scan is incomplete: {}", failure);
  return result.failures.empty() ? 0 : 1;
}

}  // namespace

Subcommand scan_subcommand() {
  return {"scan",
          "redis://HOST:PORT",
          "Search a server or cluster for big keys that no traffic touches.",
          "REDISCLI_AUTH=secret keyheat scan redis://cache.internal:6379",
          {"format", "top", "rules", "rate", "replicas", "password_file", "cacert", "cert", "key",
           "key_names", "key_secret_file"},
          run_scan};
}

}  // namespace keyheat
