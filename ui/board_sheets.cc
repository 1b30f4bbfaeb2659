// Reads a board into sheets. It may have come from anywhere, so each string is escaped again.
#include <absl/strings/ascii.h>

#include <map>

#include "core/failure.h"
#include "core/key_name.h"
#include "core/quantity.h"
#include "exporter/json.h"
#include "exporter/text.h"
#include "ui/sheets.h"

namespace keyheat::ui {
namespace {

using Cards = std::map<std::string, const Row*>;

std::string text(const Json& string) { return escape(unescape(string.get_ref<const std::string&>())); }
std::string name(const Json& string) { return text(string).empty() ? "\"\"" : text(string); }
double number(const Json& value) { return value.is_null() ? 0 : value.get<double>(); }

std::vector<std::string> texts(const Json& strings) {
  std::vector<std::string> all;
  for (const Json& string : strings) all.push_back(text(string));
  return all;
}

std::string rate_text(double rate) {
  return rate > 0 && rate < 10 ? fmt::format("{:.1f}", std::max(rate, 0.1)) : count_text(rate);
}

std::string marked(const Json& row, const char* field, std::string (*format)(double) = rate_text) {
  return row.at(field).is_null() ? "-" : text(row.at("mark")) + format(row.at(field));
}

std::string with_note(const std::string& main, const std::string& note) {
  return note.empty() ? main : fmt::format("{} ({})", main, note);
}

std::string client_name(const Json& client) {
  return with_note(text(client.at("name")), text(client.at("about")));
}
std::string server_name(const Json& row) { return with_note(text(row.at("server")), text(row.at("place"))); }
std::string key_id(const Json& row) { return text(row.at("server")) + "\n" + text(row.at("key")); }

std::string size_of(const Json& key) {
  if (number(key.at("size")) > 0) return size_text(key.at("size"));
  return number(key.at("elements")) > 0 ? count_text(key.at("elements")) + " el" : "-";
}

Row card_row(const Json& card) {
  const std::string severity = text(card.at("severity"));
  const std::string kind = absl::AsciiStrToUpper(fmt::format("{}", fmt::join(texts(card.at("kinds")), "+")));
  const std::string why = text(card.at("why").at(0));
  std::vector<std::string> clients;
  for (const Json& client : card.at("clients"))
    clients.push_back(client_name(client) + " " + percent_text(client.at("share")));
  const std::string commands = text(card.at("commands"));
  Row row{
      .id = key_id(card),
      .cells = {kind, name(card.at("key")), why.substr(0, why.find(" (threshold")),
                clients.empty() ? "-" : text(card.at("clients").at(0).at("name")), severity,
                text(card.at("server")), text(card.at("when"))},
      .tone =
          severity == "critical" ? Tone::kCritical : (severity == "warning" ? Tone::kWarning : Tone::kInfo),
      .detail = {fmt::format("{} {}  on {}  [{}]", kind, name(card.at("key")), server_name(card), severity)}};
  auto& paragraphs = row.detail.paragraphs;
  paragraphs.push_back({"why", fmt::format("{}", fmt::join(texts(card.at("why")), "; "))});
  if (!clients.empty()) {
    paragraphs.push_back({"who", fmt::format("{}{}{}", fmt::join(clients, ", "),
                                             commands.empty() ? "" : "; with ", commands)});
  }
  row.words = clients.empty() ? "" : paragraphs.back().text;
  row.words += "\n" + text(card.at("place"));
  for (const std::string& advice : texts(card.at("advice"))) paragraphs.push_back({"do", advice});
  paragraphs.push_back({"when", text(card.at("when"))});
  return row;
}

Row key_row(const Json& key, const Cards& cards) {
  Row row{.id = key_id(key),
          .cells = {name(key.at("key")), text(key.at("server")), marked(key, "now"), marked(key, "rate"),
                    marked(key, "bytes", size_text), marked(key, "misses"), size_of(key), ""},
          .weights = {number(key.at("now")), key.at("rate"), key.at("bytes"), key.at("misses"),
                      std::max(number(key.at("size")), number(key.at("elements")))}};
  if (!key.at("history").is_null()) row.trend = key.at("history").at("accesses").get<std::vector<double>>();
  if (const auto card = cards.find(row.id); card != cards.end()) {
    row.tone = card->second->tone;
    row.detail = card->second->detail;
  } else {
    row.detail = {
        fmt::format("{}  on {}", row.cells[0], row.cells[1]),
        {{"do", "Nothing: it has no finding. Only keys that have one are traced to their clients."}}};
  }
  row.detail.paragraphs.push_back({"load", fmt::format("{} accesses/s, {} of them writes; {}/s", row.cells[3],
                                                       marked(key, "writes"), row.cells[4])});
  return row;
}

Row pattern_row(const Json& pattern) {
  const Json& ratio = pattern.at("hit_ratio");
  return {.cells = {name(pattern.at("pattern")), text(pattern.at("server")), marked(pattern, "rate"),
                    marked(pattern, "bytes", size_text), marked(pattern, "misses"),
                    ratio.is_null() ? "-" : percent_text(ratio)},
          .weights = {0, pattern.at("rate"), pattern.at("bytes"), pattern.at("misses")}};
}

Row client_row(const Json& client) {
  return {.cells = {client_name(client), text(client.at("server")), marked(client, "rate"),
                    marked(client, "bytes", size_text), percent_text(client.at("share"))},
          .weights = {0, client.at("rate"), client.at("bytes")}};
}

Row server_row(const Json& server) {
  const Json& latency = server.at("latency");
  return {.cells = {server_name(server), marked(server, "now"), marked(server, "rate"),
                    latency.is_null() ? "-" : fmt::format("{:.2f} ms", number(latency) * 1000),
                    marked(server, "errors"), ""},
          .weights = {number(server.at("now")), server.at("rate")},
          .trend = server.at("history").get<std::vector<double>>()};
}

Row health_row(const Json& pair) { return {.cells = {text(pair.at(0)), text(pair.at(1))}}; }

// A row with no detail of its own tells its cells in full.
void complete(Row& row, const std::vector<Column>& columns) {
  const bool is_plain = row.detail.title.empty();
  if (is_plain) row.detail.title = row.cells[0];
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].kind == Column::kNumber || columns[index].kind == Column::kTrend) continue;
    row.words += "\n" + row.cells[index];
    if (is_plain) row.id += row.cells[index] + "\n";
    if (is_plain && index > 0) row.detail.paragraphs.push_back({"", row.cells[index]});
  }
  absl::AsciiStrToLower(&row.words);
}

