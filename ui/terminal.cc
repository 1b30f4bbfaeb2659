// ncurses draws the lines and reads the keys, while another thread waits for view models.
#include "ui/terminal.h"

#include <poll.h>

#include <atomic>
#include <climits>
#include <clocale>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <thread>

#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"
#include "exporter/text_layout.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace keyheat::ui {
namespace {

std::atomic<bool> interrupted = false;

class Curses {
 public:
  Curses() {
    // Names are UTF-8 in every output, and a shell in a container often has no locale at all.
    (void)std::setlocale(LC_CTYPE, "C.UTF-8");  // NOLINT(concurrency-mt-unsafe): no other thread reads it
    for (const int number : {SIGINT, SIGTERM}) (void)std::signal(number, [](int) { interrupted = true; });
    for (const char* type : {static_cast<const char*>(nullptr), "xterm-256color", "xterm"}) {
      if (!screen_) screen_.reset(newterm(type, stdout, stdin));
    }
    if (!screen_)
      throw Failure("no description of this terminal was found; install ncurses-base, or use --once");
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    set_escdelay(50);
    keypad(stdscr, true);
    wtimeout(stdscr, 100);
    const char* no_colour = secure_getenv("NO_COLOR");
    if ((no_colour != nullptr && *no_colour != '\0') || !has_colors()) return;
    start_color();
    use_default_colors();
    has_colour_ = true;
    for (const short colour : {COLOR_RED, COLOR_YELLOW, COLOR_MAGENTA, COLOR_CYAN})
      init_pair(colour, colour, -1);
  }
  Curses(const Curses&) = delete;
  Curses& operator=(const Curses&) = delete;
  ~Curses() { endwin(); }

  void draw(Screen& screen) const {
    const auto width = static_cast<size_t>(getmaxx(stdscr));
    werase(stdscr);
    for (int row = 0; const Line& line : screen.draw(width, static_cast<size_t>(getmaxy(stdscr)))) {
      if (line.bar != Tone::kPlain) put(row, 0, std::string(width, ' '), line.bar);
      for (const auto& [column, text, tone] : line.pieces) {
        if (column < width)
          put(row, column, head_of(text, width - column), line.bar == Tone::kPlain ? tone : line.bar);
      }
      ++row;
    }
    wrefresh(stdscr);
  }

 private:
  attr_t look_of(Tone tone) const {
    const auto colour = [&](int pair) {
      return has_colour_ ? static_cast<attr_t>(COLOR_PAIR(pair)) : A_NORMAL;
    };
    const std::array<attr_t, 9> looks{A_NORMAL,
                                      A_DIM,
                                      A_BOLD,
                                      A_UNDERLINE | A_BOLD,
                                      A_REVERSE | colour(COLOR_CYAN),
                                      A_BOLD | colour(COLOR_MAGENTA),
                                      A_BOLD | colour(COLOR_YELLOW),
                                      A_BOLD | colour(COLOR_RED),
                                      colour(COLOR_CYAN)};
    return looks[static_cast<size_t>(tone)];
  }

  void put(int row, size_t column, std::string_view text, Tone tone) const {
    wattrset(stdscr, static_cast<int>(look_of(tone)));
    if (!text.empty())
      mvwaddnstr(stdscr, row, static_cast<int>(column), text.data(), static_cast<int>(text.size()));
  }

  Handle<SCREEN, delscreen> screen_;
  bool has_colour_ = false;
};

std::optional<Keystroke> keystroke_of(wint_t code, bool is_named) {
  struct Known {
    bool is_named;
    wint_t code;
    Keystroke::Kind kind;
  };
  constexpr auto kKnown = std::to_array<Known>({{true, KEY_UP, Keystroke::kUp},
                                                {true, KEY_DOWN, Keystroke::kDown},
                                                {true, KEY_PPAGE, Keystroke::kPageUp},
                                                {true, KEY_NPAGE, Keystroke::kPageDown},
                                                {true, KEY_HOME, Keystroke::kHome},
                                                {true, KEY_END, Keystroke::kEnd},
                                                {true, KEY_RIGHT, Keystroke::kNext},
                                                {false, '\t', Keystroke::kNext},
                                                {true, KEY_LEFT, Keystroke::kPrevious},
                                                {true, KEY_BTAB, Keystroke::kPrevious},
                                                {true, KEY_ENTER, Keystroke::kEnter},
                                                {false, '\r', Keystroke::kEnter},
                                                {false, '\n', Keystroke::kEnter},
                                                {false, '\033', Keystroke::kEscape},
                                                {true, KEY_BACKSPACE, Keystroke::kErase},
                                                {false, '\177', Keystroke::kErase},
                                                {false, '\b', Keystroke::kErase}});
  for (const Known& known : kKnown) {
    if (known.is_named == is_named && known.code == code) return Keystroke{known.kind};
  }
  std::array<char, MB_LEN_MAX> bytes{};
  std::mbstate_t state{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it has a state of its own
  const size_t length = is_named ? 0 : std::wcrtomb(bytes.data(), static_cast<wchar_t>(code), &state);
  if (length == 0 || length > bytes.size() || printable_prefix({bytes.data(), length}) == 0)
    return std::nullopt;
  return Keystroke{Keystroke::kText, {bytes.data(), length}};
}

bool has_hung_up() {
  pollfd input{STDIN_FILENO, 0, 0};
  return poll(&input, 1, 0) > 0;
}

// Holds the latest view model, or the latest failure, until the screen takes it.
class Fetcher {
 public:
  explicit Fetcher(const NextTables& next)
      : thread_([this, &next](const std::stop_token& stop) { run(next, stop); }) {}

  bool deliver(Screen& screen) {
    const std::scoped_lock lock(mutex_);
    watching_ = screen.watching();
    const bool has_events = tables_ || !failure_.empty();
    if (tables_) screen.show(std::exchange(tables_, nullptr));
    if (!failure_.empty()) screen.show_lost(std::exchange(failure_, ""));
    return has_events;
  }

 private:
  void run(const NextTables& next, const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
      const WatchTerms watching = watching_;
      lock.unlock();
      std::shared_ptr<const Tables> tables;
      std::string failure;
      try {
        tables = std::make_shared<Tables>(next(watching, stop));
      } catch (const std::exception& error) {
        failure = error.what();
      }
      lock.lock();
      tables_ = std::move(tables);
      failure_ = std::move(failure);
    }
  }

  std::mutex mutex_;
  std::shared_ptr<const Tables> tables_;
  std::string failure_;
  WatchTerms watching_;
  std::jthread thread_;
};

}  // namespace

void run_on_terminal(Screen& screen, const NextTables& next) {
  Fetcher fetcher(next);
  const Curses curses;
  for (bool changed = true; !interrupted && !has_hung_up();) {
    if (fetcher.deliver(screen) || changed) curses.draw(screen);
    wint_t code = 0;
    const int got = wget_wch(stdscr, &code);
    changed = got != ERR;
    if (got == OK && code == '\f') clearok(curscr, true);
    const std::optional<Keystroke> key = changed ? keystroke_of(code, got == KEY_CODE_YES) : std::nullopt;
    if (key && !screen.press(*key)) return;
  }
}

}  // namespace keyheat::ui
