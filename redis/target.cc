// Reads a URL and the TLS files.
#include "redis/target.h"

#include <curl/curl.h>
#include <openssl/err.h>

#include "core/ascii.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_URLDECODE);
  const Handle<char, curl_free> owned(text);
  return text == nullptr ? "" : text;
}

}  // namespace

RedisTarget RedisTarget::from_url(const std::string& url) {
  const Handle<CURLU, curl_url_cleanup> parts(curl_url());
  const CURLUcode code = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME);
  const std::string scheme = url_part(parts.get(), CURLUPART_SCHEME);
  const std::string path = url_part(parts.get(), CURLUPART_PATH);
  RedisTarget target{.host = url_part(parts.get(), CURLUPART_HOST),
                     .port = parse_number<uint16_t>(url_part(parts.get(), CURLUPART_PORT)).value_or(6379),
                     .tls = scheme == "rediss" || scheme == "valkeys",
                     .user = url_part(parts.get(), CURLUPART_USER),
                     .password = url_part(parts.get(), CURLUPART_PASSWORD),
                     .database = path.size() > 1 ? parse_number<int>(path.substr(1)) : std::nullopt};
  if (code != CURLUE_OK || (!target.tls && scheme != "redis" && scheme != "valkey") ||
      (path.size() > 1 && !target.database)) {
    throw UsageError(
        "the server's address must look like redis://[USER[:PASSWORD]@]HOST[:PORT][/DB], or rediss:// for "
        "TLS; percent-encode special characters in a password");
  }
  if (target.host.starts_with('[')) target.host = target.host.substr(1, target.host.size() - 2);
  target.url_host = target.host;
  return target;
}

std::string RedisTarget::label() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", escape(host), port)
                                             : fmt::format("[{}]:{}", escape(host), port);
}

RedisTarget RedisTarget::peer_at(std::string_view peer_host, uint16_t peer_port) const {
  RedisTarget peer = *this;
  // A server that does not know its own address is the one that was asked.
  if (!peer_host.empty() && peer_host != "?") peer.host = peer_host;
  peer.port = peer_port;
  peer.announced_host.clear();
  return peer;
}

std::shared_ptr<SSL_CTX> RedisTarget::load_tls() const {
  const auto fall_back = [&](std::string_view setting) {
    const unsigned long code = ERR_get_error();
    const char* reason = ERR_reason_error_string(code);
    ERR_clear_error();
    if (loaded_tls) return loaded_tls;
    throw Failure("cannot load {} for {}: {}", setting, label(),
                  reason != nullptr ? reason : error_text(ERR_GET_REASON(code)));
  };
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const int trusts = ca_file.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                                     : SSL_CTX_load_verify_file(context.get(), ca_file.c_str());
  if (trusts != 1) return fall_back(settings.authority);
  const std::string& private_key = key_file.empty() ? certificate_file : key_file;
  if (!certificate_file.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), private_key.c_str(), SSL_FILETYPE_PEM) != 1)) {
    return fall_back(settings.certificate);
  }
  return context;
}

}  // namespace keyheat
