// Choosing rows, and printing them once.
#include "ui/tables.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <span>

#include "core/glob.h"
#include "exporter/text_layout.h"
#include "exporter/text_table.h"

namespace keyheat::ui {
namespace {

std::string findings_text(const Tables& tables, size_t top) {
  const Table& findings = tables.all[Tables::kFindings];
  if (findings.rows.empty()) return fmt::format("\nNo findings. {}\n", findings.why_empty);
  const size_t shown = std::min(top, findings.rows.size());
  std::string text;
  for (const Row& row : std::span(findings.rows).first(shown)) {
    text += fmt::format("\n{}\n", row.detail.title);
    for (const auto& [label, words] : row.detail.paragraphs) text += labelled(label, words);
  }
  if (const size_t more = findings.rows.size() - shown + tables.findings_omitted; more > 0)
    text += fmt::format("\n{} more findings{}.\n", more,
                        shown < findings.rows.size() ? "; raise --top to see the worst of them" : "");
  return text;
}

std::string keys_text(const Table& keys, Order order, size_t top) {
  // The key is the first column on a screen, and the last here, where it may be of any length.
  const auto in_order = [&](auto text_of) {
    std::vector<std::string> cells;
    for (size_t column = 1; column <= keys.columns.size(); ++column) {
      const size_t index = column % keys.columns.size();
      if (keys.columns[index].kind != Column::kTrend) cells.push_back(text_of(index));
    }
    return cells;
  };
  TextTable text(in_order([&](size_t index) { return keys.columns[index].title; }));
  const std::vector<const Row*> rows = keys.select("", order);
  for (const Row* row : std::span(rows).first(std::min(top, rows.size())))
    text.add(in_order([&](size_t index) { return row->cells[index]; }));
  return text.text();
}

}  // namespace

Order Table::order_for(Order wanted) const {
  for (const Order order : {wanted, Order::kRate}) {
    if (std::ranges::find(columns, order, &Column::order) != columns.end()) return order;
  }
  return Order::kNone;
}

std::vector<const Row*> Table::select(const std::string& filter, Order order) const {
  const std::string wanted = "*" + absl::AsciiStrToLower(filter) + "*";
  std::vector<const Row*> chosen;
  for (const Row& row : rows) {
    if (matches_glob(wanted, row.words)) chosen.push_back(&row);
  }
  order = order_for(order);
  if (order == Order::kNone) return chosen;
  std::ranges::stable_sort(chosen, std::greater(), [&](const Row* row) {
    return std::pair(row->weights[static_cast<size_t>(order)],
                     row->weights[static_cast<size_t>(Order::kRate)]);
  });
  return chosen;
}

std::string plain_text(const Tables& tables, Order order, size_t top) {
  std::string text =
      fmt::format("At {}, with averages over {} and {} names\n", tables.clock, tables.span, tables.key_names);
  if (!tables.caveats.empty()) text += tables.caveats + "\n";
  for (const std::string& warning : tables.warnings) text += fmt::format("warning: {}\n", warning);
  return text + findings_text(tables, top) + keys_text(tables.all[Tables::kKeys], order, top);
}

}  // namespace keyheat::ui
