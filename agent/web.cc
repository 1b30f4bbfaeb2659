// Binds the routes to the agent's state.
#include "agent/web.h"

#include <fmt/format.h>

#include "agent/challenges.h"
#include "core/crypto.h"
#include "exporter/json.h"
#include "exporter/metrics.h"
#include "ui/page.h"
#include "ui/view_model.h"

namespace keyheat {

class Web::Routes final : public HttpServer::Content {
 public:
  Routes(const View& view, Parts parts) : view_(view), parts_(std::move(parts)), challenges_(view.names) {}

  Body metrics() override {
    return metrics_.get(
        [&] { return metrics_text(*parts_.snapshots.get({kMaxKeySeries}), view_, KEYHEAT_VERSION); });
  }
  std::string report(size_t top) override {
    return report_json(*parts_.snapshots.get({top}), view_).dump() + "\n";
  }
  EventLog& events() override { return parts_.events; }
  HttpServer::Page page() override { return {ui::live_page(), ui::live_page_policy()}; }
  std::string challenge() override { return challenges_.issue(); }
  bool is_ready() override { return parts_.is_capturing(); }

  Body view_model(std::string_view answer) override {
    const bool is_proven = view_.names.mode() != KeyNames::kFull && challenges_.accepts(answer);
    Body body = (is_proven ? unmasked_view_model_ : view_model_).get([&] {
      Report report = *parts_.snapshots.get(Report::Request::for_views());
      if (!is_ready()) report.warnings.push_back({"the agent is not capturing", "its log says why"});
      View view = view_;
      if (is_proven) view.masking = std::exchange(view.names, NamePolicy());
      ui::ViewModel model = ui::view_model_of(report, view);
      model.started = started_;
      return ui::to_json_text(model);
    });
    if (is_proven) {
      const std::string key = view_.names.key_for(answer.substr(0, answer.find(':')));
      body.text = std::make_shared<const std::string>(seal(key, *body.text));
    }
    return body;
  }

  std::optional<std::string> ask(std::string_view answer, std::string_view question) override {
    if (!challenges_.accepts(answer)) return std::nullopt;
    const std::string challenge(answer.substr(0, answer.find(':')));
    const std::optional<std::string> text =
        unseal(view_.names.key_for("question " + challenge), std::string(question));
    if (!text) return std::nullopt;
    return seal(view_.names.key_for(challenge),
                parts_.questions.answer(Json::parse(*text, nullptr, false)).dump());
  }
  std::string view_model_at(double time) override { return ui::to_json_text(parts_.history.view_at(time)); }
  std::string patterns() override { return parts_.history.patterns().dump() + "\n"; }

 private:
  const View& view_;
  Parts parts_;
  const double started_ = std::floor(to_seconds(unix_now()));
  Challenges challenges_;
  SharedBody metrics_{false};
  SharedBody view_model_{true};
  SharedBody unmasked_view_model_{true};
};

Web::Web(const Listener& listener, const View& view, const Parts& parts)
    : routes_(std::make_unique<Routes>(view, parts)), http_(listener, *routes_) {}

Web::~Web() = default;

}  // namespace keyheat
