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
constexpr long kForbidden = 403;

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

ViewModel AgentLink::view_model_at(double time) const {
  return parse_view_model(get(fmt::format("/api/v1/board?at={:.0f}", time), {}, {}));
}

std::string AgentLink::challenge(const std::stop_token& stop) const {
  std::string text = get("/api/v1/challenge", {}, stop);
  return text.size() <= 128 && std::ranges::all_of(text, is_hex) ? text : "";
}

std::string AgentLink::view_model_text(const std::stop_token& stop) const {
  const std::string asked = secret_ ? challenge(stop) : "";
  if (!secret_ || asked.empty()) return get("/api/v1/board", {}, stop);
  // An agent with another secret, or with nothing to hide, answers in the open.
  std::string answer = get("/api/v1/board", {"Keyheat-Proof: " + secret_->answer_to(asked)}, stop);
  return unseal(secret_->key_for(asked), answer).value_or(std::move(answer));
}

Json AgentLink::ask(const Json& question, const std::stop_token& stop) const {
  const std::string asked = challenge(stop);
  if (!secret_) throw Failure("a question needs its key secret; run as root, or give --key-secret-file");
  const std::string sealed = seal(secret_->key_for("question " + asked), question.dump());
  const std::string answer = get(
      "/api/v1/ask", {"Keyheat-Proof: " + secret_->answer_to(asked), "Keyheat-Question: " + sealed}, stop);
  const std::optional<std::string> text = unseal(secret_->key_for(asked), answer);
  if (!text) throw Failure("the key secret is not the agent's; give --key-secret-file its own");
  return Json::parse(*text);
}

std::string AgentLink::get(const std::string& path, std::vector<std::string> headers,
                           const std::stop_token& stop) const {
  const HttpRequest request{.url = url_ + path,
                            .headers = std::move(headers),
                            .max_bytes = kMaxAnswerBytes,
                            .timeout_seconds = kTimeoutSeconds,
                            .avoids_proxy = true};
  HttpResponse response = fetch(request, stop);
  if (response.is_refused)
    throw NoAgent("nothing answers there; start `keyheat run`, or name an agent with --agent");
  if (response.status == kForbidden && path == "/api/v1/ask") return {};
  if (!response.is_ok()) throw Failure("{}; check --agent", response.error);
  return std::move(response.body);
}

}  // namespace keyheat::ui