template <typename MakeRow>
Sheet sheet(std::string title, std::vector<Column> columns, const Json& why_empty, const Json& entries,
            MakeRow make_row) {
  Sheet made{std::move(title), std::move(columns), text(why_empty)};
  for (const Json& entry : entries) complete(made.rows.emplace_back(make_row(entry)), made.columns);
  return made;
}

Sheets read(const Json& board) {
  const double to = std::clamp(number(board.at("to")), 0.0, 1e11);
  Sheets sheets{.clock = clock_text(to).substr(0, 8) + "Z",
                .span = fmt::format("{:.0f} s", to - number(board.at("from"))),
                .key_names = text(board.at("key_names")),
                .caveats = fmt::format("{}", fmt::join(texts(board.at("caveats")), "; ")),
                .warnings = texts(board.at("warnings")),
                .findings_omitted = board.at("findings_omitted")};
  const Json& empty = board.at("empty");
  const Column server{"SERVER", Column::kName, board.at("servers").size() > 1 ? 1 : Column::kLuxury};
  const Column now{"NOW/s", Column::kNumber, 0, Order::kNow};
  const Column rate{"AVG/s", Column::kNumber, 0, Order::kRate};
  const Column bytes{"BYTES/s", Column::kNumber, 0, Order::kBytes};
  const Column misses{"MISS/s", Column::kNumber, 2, Order::kMisses};
  const Column trend{"TREND", Column::kTrend, 3};
  const std::vector<Column> of_cards{{"FOUND", Column::kWord},
                                     {"KEY", Column::kName},
                                     {"WHY (PEAK)", Column::kName},
                                     {"WHO", Column::kName},
                                     {"LEVEL", Column::kWord, 2},
                                     server,
                                     {"WHEN", Column::kWord, Column::kLuxury + 1}};
  auto& all = sheets.all;
  all[Sheets::kFindings] = sheet("Findings", of_cards, empty.at("findings"), board.at("findings"), card_row);
  Cards cards;
  for (const Row& row : all[Sheets::kFindings].rows) cards[row.id] = &row;
  all[Sheets::kKeys] =
      sheet("Keys",
            {{"KEY", Column::kName},
             server,
             now,
             rate,
             bytes,
             misses,
             {"SIZE", Column::kNumber, 2, Order::kSize},
             trend},
            empty.at("keys"), board.at("keys"), [&](const Json& key) { return key_row(key, cards); });
  all[Sheets::kPatterns] =
      sheet("Patterns", {{"PATTERN", Column::kName}, server, rate, bytes, misses, {"HITS"}}, empty.at("keys"),
            board.at("patterns"), pattern_row);
  all[Sheets::kClients] = sheet("Clients", {{"CLIENT", Column::kName}, server, rate, bytes, {"SHARE"}},
                                empty.at("traffic"), board.at("clients"), client_row);
  all[Sheets::kServers] = sheet(
      "Servers", {{"SERVER", Column::kName}, now, rate, {"LATENCY"}, {"ERR/s", Column::kNumber, 4}, trend},
      empty.at("traffic"), board.at("servers"), server_row);
  all[Sheets::kEnded] = sheet("Ended", of_cards, empty.at("ended"), board.at("ended"), card_row);
  Json health = Json::array();
  for (const Json& warning : board.at("warnings")) health.push_back(Json::array({"warning", warning}));
  for (const Json& pair : board.at("health")) health.push_back(pair);
  all[Sheets::kCapture] =
      sheet("Capture", {{"CAPTURE", Column::kWord}, {"", Column::kName}}, "", health, health_row);
  return sheets;
}

// Copying JSON recurses, so its depth must be known first.
bool is_shallow(std::string_view json) {
  constexpr int kDeepest = 16;
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size() && depth <= kDeepest; ++at) {
    if (json[at] == '\\')
      ++at;
    else if (json[at] == '"')
      in_string = !in_string;
    else if (!in_string && (json[at] == '[' || json[at] == '{'))
      ++depth;
    else if (!in_string && (json[at] == ']' || json[at] == '}'))
      --depth;
  }
  return depth <= kDeepest;
}

}  // namespace

Sheets sheets_of(const std::string& board) {
  try {
    return read(is_shallow(board) ? Json::parse(board) : Json());
  } catch (const Json::exception&) {
    throw Failure("its answer is not that of a keyheat agent of this version; check --agent");
  }
}

}  // namespace keyheat::ui
