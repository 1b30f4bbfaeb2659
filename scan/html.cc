// A scan as one page, which has no script and asks nobody for anything.
#include <absl/strings/str_replace.h>

#include "core/quantity.h"
#include "exporter/text_layout.h"
#include "scan/phrases.h"
#include "scan/treemap.h"

namespace keyheat {
namespace {

constexpr Rectangle kMap{0, 0, 1200, 520};

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --ground: #f4f3f0; --panel: #fff; --text: #1c1e22; --faint: #646a73;
  --rule: #e4e2dd; --notice: #fff3d1; --expiring: #a9cdee; --mixed: #f3dc9b; --lasting: #f5ab7c; --unknown: #ccc; }
@media (prefers-color-scheme: dark) {
  :root { --ground: #111317; --panel: #1a1d23; --text: #e6e7ea; --faint: #99a0ab; --rule: #2b2f38;
    --notice: #382d10; --expiring: #24527d; --mixed: #6e5a1a; --lasting: #93421a; --unknown: #444; }
}
body { max-width: 1240px; margin: auto; padding: 16px; background: var(--ground); color: var(--text);
  font: 13.5px/1.4 system-ui, sans-serif; }
h1 { margin: 0; font-size: 18px; }
h2 { margin: 0 0 8px; font-size: 15px; }
h3 { margin: 12px 0 0; font-size: inherit; }
p { margin: 4px 0; overflow-wrap: anywhere; }
section { margin-top: 12px; padding: 12px; border-radius: 6px; background: var(--panel); overflow-x: auto; }
.warning { padding: 6px 10px; border-radius: 4px; background: var(--notice); }
.faint, th { color: var(--faint); font-weight: normal; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 3px 10px; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
td { border-top: 1px solid var(--rule); }
th:last-child, td:last-child { width: 100%; min-width: 16em; text-align: left; }
td:last-child, code, text { font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
  direction: ltr; unicode-bidi: isolate-override; white-space: pre-wrap; overflow-wrap: anywhere; }
tr:target { background: var(--notice); }
#map { width: 100%; min-width: 800px; }
text { fill: var(--text); font-size: 12px; white-space: pre; pointer-events: none; }
rect { fill: var(--rule); stroke: var(--panel); }
a:hover rect, a:focus rect { stroke: var(--text); }
.legend span { margin-right: 6px; padding: 1px 8px; border-radius: 4px; white-space: nowrap; }
.expiring { fill: var(--expiring); background: var(--expiring); }
.mixed { fill: var(--mixed); background: var(--mixed); }
.lasting { fill: var(--lasting); background: var(--lasting); }
.unknown { fill: var(--unknown); background: var(--unknown); }
</style>
)";

std::string escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string element(std::string_view tag, const std::string& text, std::string_view style = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, style.empty() ? "" : fmt::format(" class=\"{}\"", style),
                     escaped(text));
}

std::string section(const std::string& title, const std::string& markup) {
  return markup.empty() ? "" : fmt::format("<section>{}\n{}</section>\n", element("h2", title), markup);
}

// Rows have ids that start with `id`, if that is given.
std::string table_html(const ScanTable& table, std::string_view id = "") {
  if (table.rows.empty()) return {};
  std::string html = "<table><tr>";
  for (const std::string& heading : table.headings) html += element("th", heading);
  for (size_t index = 0; const std::vector<std::string>& row : table.rows) {
    html += id.empty() ? "\n<tr>" : fmt::format("\n<tr id=\"{}{}\">", id, index++);
    for (const std::string& cell : row) html += element("td", cell);
  }
  return section(table.title, html + "</table>");
}

std::string_view style_of(const KeyTotals& totals) {
  const std::optional<double> share = totals.share_without_ttl();
  if (!share) return "unknown";
  if (*share < 0.1) return "expiring";
  return *share > 0.9 ? "lasting" : "mixed";
}

// The first is its name.
std::vector<std::string> lines_of(const ShownPattern& pattern, const KeyTotals& all) {
  const PatternTotals& totals = pattern.totals;
  std::vector<std::string> lines{pattern.name, memory_text(totals) + ", " + share_text(totals.share_of(all)),
                                 counted(totals.keys, "key")};
  if (const std::optional<double> share = totals.share_without_ttl())
    lines.push_back(share_text(*share) + " with no TTL");
  if (pattern.traffic.usage() == Usage::kOnlyWritten) lines.emplace_back("written, never read");
  if (pattern.traffic.usage() == Usage::kIdle) lines.emplace_back("not read or written");
  return lines;
}

// It has as many of `lines` as fit in `text_height`, and all of them as its tooltip.
std::string tile_html(const Rectangle& place, std::string_view style, const std::vector<std::string>& lines,
                      double text_height) {
  constexpr double kLineHeight = 15;
  constexpr double kCharacterWidth = 7.3;
  std::string html = fmt::format(
      R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}">{}</rect>)", style, place.x,
      place.y, place.width, place.height, element("title", fmt::format("{}", fmt::join(lines, "\n"))));
  const auto columns = static_cast<size_t>(std::max(place.width - 8, 0.0) / kCharacterWidth);
  double baseline = kLineHeight - 1;
  for (const std::string& line : lines) {
    const bool is_first = &line == &lines.front();
    if (columns < 4 || baseline + 3 > text_height || (!is_first && line.size() > columns)) break;
    html += fmt::format(R"(<text x="{:.1f}" y="{:.1f}">{}</text>)", place.x + 4, place.y + baseline,
                        escaped(shortened(line, columns)));
    baseline += kLineHeight;
  }
  return html;
}

std::string treemap_html(const ScanReport& report) {
  std::vector<WeightedName> names;
  for (const ShownPattern& pattern : report.patterns)
    names.push_back({pattern.name, static_cast<double>(pattern.totals.memory)});
  std::string tiles;
  for (const Tile& tile : treemap(names, kMap)) {
    if (!tile.index) {
      tiles += tile_html(tile.place, "prefix", {tile.label + " " + size_text(tile.weight)},
                         tile.has_heading ? kTileHeadingHeight : 0);
      continue;
    }
    const ShownPattern& pattern = report.patterns[*tile.index];
    tiles += fmt::format("<a href=\"#pattern{}\">{}</a>\n", *tile.index,
                         tile_html(tile.place, style_of(pattern.totals),
                                   lines_of(pattern, report.result.keyspace.totals()), tile.place.height));
  }
  if (tiles.empty()) return {};
  return fmt::format("<svg id=\"map\" viewBox=\"0 0 {} {}\">\n{}</svg>\n<p class=\"legend\">{}{}{}</p>",
                     kMap.width, kMap.height, tiles, element("span", "Over 90% have no TTL", "lasting"),
                     element("span", "Some have a TTL", "mixed"),
                     element("span", "Over 90% have a TTL", "expiring"));
}

std::string findings_html(const ScanReport& report) {
  const std::vector<BigKey>& keys = report.result.big_keys.keys();
  if (keys.empty()) return element("p", no_findings_text(report.result));
  std::string html;
  for (const BigKey& big : std::span(keys).first(std::min(report.top, keys.size()))) {
    html += fmt::format("<h3>{} {}</h3>", element("code", report.view.names.show(big.key.name)),
                        element("span", "on " + big.key.server, "faint"));
    for (const Finding& finding : big.findings) {
      html += element("p", fmt::format("{}: {}{}{}", finding.info().name, peak_text(finding),
                                       threshold_text(finding), details_text(finding)));
    }
    html += element("p", memory_text(big)) + element("p", advice_for(big.findings.front()).text(), "faint") +
            "\n";
  }
  return html + element("p", more_findings_text(report));
}

}  // namespace

std::string scan_html(const ScanReport& report) {
  const ScanResult& result = report.result;
  std::string html(kHead);
  html += element("title", "keyheat scan of " + result.target) + element("h1", headline_text(result));
  html += element(
      "p",
      fmt::format("Scanned by keyheat at {}Z. Key names are {}. A figure with ~ is an estimate.",
                  time_text(to_seconds(result.started_at)).substr(0, 19), report.view.names.mode_name()),
      "faint");
  for (const std::string& failure : result.caveats.failures)
    html += element("p", "This scan is partial: " + failure, "warning");
  for (const std::string& note : result.caveats.notes) html += element("p", "Note: " + note, "warning");
  std::string remarks;
  for (const Remark& remark : report.remarks)
    remarks += element("p", remark.text, remark.is_warning() ? "warning" : "");
  html += section("Memory by prefix", treemap_html(report)) + section("Remarks", remarks) +
          section("Big keys", findings_html(report)) +
          table_html(pattern_table(report, report.patterns), "pattern");
  for (const ScanTable& table : other_tables(report)) html += table_html(table);
  return html + "</html>\n";
}

}  // namespace keyheat
