// A scan for a terminal: findings and remarks first, and then the tables.
#include "exporter/text.h"

#include "exporter/text_layout.h"
#include "exporter/text_table.h"
#include "scan/phrases.h"

namespace keyheat {
namespace {

std::string paragraph(std::string_view text) {
  constexpr size_t kWidth = 98;
  return fmt::format("{}\n", fmt::join(wrapped(text, kWidth), "\n  "));
}

std::string table_text(const ScanTable& table) {
  TextTable columns(table.headings);
  for (const std::vector<std::string>& row : table.rows) columns.add(row);
  return table.rows.empty() ? "" : "\n" + table.title + columns.text();
}

std::string big_keys_text(const ScanReport& report) {
  const std::vector<BigKey>& keys = report.result.big_keys.keys();
  if (keys.empty()) return "\n" + paragraph(no_findings_text(report.result));
  std::string text;
  for (const BigKey& big : std::span(keys).first(std::min(report.top, keys.size()))) {
    text += findings_text({big.findings}, report.view, 1);
    if (const std::string memory = memory_text(big); !memory.empty()) text += labelled("size", memory);
  }
  const std::string more = more_findings_text(report);
  return more.empty() ? text : text + "\n" + paragraph(more);
}

}  // namespace

std::string scan_text(const ScanReport& report) {
  std::string text = headline_text(report.result) + "\n";
  for (const std::string& failure : report.result.caveats.failures)
    text += paragraph("This scan is partial: " + failure);
  text += big_keys_text(report);
  if (!report.remarks.empty()) text += "\n";
  for (const Remark& remark : report.remarks)
    text += paragraph((remark.is_warning() ? "warning: " : "note: ") + remark.text);
  text += table_text(pattern_table(report, report.leading_patterns()));
  for (const ScanTable& table : other_tables(report)) text += table_text(table);
  return text;
}

}  // namespace keyheat
