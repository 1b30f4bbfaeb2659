// API v2: firing alerts are repeated with an end in the near future, so those of a dead agent resolve by
// themselves.
#include "exporter/alertmanager.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "core/failure.h"
#include "core/log.h"
#include "http/client.h"

namespace keyheat {
namespace {

using namespace std::chrono_literals;

constexpr auto kResend = 30s;
constexpr auto kRetry = 2s;
constexpr auto kMinPause = 200ms;
constexpr double kLifeSeconds = 150;
constexpr size_t kMaxResolved = 4 * Finding::kMaxOfAKind;

}  // namespace

std::vector<Url> alerts_urls(const std::string& list, const char* password) {
  // Any other comma may be part of a password.
  const std::string lines =
      absl::StrReplaceAll(list, {{",http://", "\nhttp://"}, {",https://", "\nhttps://"}});
  std::vector<Url> urls;
  for (const auto line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    std::optional<Url> url = Url::parse(std::string(line));
    if (!url)
      throw UsageError(
          "--alertmanager is no HTTP address; write it like http://alertmanager:9093, with a comma between "
          "several");
    std::string path = url->get(CURLUPART_PATH);
    path.erase(path.find_last_not_of('/') + 1);
    url->set(CURLUPART_PATH, (path.ends_with("/api/v2/alerts") ? path : path + "/api/v2/alerts").c_str());
    if (!url->get(CURLUPART_USER).empty() && url->get(CURLUPART_PASSWORD).empty())
      url->set(CURLUPART_PASSWORD, password, CURLU_URLENCODE);
    urls.push_back(*std::move(url));
  }
  return urls;
}

Alertmanager::Alertmanager(Url url, std::function<Alerts()> current)
    : url_(std::move(url)), current_(std::move(current)) {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Alertmanager::wake() {
  const std::scoped_lock lock(mutex_);
  changed_ = true;
  woken_.notify_one();
}

void Alertmanager::run(const std::stop_token& stop) {
  auto resend_at = std::chrono::steady_clock::now() + kResend;
  std::unique_lock lock(mutex_);
  while (true) {
    woken_.wait_until(lock, stop, resend_at, [&] { return changed_; });
    if (stop.stop_requested()) return;
    changed_ = false;
    lock.unlock();
    const auto now = std::chrono::steady_clock::now();
    const bool repeats = now >= resend_at;
    const bool delivered = send(stop, repeats);
    if (repeats || !delivered) resend_at = delivered ? now + kResend : now;
    lock.lock();
    woken_.wait_for(lock, stop, delivered ? kMinPause : kRetry, [] { return false; });
  }
}

bool Alertmanager::send(const std::stop_token& stop, bool repeats) {
  Alerts current = current_();
  const double now = to_seconds(unix_now());
  for (auto& [id, alert] : sent_) {
    if (current.contains(id) || resolved_.size() >= kMaxResolved) continue;
    alert["endsAt"] = std::max(time_text(now), alert["startsAt"].get<std::string>());
    resolved_[id] = std::move(alert);
  }
  Json body = Json::array();
  for (auto& [id, alert] : current) {
    resolved_.erase(id);
    alert["endsAt"] = time_text(now + kLifeSeconds);
    const auto sent = sent_.find(id);
    // The client's pod is learnt a moment after the finding starts.
    const auto client_of = [](const Json& of) { return of.at("annotations").value("client", ""); };
    if (repeats || sent == sent_.end() || client_of(sent->second) != client_of(alert)) body.push_back(alert);
  }
  for (const auto& [id, alert] : resolved_) body.push_back(alert);
  sent_ = std::move(current);
  if (body.empty()) return true;

  const std::string error = fetch({url_.text(), {"Content-Type: application/json"}, body.dump()}, stop).error;
  if (error.empty()) resolved_.clear();
  if (stop.stop_requested()) return true;
  if (!error.empty()) ++failures_;
  if (std::exchange(failing_, !error.empty()) != !error.empty()) {
    failing_
        ? log("cannot post to Alertmanager at {}: {}; trying again until it answers", url_.shown(), error)
        : log("Alertmanager answers again at {}", url_.shown());
  }
  return !failing_;
}

}  // namespace keyheat
