// The state of `top`, and its keys.
#include "ui/screen.h"

#include <algorithm>

namespace keyheat::ui {

Screen::Screen(std::string origin, Order order, std::shared_ptr<const Tables> first)
    : origin_(std::move(origin)), order_(order) {
  show(std::move(first));
}

void Screen::show(std::shared_ptr<const Tables> tables) {
  latest_ = std::move(tables);
  lost_.clear();
  if (paused_) return;
  shown_ = latest_;
  select_rows();
  if (follows_findings_) focus_ = panes_[Tables::kFindings].rows.empty() ? Tables::kKeys : Tables::kFindings;
}

void Screen::select_rows() {
  for (size_t name = 0; name < panes_.size(); ++name) {
    Pane& pane = panes_[name];
    pane.rows = shown_->all[name].select(filter_, order_);
    const auto found = std::ranges::find(pane.rows, pane.selected_id, &Row::id);
    if (pane.selected_id.empty()) pane.cursor = 0;
    if (found != pane.rows.end()) pane.cursor = static_cast<size_t>(found - pane.rows.begin());
    pane.cursor = std::min(pane.cursor, std::max<size_t>(pane.rows.size(), 1) - 1);
  }
}

const Row* Screen::selected() const {
  const Pane& pane = panes_[focus_];
  return pane.rows.empty() ? nullptr : pane.rows[pane.cursor];
}

void Screen::move(ptrdiff_t rows) {
  const auto moved = [&](size_t from) { return static_cast<size_t>(std::max<ptrdiff_t>(from + rows, 0)); };
  Pane& pane = panes_[focus_];
  if (mode_ == Mode::kDetail || mode_ == Mode::kHelp) {
    scrolled_ = moved(scrolled_);
  } else if (!pane.rows.empty()) {
    pane.cursor = std::min(moved(pane.cursor), pane.rows.size() - 1);
    pane.selected_id = pane.cursor == 0 ? "" : selected()->id;
  }
}

void Screen::focus(size_t table) {
  focus_ = static_cast<Tables::Name>(table % Tables::kCount);
  mode_ = Mode::kTables;
}

void Screen::type(const Keystroke& key) {
  constexpr size_t kMaxFilter = 256;
  if (key.kind == Keystroke::kText && filter_.size() < kMaxFilter) filter_ += key.text;
  // The last character starts at the last byte that continues none.
  for (bool erases = key.kind == Keystroke::kErase; erases && !filter_.empty(); filter_.pop_back())
    erases = (filter_.back() & 0xc0) == 0x80;
  if (key.kind == Keystroke::kEscape) filter_.clear();
  if (key.kind == Keystroke::kEscape || key.kind == Keystroke::kEnter) mode_ = Mode::kTables;
  select_rows();
  if (focus_ == Tables::kFindings && panes_[focus_].rows.empty()) focus_ = Tables::kKeys;
}

bool Screen::command(char letter) {
  constexpr std::string_view kOrders = "rabms";
  if (const size_t order = kOrders.find(letter); order != std::string_view::npos) {
    order_ = static_cast<Order>(order);
    if (shown_->all[focus_].order_for(order_) != order_) focus(Tables::kKeys);
    panes_[focus_].selected_id.clear();
    select_rows();
  }
  if (letter >= '1' && letter < '1' + Tables::kCount) focus(letter - '1');
  if (letter == 'j' || letter == 'k') move(letter == 'j' ? 1 : -1);
  if (letter == '/') mode_ = Mode::kTyping;
  if (letter == '?' || letter == 'h') {
    mode_ = mode_ == Mode::kHelp ? Mode::kTables : Mode::kHelp;
    scrolled_ = 0;
  }
  if (letter == 'p' || letter == ' ') {
    paused_ = !paused_;
    shown_ = latest_;
    select_rows();
  }
  return letter != 'q';
}

bool Screen::press(const Keystroke& key) {
  constexpr ptrdiff_t kAll = 1 << 20;
  follows_findings_ = false;
  if (mode_ == Mode::kTyping) {
    type(key);
    return true;
  }
  const auto page = static_cast<ptrdiff_t>(page_);
  switch (key.kind) {
    case Keystroke::kText:
      return command(key.text.front());
    case Keystroke::kNext:
    case Keystroke::kPrevious:
      focus(focus_ + (key.kind == Keystroke::kNext ? 1 : Tables::kCount - 1));
      break;
    case Keystroke::kEnter:
      mode_ = mode_ == Mode::kTables && selected() != nullptr ? Mode::kDetail : Mode::kTables;
      if (mode_ == Mode::kDetail) {
        panes_[focus_].selected_id = selected()->id;
        watching_ = shown_->is_history ? WatchTerms() : selected()->watch;
        watching_title_ = selected()->detail.title;
      }
      scrolled_ = 0;
      break;
    case Keystroke::kEscape:
      if (mode_ == Mode::kTables) filter_.clear();
      mode_ = Mode::kTables;
      select_rows();
      break;
    case Keystroke::kErase:
      break;
    default:
      move(std::array<ptrdiff_t, 6>{-1, 1, -page, page, -kAll, kAll}[key.kind - Keystroke::kUp]);
  }
  return true;
}

}  // namespace keyheat::ui
