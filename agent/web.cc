// Binds the routes to the agent's state.
#include "agent/web.h"

#include <fmt/format.h>

#include "agent/challenges.h"
#include "core/crypto.h"
#include "exporter/json.h"
#include "ui/board.h"
#include "ui/page.h"

namespace keyheat {
namespace {

// All readers share one board. A costly one is kept for longer, so that making it takes about 1% of a core.
class SharedBoard {
 public:
  template <typename Make>
  HttpServer::Board get(Make make) {
    const std::scoped_lock lock(mutex_);
    if (monotonic_now() >= stale_at_) {
      const Nanos before = read_clock(CLOCK_THREAD_CPUTIME_ID);
      board_ = {std::make_shared<const std::string>(make()), fmt::format("\"{}\"", unix_now())};
      const Nanos cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
      stale_at_ = monotonic_now() + std::clamp(100 * cost, kSecond / 2, 10 * kSecond);
    }
    return board_;
  }

 private:
  std::mutex mutex_;
  HttpServer::Board board_;
  Nanos stale_at_ = 0;
};

}  // namespace

class Web::Routes final : public HttpServer::Content {
 public:
  Routes(const View& view, Parts parts) : view_(view), parts_(std::move(parts)), challenges_(view.names) {}

  std::string metrics() override { return parts_.metrics(); }
  std::string report(size_t top) override {
    return report_json(*parts_.snapshots.get({top}), view_).dump() + "\n";
  }
  EventLog& events() override { return parts_.events; }
  HttpServer::Page page() override { return {ui::live_page(), ui::live_page_policy()}; }
  std::string challenge() override { return challenges_.issue(); }
  bool is_ready() override { return parts_.is_capturing(); }

  HttpServer::Board board(std::string_view answer) override {
    const bool is_proven = view_.names.mode() != KeyNames::kFull && challenges_.accepts(answer);
    HttpServer::Board board = (is_proven ? real_board_ : board_).get([&] {
      Report report = *parts_.snapshots.get(Report::Request::for_views());
      if (!is_ready()) report.warnings.emplace_back("the agent is not capturing; its log says why");
      View view = view_;
      if (is_proven) view.names = NamePolicy();
      return ui::board_text(std::move(report), view);
    });
    if (is_proven) {
      const std::string key = view_.names.key_for(answer.substr(0, answer.find(':')));
      board.json = std::make_shared<const std::string>(seal(key, *board.json));
    }
    return board;
  }

 private:
  const View& view_;
  Parts parts_;
  Challenges challenges_;
  SharedBoard board_;
  SharedBoard real_board_;
};

Web::Web(const Listener& listener, const View& view, const Parts& parts)
    : routes_(std::make_unique<Routes>(view, parts)), http_(listener, *routes_) {}

Web::~Web() = default;

}  // namespace keyheat
