// Numbers keep their width. Names share what is left, and the trend has the rest.
#include "ui/lines.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/key_name.h"
#include "exporter/text_layout.h"

namespace keyheat::ui {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kMinName = 16;
constexpr size_t kMinKey = 22;
constexpr size_t kMinTrend = 8;
constexpr size_t kMaxTrend = 60;
constexpr size_t kMaxWord = 48;

// About the last minute of a rate a second, with the latest at the right.
std::string sparkline(std::span<const double> rates, size_t width) {
  constexpr std::array kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆"};
  const size_t seconds = (std::min(rates.size(), kMaxTrend) + width - 1) / width;
  std::vector<double> highs(width);
  for (size_t column = width; column > 0 && !rates.empty(); --column) {
    const auto part = rates.last(std::min(seconds, rates.size()));
    highs[column - 1] = *std::max_element(part.begin(), part.end());
    rates = rates.first(rates.size() - part.size());
  }
  const double peak = std::ranges::max(highs);
  std::string text;
  for (const double high : highs)
    text += kBars[high > 0 ? static_cast<size_t>(std::ceil(high / peak * (kBars.size() - 1))) : 0];
  return text;
}

}  // namespace

Line& Line::add(std::string text, Tone tone) { return add_at(end, std::move(text), tone); }

Line& Line::add_at(size_t column, std::string text, Tone tone) {
  end = column + display_width(text);
  pieces.push_back({column, std::move(text), tone});
  return *this;
}

TableLayout::TableLayout(const Table& table, Order order, size_t width)
    : table_(table), order_(table.order_for(order)) {
  std::vector<size_t> wanted;
  for (const Column& column : table.columns) {
    size_t widest = column.title.size() + (column.order == Order::kNone ? 0 : 1);
    for (const Row& row : table.rows) widest = std::max(widest, display_width(row.cells[wanted.size()]));
    wanted.push_back(column.kind == Column::kTrend ? kMaxTrend : widest);
    widths_.push_back(std::min(wanted.back(), column.kind == Column::kTrend ? kMinTrend : kMaxWord));
  }
  drop_what_does_not_fit(width, Column::kOptional);
  for (size_t index = 0; index < widths_.size(); ++index) {
    if (table.columns[index].kind == Column::kName)
      widths_[index] = std::min(widths_[index], table.columns[index].title == "KEY" ? kMinKey : kMinName);
  }
  drop_what_does_not_fit(width, 1);
  for (const Column::Kind kind : {Column::kName, Column::kTrend}) {
    for (bool grew = true; std::exchange(grew, false);) {
      for (size_t index = 0; index < widths_.size() && used() < width; ++index) {
        if (table.columns[index].kind != kind || widths_[index] == 0 || widths_[index] == wanted[index])
          continue;
        ++widths_[index];
        grew = true;
      }
    }
  }
}

void TableLayout::drop_what_does_not_fit(size_t width, int least_spare) {
  while (used() > width) {
    size_t dropped = widths_.size();
    int highest = least_spare;
    for (size_t index = 0; index < widths_.size(); ++index) {
      const Column& column = table_.columns[index];
      const bool orders = column.order != Order::kNone && column.order == order_;
      if (widths_[index] == 0 || orders || column.spare < highest) continue;
      dropped = index;
      highest = column.spare;
    }
    if (dropped == widths_.size()) return;
    widths_[dropped] = 0;
  }
}

size_t TableLayout::used() const {
  size_t sum = 0;
  for (const size_t width : widths_) sum += width == 0 ? 0 : width + kGap;
  return sum - 1;
}

template <typename TextOf>
Line TableLayout::line(TextOf text_of, Tone tone) const {
  Line made;
  for (size_t index = 0, at = 1; index < widths_.size(); ++index) {
    if (widths_[index] == 0) continue;
    const Column::Kind kind = table_.columns[index].kind;
    std::string text = shortened(text_of(index), widths_[index]);
    const size_t indent = kind == Column::kNumber ? widths_[index] - display_width(text) : 0;
    const bool is_toned = index == 0 || table_.columns[index].title == "KEY" || kind == Column::kTrend;
    made.add_at(
        at + indent, std::move(text),
        kind == Column::kTrend && tone == Tone::kPlain ? Tone::kTrend : (is_toned ? tone : Tone::kPlain));
    at += widths_[index] + kGap;
  }
  return made;
}

Line TableLayout::heading() const {
  Line made = line(
      [&](size_t index) {
        const Column& column = table_.columns[index];
        return (column.order == order_ && order_ != Order::kNone ? "▼" : "") + column.title;
      },
      Tone::kPlain);
  made.bar = Tone::kHeading;
  return made;
}

Line TableLayout::row(const Row& row) const {
  return line(
      [&](size_t index) {
        return table_.columns[index].kind == Column::kTrend ? sparkline(row.trend, widths_[index])
                                                            : row.cells[index];
      },
      row.tone);
}

Lines paragraph_lines(std::string_view label, std::string_view text, size_t width, Tone tone) {
  const size_t indent = label.empty() ? 1 : 6;
  Lines lines;
  for (std::string& part : wrapped(text, width - std::min(width, indent)))
    lines.emplace_back().add_at(indent, std::move(part), tone);
  lines.front().add_at(1, std::string(label), Tone::kFaint);
  return lines;
}

}  // namespace keyheat::ui
