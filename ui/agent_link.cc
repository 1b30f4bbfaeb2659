// It uses no proxy, since the answers may hold real names.
#include "ui/agent_link.h"

#include <curl/curl.h>

#include "core/ascii.h"
#include "core/handle.h"
#include "core/key_name.h"
#include "http/client.h"

namespace keyheat::ui {
namespace {

constexpr size_t kLargestAnswer = 64 << 20;
constexpr long kTimeoutSeconds = 10;

std::string url_text(CURLU* parts) {
  char* text = nullptr;
  curl_url_get(parts, CURLUPART_URL, &text, 0);
  const Handle<char, curl_free> owned(text);
  const std::string url = text == nullptr ? "" : text;
  return url.substr(0, url.find_last_not_of('/') + 1);
}

}  // namespace

AgentLink::AgentLink(const std::string& address, std::optional<NamePolicy> secret)
    : secret_(std::move(secret)) {
  const std::string url = address.find("://") == std::string::npos ? "http://" + address : address;
  if (!is_http_url(url)) {
    throw WrongCall("--agent is no HTTP address; write it like http://127.0.0.1:9479");
  }
  const Handle<CURLU, curl_url_cleanup> parts(curl_url());
  curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0);
  for (const CURLUPart part : {CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl_url_set(parts.get(), part, nullptr, 0);
  url_ = url_text(parts.get());
  // The agent's log gives its address with this path.
  if (url_.ends_with("/metrics")) url_.erase(url_.rfind('/'));
  curl_url_set(parts.get(), CURLUPART_URL, url_.c_str(), 0);
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(parts.get(), part, nullptr, 0);
  name_ = escape(url_text(parts.get()));
}

std::string AgentLink::board(const std::stop_token& stop) const {
  std::string proof;
  if (secret_) {
    const std::string challenge = get("/api/v1/challenge", "", stop);
    if (challenge.size() <= 128 && std::ranges::all_of(challenge, is_hex))
      proof = secret_->answer_to(challenge);
  }
  return get("/api/v1/board", proof, stop);
}

std::string AgentLink::get(const char* path, const std::string& proof, const std::stop_token& stop) const {
  HttpRequest request{.url = url_ + path,
                      .most_bytes = kLargestAnswer,
                      .timeout_seconds = kTimeoutSeconds,
                      .avoids_proxy = true};
  if (!proof.empty()) request.headers.push_back("Keyheat-Proof: " + proof);
  HttpResponse response = fetch(request, stop);
  if (response.is_refused)
    throw NoAgent("nothing answers there; start `keyheat run`, or name an agent with --agent");
  if (!response.is_ok()) throw Failure("{}; check --agent", response.error);
  return std::move(response.body);
}

}  // namespace keyheat::ui
