// What `top` shows, and what its keys do. It knows no terminal.
#pragma once

#include <memory>

#include "ui/lines.h"

namespace keyheat::ui {

struct Keystroke {
  enum Kind : uint8_t {
    kText,
    kUp,
    kDown,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kNext,
    kPrevious,
    kEnter,
    kEscape,
    kErase
  };

  Kind kind = kText;
  std::string text;  // One printable character.
};

class Screen {
 public:
  // `origin` says where the view models come from.
  Screen(std::string origin, Order order, std::shared_ptr<const Tables> first);

  void show(std::shared_ptr<const Tables> tables);
  void show_lost(std::string cause) { lost_ = std::move(cause); }
  // Returns false to quit.
  bool press(const Keystroke& key);
  // What the open detail asks. Empty if it is no watch.
  WatchTerms watching() const { return mode_ == Mode::kDetail ? watching_ : WatchTerms(); }
  Lines draw(size_t width, size_t height);

 private:
  enum class Mode : uint8_t { kTables, kTyping, kDetail, kHelp };

  struct Pane {
    std::vector<const Row*> rows;
    size_t cursor = 0;
    size_t first = 0;         // The first row on the screen.
    std::string selected_id;  // The row that the cursor follows; if empty it stays at the top.
  };

  void select_rows();
  void type(const Keystroke& key);
  bool command(char letter);
  void move(ptrdiff_t rows);
  void focus(size_t table);
  const Row* selected() const;

  Lines head(size_t width) const;
  Lines all_tables(size_t width, size_t height);
  Lines one_table(Tables::Name name, size_t width, size_t height);
  Lines detail(size_t width, bool whole) const;
  Lines watch(size_t width) const;
  Line tabs() const;
  Line foot() const;

  std::string origin_;
  Order order_;
  std::shared_ptr<const Tables> shown_;
  std::shared_ptr<const Tables> latest_;
  std::string lost_;  // Why there is no fresh view model.
  std::string filter_;
  WatchTerms watching_;
  std::string watching_title_;
  std::array<Pane, Tables::kCount> panes_;
  Tables::Name focus_ = Tables::kFindings;
  Mode mode_ = Mode::kTables;
  bool paused_ = false;
  bool follows_findings_ = true;  // Until a key is pressed, the focus goes to them when there are any.
  size_t page_ = 1;
  size_t scrolled_ = 0;  // In the whole-screen detail.
};

}  // namespace keyheat::ui
