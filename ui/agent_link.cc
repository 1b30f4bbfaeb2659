// It uses no proxy, since the answers may hold real names.
#include "ui/agent_link.h"

#include "core/ascii.h"
#include "core/crypto.h"
#include "http/client.h"
#include "http/url.h"

namespace keyheat::ui {
namespace {

constexpr size_t kMaxAnswerBytes = 64 << 20;
constexpr long kTimeoutSeconds = 10;

}  // namespace

AgentLink::AgentLink(const std::string& address, std::optional<NamePolicy> secret)
    : secret_(std::move(secret)) {
  std::optional<Url> url =
      Url::parse(address.find("://") == std::string::npos ? "http://" + address : address);
  if (!url) throw UsageError("--agent is no HTTP address; write it like http://127.0.0.1:9479");
  for (const CURLUPart part : {CURLUPART_QUERY, CURLUPART_FRAGMENT}) url->set(part, nullptr);
  // The agent's log gives its address with this path.
  if (url->text().ends_with("/metrics")) {
    const std::string path = url->get(CURLUPART_PATH);
    url->set(CURLUPART_PATH, path.substr(0, path.rfind("metrics")).c_str());
  }
  url_ = url->text();
  name_ = url->shown();
}

ViewModel AgentLink::view_model(const std::stop_token& stop) const {
  return parse_view_model(view_model_text(stop));
}

std::string AgentLink::view_model_text(const std::stop_token& stop) const {
  const std::string challenge = secret_ ? get("/api/v1/challenge", "", stop) : "";
  if (!secret_ || challenge.size() > 128 || !std::ranges::all_of(challenge, is_hex))
    return get("/api/v1/board", "", stop);
  // An agent with another secret, or with nothing to hide, answers in the open.
  std::string answer = get("/api/v1/board", secret_->answer_to(challenge), stop);
  return unseal(secret_->key_for(challenge), answer).value_or(std::move(answer));
}

std::string AgentLink::get(const char* path, const std::string& proof, const std::stop_token& stop) const {
  HttpRequest request{.url = url_ + path,
                      .max_bytes = kMaxAnswerBytes,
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
