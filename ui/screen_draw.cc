// From top to bottom: status, servers, findings, a table, the chosen row's detail, and the keys.
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/key_name.h"
#include "exporter/text_layout.h"
#include "ui/screen.h"

namespace keyheat::ui {
namespace {

constexpr size_t kMinWidth = 40;
constexpr size_t kMinHeight = 12;

size_t less(size_t amount, size_t taken) { return amount - std::min(amount, taken); }

void append(Lines& lines, Lines more) { std::ranges::move(more, std::back_inserter(lines)); }

Lines resized(Lines lines, size_t height) {
  lines.resize(height);
  return lines;
}

Lines help(const Tables& tables, size_t width) {
  const std::vector<std::pair<const char*, std::string>> entries{
      {"Tab", "Next table; also ← →, and 1 to 8"},
      {"↑ ↓", "Choose a row; also j k, PgUp, PgDn, Home, End"},
      {"↵", "Enter shows the row's detail, or watches a client or pattern"},
      {"r a", "Sort by the rate now, or by the average rate"},
      {"b m", "Sort by bytes, or by misses"},
      {"s", "Sort by size"},
      {"/", "Filter by key, client or server; Esc clears it"},
      {"p", "Pause, and go on"},
      {"q", "Quit"},
      {"", ""},
      {"", fmt::format("NOW is the last 2 s, and the other rates are averages over {}. TREND is about the "
                       "last minute. SIZE is what traffic has shown of a key, in bytes or elements (el).",
                       tables.span)},
      {"", "~ marks an estimate, and ≥ a number that may be low."},
      {"",
       "Masked names are shown in full to whoever can read the agent's secret: run as root, or give "
       "--key-secret-file."}};
  Lines lines(1);
  for (const auto& [label, text] : entries) append(lines, paragraph_lines(label, text, width));
  return lines;
}

}  // namespace

Lines Screen::head(size_t width) const {
  const char* running = paused_ ? "PAUSED" : "live";
  const std::string state =
      fmt::format("{} names  {} {}", shown_->key_names,
                  !lost_.empty() ? "LOST" : (shown_->is_history ? "HISTORY" : running), shown_->clock);
  const size_t state_at = less(width, state.size());
  Lines lines(1);
  lines[0].add(" keyheat ", Tone::kStrong).add(shortened(origin_, less(state_at, 11)), Tone::kFaint);
  lines[0].add_at(state_at, state,
                  !lost_.empty() ? Tone::kCritical : (paused_ ? Tone::kWarning : Tone::kFaint));
  if (!lost_.empty()) {
    const Lines cause =
        paragraph_lines("", "No fresh data; trying again. Cause: " + lost_, width, Tone::kCritical);
    append(lines, resized(cause, std::min<size_t>(cause.size(), 2)));
  }
  if (!shown_->caveats.empty()) lines.emplace_back().add_at(1, shown_->caveats, Tone::kWarning);
  // With no server to show there is room for all of them.
  if (shown_->warnings.empty() || shown_->is_blank()) return lines;
  const std::string count = fmt::format(" Warning 1 of {} (press 7): ", shown_->warnings.size());
  lines.emplace_back().add(count + shown_->warnings.front(), Tone::kWarning);
  return lines;
}

Line Screen::tabs() const {
  Line line;
  for (size_t name = 0; name < Tables::kCount; ++name) {
    line.add(fmt::format("{}{} {}", name == focus_ ? " >" : " ", name + 1, shown_->all[name].title),
             name == focus_ ? Tone::kStrong : Tone::kFaint);
  }
  return line;
}

Line Screen::foot() const {
  Line line;
  if (mode_ == Mode::kTyping)
    return line.add(" Filter: ", Tone::kStrong)
        .add(filter_)
        .add("▏  Enter keeps it, Esc clears it", Tone::kFaint);
  if (mode_ != Mode::kTables) return line.add(" Esc", Tone::kStrong).add(" back  ↑↓ scroll", Tone::kFaint);
  if (!filter_.empty()) line.add(" Filter: " + shortened(filter_, 20) + " ", Tone::kWarning);
  const std::initializer_list<std::pair<const char*, const char*>> hints{
      {"q", "quit"},   {"?", "help"},  {"Tab", "table"},     {"Enter", "detail"},
      {"/", "filter"}, {"p", "pause"}, {"r a b m s", "sort"}};
  for (const auto& [key, job] : hints)
    line.add(fmt::format(" {}", key), Tone::kStrong).add(fmt::format(" {} ", job), Tone::kFaint);
  return line;
}

// A heading and `height` rows.
Lines Screen::one_table(Tables::Name name, size_t width, size_t height) {
  const Table& table = shown_->all[name];
  Pane& pane = panes_[name];
  pane.first = std::min({pane.first, pane.cursor, less(pane.rows.size(), height)});
  pane.first = std::max(pane.first, less(pane.cursor + 1, height));
  const size_t end = std::min(pane.first + height, pane.rows.size());
  const size_t all = pane.rows.size() + (name == Tables::kFindings ? shown_->findings_omitted : 0);
  const std::string place = all > height ? fmt::format(" {}/{}", pane.cursor + 1, all) : "";
  const size_t place_width = place.empty() ? 0 : 2 + 2 * fmt::formatted_size("{}", all);
  const TableLayout layout(table, order_,
                           table.columns.back().kind == Column::kTrend ? width : width - place_width);
  Lines lines{layout.heading()};
  if (lines[0].end + place.size() <= width) lines[0].add_at(width - place.size(), place);
  for (size_t index = pane.first; index < end; ++index) {
    Line& line = lines.emplace_back(layout.row(*pane.rows[index]));
    if (name == focus_ && index == pane.cursor) line.bar = Tone::kSelected;
  }
  if (pane.rows.empty())
    append(lines,
           paragraph_lines("", table.rows.empty() ? table.why_empty : "Nothing here matches the filter.",
                           width, Tone::kFaint));
  if (name == focus_) page_ = std::max<size_t>(height, 1);
  return resized(std::move(lines), height + 1);
}

Lines Screen::watch(size_t width) const {
  Lines lines = paragraph_lines("", "Watching " + watching_title_, width, Tone::kStrong);
  const std::string text = shown_->watched == watching_ ? shown_->watch_text : "Asking…";
  // The table's rows are indented, and are cut where a sentence is wrapped.
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n')))
    line.empty() || line.starts_with(' ') ? void(lines.emplace_back().add(line))
                                          : append(lines, paragraph_lines("", line, width));
  return lines;
}

Lines Screen::detail(size_t width, bool whole) const {
  if (whole && !watching_.empty()) return watch(width);
  const Row* row = selected();
  Lines lines;
  if (whole && (row == nullptr || row->id != panes_[focus_].selected_id))
    return paragraph_lines("", "The row that you chose is no longer listed.", width);
  if (row == nullptr) return lines;
  const Tone tone = row->tone == Tone::kPlain ? Tone::kStrong : row->tone;
  if (whole) {
    lines = paragraph_lines("", row->detail.title, width, tone);
    lines.emplace_back();
  } else {
    Line& title = lines.emplace_back();
    title.add("─ ", Tone::kFaint).add(shortened(row->detail.title, width - 4), tone).add(" ");
    while (title.end < width) title.add("─", Tone::kFaint);
  }
  for (const auto& [label, text] : row->detail.paragraphs) {
    Lines paragraph = paragraph_lines(label, text, width);
    // The remedy must not be pushed out by what comes before it.
    if (!whole && (label == "why" || label == "who") && paragraph.size() > 1)
      paragraph = paragraph_lines(label, wrapped(text, width - 8).front() + " …", width);
    append(lines, std::move(paragraph));
  }
  return lines;
}

Lines Screen::all_tables(size_t width, size_t height) {
  Lines lines;
  if (shown_->is_blank() && focus_ != Tables::kCapture) {
    append(lines, Lines(1));
    append(lines, paragraph_lines("", shown_->all[Tables::kServers].why_empty, width, Tone::kStrong));
    for (const std::string& warning : shown_->warnings) append(lines, paragraph_lines("", warning, width));
    append(lines, paragraph_lines("", "`keyheat doctor` looks for the cause.", width));
    return lines;
  }
  const auto rows_of = [&](Tables::Name name, size_t most) {
    return std::clamp<size_t>(panes_[name].rows.size(), 1, std::max<size_t>(most, 1));
  };
  const bool is_keyed = focus_ == Tables::kFindings || focus_ == Tables::kKeys || focus_ == Tables::kEnded;
  const size_t detail_height =
      !is_keyed && focus_ != Tables::kCapture ? 0 : std::clamp<size_t>(height / 4 + 1, 3, 9);
  if (focus_ != Tables::kServers && height >= 16)
    append(lines, one_table(Tables::kServers, width, rows_of(Tables::kServers, height / 11)));
  const size_t rest = less(height, lines.size() + detail_height + 3);
  append(lines, one_table(Tables::kFindings, width, rows_of(Tables::kFindings, rest / 2)));
  lines.push_back(tabs());
  const Tables::Name lower = focus_ == Tables::kFindings ? Tables::kKeys : focus_;
  append(lines, one_table(lower, width, std::max<size_t>(less(height, lines.size() + detail_height + 1), 1)));
  append(lines, detail(width, false));
  return lines;
}

Lines Screen::draw(size_t width, size_t height) {
  if (width < kMinWidth || height < kMinHeight)
    return paragraph_lines(
        "", fmt::format("keyheat top needs {}x{} or more; q quits.", kMinWidth, kMinHeight), width);
  Lines lines = head(width);
  const size_t room = height - lines.size() - 1;
  if (mode_ == Mode::kDetail || mode_ == Mode::kHelp) {
    Lines text = mode_ == Mode::kHelp ? help(*shown_, width) : detail(width, true);
    scrolled_ = std::min(scrolled_, less(text.size(), room));
    text.erase(text.begin(), text.begin() + static_cast<ptrdiff_t>(scrolled_));
    append(lines, std::move(text));
  } else {
    append(lines, all_tables(width, room));
  }
  lines.resize(height - 1);
  lines.push_back(foot());
  return lines;
}

}  // namespace keyheat::ui
