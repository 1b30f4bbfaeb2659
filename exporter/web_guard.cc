// TLS through GnuTLS, which libmicrohttpd uses, and bcrypt through libcrypt.
#include "exporter/web_guard.h"

#include <crypt.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#include <algorithm>
#include <array>

#include "core/address.h"
#include "core/crypto.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"
#include "core/log.h"

namespace keyheat {
namespace {

constexpr size_t kMaxAccepted = 256;

void check(int result, std::string_view what) {
  if (result < 0) throw Failure("{}: {}", what, gnutls_strerror(result));
}

gnutls_datum_t datum_of(const std::string& text) {
  return {reinterpret_cast<unsigned char*>(const_cast<char*>(text.data())),
          static_cast<unsigned>(text.size())};
}

gnutls_session_t session_of(MHD_Connection* connection) {
  return static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

bool has_any_name(const gnutls_datum_t& encoded, const std::vector<std::string>& names) {
  gnutls_x509_crt_t made = nullptr;
  if (gnutls_x509_crt_init(&made) < 0) return false;
  const Handle<gnutls_x509_crt_int, gnutls_x509_crt_deinit> certificate(made);
  if (gnutls_x509_crt_import(made, &encoded, GNUTLS_X509_FMT_DER) < 0) return false;
  for (unsigned index = 0;; ++index) {
    std::array<char, 2048> bytes{};
    size_t size = bytes.size();
    const int type = gnutls_x509_crt_get_subject_alt_name(made, index, bytes.data(), &size, nullptr);
    if (type < 0) return false;
    std::string name(bytes.data(), size);
    if (type == GNUTLS_SAN_IPADDRESS)
      name = (size == 4 ? Address::v4(bytes.data()) : Address::v6(bytes.data())).text();
    if (type <= GNUTLS_SAN_IPADDRESS && std::ranges::count(names, name) > 0) return true;
  }
}

bool has_certificate(gnutls_session_t session, const WebConfig::Tls& tls) {
  unsigned count = 0;
  const gnutls_datum_t* chain = gnutls_certificate_get_peers(session, &count);
  if (chain == nullptr || count == 0) return !tls.requires_client;
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st use{GNUTLS_DT_KEY_PURPOSE_OID, reinterpret_cast<unsigned char*>(purpose.data()), 0};
  unsigned faults = 0;
  if (tls.verifies_client && (gnutls_certificate_verify_peers(session, &use, 1, &faults) < 0 || faults != 0))
    return false;
  return tls.client_names.empty() || has_any_name(chain[0], tls.client_names);
}

}  // namespace

struct WebGuard::Loaded {
  explicit Loaded(WebConfig read) : config(std::move(read)) {
    if (!config.has_tls()) return;
    gnutls_certificate_credentials_t made = nullptr;
    check(gnutls_certificate_allocate_credentials(&made), "cannot start TLS");
    credentials.reset(made);
    const gnutls_datum_t certificate = datum_of(config.tls.certificate);
    const gnutls_datum_t key = datum_of(config.tls.key);
    const gnutls_datum_t authority = datum_of(config.tls.client_authority);
    check(gnutls_certificate_set_x509_key_mem(made, &certificate, &key, GNUTLS_X509_FMT_PEM),
          "cannot use the certificate and its key");
    if (authority.size > 0 &&
        gnutls_certificate_set_x509_trust_mem(made, &authority, GNUTLS_X509_FMT_PEM) <= 0)
      throw Failure("client_ca_file has no certificate");
    for (int version = config.tls.max_version; version >= config.tls.min_version; --version)
      priorities += fmt::format(":+VERS-TLS1.{}", version);
  }

