// A setting that cannot be honoured is refused, since whoever wrote it relies on it.
#include "exporter/web_config.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/failure.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

namespace fs = std::filesystem;
using Names = std::initializer_list<std::string_view>;

constexpr size_t kMaxFileBytes = 1 << 20;

std::string contents_of(const fs::path& path) {
  std::ifstream file(path);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw Failure("cannot read {}: {}", escape(path.string()), error_text(errno));
  if (!file.eof()) throw Failure("{} is larger than 1 MiB", escape(path.string()));
  return text.substr(0, static_cast<size_t>(file.gcount()));
}

// One mapping of the file. A missing one is empty.
class Section {
 public:
  // With no `known` names, any will do.
  Section(const YAML::Node& node, std::string_view name, Names known = {}) {
    if (!node.IsNull() && !node.IsMap()) throw Failure("{} must be a mapping", name);
    for (const auto& entry : node) {
      const std::string field = entry.first.Scalar();
      if (known.size() > 0 && std::ranges::count(known, field) == 0)
        throw Failure("keyheat does not take \"{}\" in {}, only {}", escape(field), name,
                      fmt::join(known, ", "));
      if (!fields_.emplace(field, entry.second).second)
        throw Failure("{} has \"{}\" twice", name, escape(field));
    }
  }

  YAML::Node operator[](const std::string& field) const {
    const auto found = fields_.find(field);
    return found == fields_.end() ? YAML::Node() : found->second;
  }

  std::string text(const std::string& field) const {
    const YAML::Node node = (*this)[field];
    if (!node.IsNull() && !node.IsScalar()) throw Failure("{} must be text", escape(field));
    return node.IsNull() ? "" : node.Scalar();
  }

  std::map<std::string, std::string> texts() const {
    std::map<std::string, std::string> all;
    for (const auto& [field, node] : fields_) all[field] = text(field);
    return all;
  }

  size_t choice(const std::string& field, Names choices, size_t otherwise) const {
    const std::string chosen = text(field);
    if (chosen.empty()) return otherwise;
    const auto* found = std::ranges::find(choices, chosen);
    if (found == choices.end()) throw Failure("{} must be one of {}", field, fmt::join(choices, ", "));
    return static_cast<size_t>(found - choices.begin());
  }

  // From `field`, or from the file that FIELD_file names.
  std::string pem(const std::string& field, const fs::path& folder) const {
    const std::string file = text(field + "_file");
    if (file.empty()) return text(field);
    if (!text(field).empty()) throw Failure("give either {0} or {0}_file", field);
    std::string contents = contents_of(folder / file);
    if (contents.empty()) throw Failure("{} is empty", escape(file));
    return contents;
  }

 private:
  std::map<std::string, YAML::Node> fields_;
};

WebConfig::Tls read_tls(const YAML::Node& node, const fs::path& folder) {
  const Section section(
      node, "tls_server_config",
      {"cert", "cert_file", "key", "key_file", "client_auth_type", "client_ca", "client_ca_file",
       "client_allowed_sans", "min_version", "max_version", "prefer_server_cipher_suites"});
  if (node.size() == 0) return {};
  enum ClientAuth : uint8_t { kNone, kRequest, kRequire, kVerifyIfGiven, kRequireAndVerify };
  const size_t auth = section.choice("client_auth_type",
                                     {"NoClientCert", "RequestClientCert", "RequireAnyClientCert",
                                      "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"},
                                     kNone);
  const Names versions = {"TLS10", "TLS11", "TLS12", "TLS13"};
  WebConfig::Tls tls{.certificate = section.pem("cert", folder),
                     .key = section.pem("key", folder),
                     .client_authority = section.pem("client_ca", folder),
                     .asks_client = auth != kNone,
                     .requires_client = auth == kRequire || auth == kRequireAndVerify,
                     .verifies_client = auth >= kVerifyIfGiven,
                     .min_version = static_cast<int>(section.choice("min_version", versions, 2)),
                     .max_version = static_cast<int>(section.choice("max_version", versions, 3))};
  const YAML::Node names = section["client_allowed_sans"];
  if (!names.IsNull() && !names.IsSequence()) throw Failure("client_allowed_sans must be a list");
  for (const auto& name : names) tls.client_names.push_back(name.Scalar());
  if (tls.certificate.empty() || tls.key.empty())
    throw Failure("tls_server_config needs cert_file and key_file");
  if (tls.min_version > tls.max_version) throw Failure("min_version is above max_version");
  if (tls.verifies_client && tls.client_authority.empty())
    throw Failure("that client_auth_type needs client_ca_file");
  if (!tls.asks_client && !tls.client_authority.empty())
    throw Failure("client_ca_file needs a client_auth_type");
  if (!tls.requires_client && !tls.client_names.empty())
    throw Failure("client_allowed_sans needs a client_auth_type that requires a certificate");
  return tls;
}

WebConfig read_all(const fs::path& path) {
  const Section root(YAML::Load(contents_of(path)), "the file",
                     {"tls_server_config", "http_server_config", "basic_auth_users"});
  const Section http(root["http_server_config"], "http_server_config", {"http2", "headers"});
  const Section headers(http["headers"], "headers",
                        {"Content-Security-Policy", "X-Frame-Options", "X-Content-Type-Options",
                         "X-XSS-Protection", "Strict-Transport-Security"});
  WebConfig config{read_tls(root["tls_server_config"], path.parent_path()),
                   Section(root["basic_auth_users"], "basic_auth_users").texts(), headers.texts()};
  // Every answer has that one already.
  config.headers.erase("X-Content-Type-Options");
  constexpr size_t kBcryptBytes = 60;
  for (const auto& [user, hash] : config.users) {
    if (!hash.starts_with("$2") || hash.size() != kBcryptBytes)
      throw Failure("the password of \"{}\" is no bcrypt hash; `htpasswd -nB USER` makes one", escape(user));
  }
  return config;
}

}  // namespace

WebConfig read_web_config(const std::string& path) {
  try {
    return read_all(path);
  } catch (const YAML::Exception& error) {
    throw Failure("line {} is not valid YAML", error.mark.line + 1);
  }
}

}  // namespace keyheat