  WebConfig config;
  Handle<gnutls_certificate_credentials_st, gnutls_certificate_free_credentials> credentials;
  std::string priorities = "NORMAL:%SERVER_PRECEDENCE:-RSA:-VERS-ALL";
};

WebGuard::WebGuard(std::string path) : path_(std::move(path)), salt_(random_text()) {
  try {
    if (!path_.empty()) first_ = read_web_config(path_);
    loaded_ = std::make_shared<const Loaded>(first_);
  } catch (const Failure& failure) {
    throw Failure("cannot use --web-config={}: {}", escape(path_), failure.what());
  }
}

std::vector<MHD_OptionItem> WebGuard::daemon_options() const {
  if (!has_tls()) return {{MHD_OPTION_END, 0, nullptr}};
  // The library wants these to start with. Each connection then gets the current ones.
  return {{MHD_OPTION_HTTPS_MEM_CERT, 0, const_cast<char*>(first_.tls.certificate.c_str())},
          {MHD_OPTION_HTTPS_MEM_KEY, 0, const_cast<char*>(first_.tls.key.c_str())},
          {MHD_OPTION_END, 0, nullptr}};
}

std::shared_ptr<const WebGuard::Loaded> WebGuard::current() {
  const std::scoped_lock lock(mutex_);
  const Nanos now = monotonic_now();
  if (path_.empty() || now - read_at_ < kSecond) return loaded_;
  read_at_ = now;
  try {
    WebConfig config = read_web_config(path_);
    if (config.has_tls() != has_tls()) throw Failure("turning TLS on or off takes a restart");
    // An editor leaves the file empty for a moment.
    if (config.users.empty() && !loaded_->config.users.empty())
      throw Failure("removing the last user takes a restart");
    if (config != loaded_->config) loaded_ = std::make_shared<const Loaded>(std::move(config));
    error_.clear();
  } catch (const Failure& failure) {
    if (std::exchange(error_, failure.what()) != failure.what())
      log("keeping the earlier web configuration, since {} is refused: {}", escape(path_), error_);
  }
  return loaded_;
}

void WebGuard::on_connection(MHD_Connection* connection, void** state, MHD_ConnectionNotificationCode code) {
  // A session borrows its credentials.
  using Owner = std::shared_ptr<const Loaded>;
  if (!has_tls()) return;
  if (code != MHD_CONNECTION_NOTIFY_STARTED)
    return delete static_cast<Owner*>(std::exchange(*state, nullptr));
  const Owner loaded = current();
  *state = new Owner(loaded);
  gnutls_session_t session = session_of(connection);
  gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, loaded->credentials.get());
  gnutls_priority_set_direct(session, loaded->priorities.c_str(), nullptr);
  if (loaded->config.tls.asks_client) gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
}

bool WebGuard::has_password(MHD_Connection* connection, const WebConfig& config) {
  char* given = nullptr;
  const Handle<char, MHD_free> user(MHD_basic_auth_get_username_password(connection, &given));
  const Handle<char, MHD_free> password(given);
  if (!user || !password) return false;
  // An unknown user takes as long as a known one.
  const auto found = config.users.find(user.get());
  const bool is_known = found != config.users.end();
  const std::string& hash = (is_known ? found : config.users.begin())->second;
  const std::string digest = sha1_text(salt_ + hash + given);
  if (const std::scoped_lock lock(mutex_); is_known && accepted_.contains(digest)) return true;
  const std::scoped_lock hashing(hashing_mutex_);
  const auto scratch = std::make_unique<crypt_data>();
  const char* made = crypt_r(given, hash.c_str(), scratch.get());
  if (!is_known || made == nullptr || sha1_text(salt_ + made) != sha1_text(salt_ + hash)) return false;
  const std::scoped_lock lock(mutex_);
  if (accepted_.size() >= kMaxAccepted) accepted_.clear();
  accepted_.insert(digest);
  return true;
}

std::optional<WebGuard::Refusal> WebGuard::refusal_of(MHD_Connection* connection, std::string_view path) {
  if (path == "/healthz" || path == "/readyz") return std::nullopt;
  const std::shared_ptr<const Loaded> loaded = current();
  const WebConfig& config = loaded->config;
  if (config.tls.asks_client && !has_certificate(session_of(connection), config.tls))
    return Refusal{MHD_HTTP_FORBIDDEN, "keyheat needs a client certificate that its --web-config accepts\n"};
  if (!config.users.empty() && !has_password(connection, config))
    return Refusal{MHD_HTTP_UNAUTHORIZED, "keyheat needs a user and a password from its --web-config\n"};
  return std::nullopt;
}

void WebGuard::add_headers(MHD_Response* response, unsigned status) {
  if (status == MHD_HTTP_UNAUTHORIZED)
    MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"keyheat\"");
  const std::shared_ptr<const Loaded> loaded = current();
  for (const auto& [name, value] : loaded->config.headers)
    MHD_add_response_header(response, name.c_str(), value.c_str());
}

}  // namespace keyheat
