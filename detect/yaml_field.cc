// Checked access to yaml-cpp's nodes.
#include "detect/yaml_field.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/key_name.h"

namespace keyheat {

namespace {

// What cannot be seen in an editor is named, since the parser's own words would not lead to it.
std::string_view likely_fix(std::string_view yaml) {
  if (yaml.find('\t') != std::string_view::npos) return "the file has tabs; indent with spaces";
  if (yaml.find("\u00a0") != std::string_view::npos) return "the file has no-break spaces; type plain ones";
  if (yaml.find("```") != std::string_view::npos) return "remove the ``` lines around it";
  return "check the indentation, and quote text that has `:` or `*`";
}

struct Discard final : YAML::EventHandler {
  using Mark = YAML::Mark;
  using Style = YAML::EmitterStyle::value;
  void OnDocumentStart(const Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const Mark&, YAML::anchor_t) override {}
  void OnAlias(const Mark&, YAML::anchor_t) override {}
  void OnScalar(const Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const Mark&, const std::string&, YAML::anchor_t, Style) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const Mark&, const std::string&, YAML::anchor_t, Style) override {}
  void OnMapEnd() override {}
};

// At a comma outside any list, yaml-cpp yields empty documents for ever.
bool has_an_end(const std::string& yaml) {
  constexpr int kMaxDocuments = 64;
  std::istringstream text(yaml);
  YAML::Parser parser(text);
  Discard handler;
  for (int count = 0; count < kMaxDocuments; ++count) {
    if (!parser.HandleNextDocument(handler)) return true;
  }
  return false;
}

}  // namespace

YamlField YamlField::parse(std::string yaml, std::string_view source) {
  // YAML allows a carriage return alone as a line end, but yaml-cpp does not.
  if (yaml.find('\n') == std::string::npos) std::ranges::replace(yaml, '\r', '\n');
  std::vector<YAML::Node> documents;
  try {
    if (!has_an_end(yaml))
      throw Failure("{}: not valid YAML; look for a comma outside any [list] or {{map}}", source);
    documents = YAML::LoadAll(yaml);
  } catch (const YAML::Exception& error) {
    throw Failure("{}, line {}: not valid YAML: {}; {}", source, error.mark.line + 1, escape(error.msg),
                  likely_fix(yaml));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    throw Failure("{}, line {}: a second YAML document; remove the `---` before it", source,
                  documents[1].Mark().line + 1);
  }
  return documents.empty() ? YamlField({}, source, "the file", 1)
                           : YamlField(documents[0], source, "the file", documents[0].Mark().line + 1);
}

void YamlField::expect_fields(const std::vector<std::string_view>& known) const {
  if (node_.IsNull()) return;
  if (!node_.IsMap()) fail(fmt::format("must hold `name: value` fields, from: {}", fmt::join(known, ", ")));
  std::set<std::string> seen;
  for (const auto& pair : node_) {
    const std::string name = pair.first.Scalar();
    const YamlField field(pair.second, source_, fmt::format("`{}`", escape(name)),
                          pair.first.Mark().line + 1);
    if (std::ranges::find(known, name) == known.end()) {
      field.fail(fmt::format("is not a field of {}, which has: {}", name_, fmt::join(known, ", ")));
    }
    if (!seen.insert(name).second) field.fail("is given twice; keep one");
  }
}

std::optional<YamlField> YamlField::find(const std::string& field) const {
  for (const auto& pair : node_) {
    if (pair.first.Scalar() == field)
      return YamlField(pair.second, source_, fmt::format("`{}`", field), pair.first.Mark().line + 1);
  }
  return std::nullopt;
}

YamlField YamlField::need(const std::string& field) const {
  std::optional<YamlField> found = find(field);
  if (!found) fail(fmt::format("needs `{}`", field));
  return *std::move(found);
}

std::vector<YamlField> YamlField::list(const std::string& field) const {
  const std::optional<YamlField> found = find(field);
  if (!found || found->node_.IsNull()) return {};
  if (!found->node_.IsSequence()) found->fail("must be a list; start each entry with `- `");
  std::vector<YamlField> entries;
  for (const YAML::Node& node : found->node_) {
    entries.push_back(
        YamlField(node, source_, fmt::format("this entry of `{}`", field), node.Mark().line + 1));
  }
  return entries;
}

std::string YamlField::text() const {
  if (!node_.IsScalar())
    fail(node_.IsNull() ? "has no value" : "must be one value; quote text that has `:` in it");
  const std::string& text = node_.Scalar();
  const bool is_plain = node_.Tag() == "?";
  if (is_plain && (text.starts_with("“") || text.starts_with("‘")))
    fail("has curly quotes; type straight ones");
  return text;
}

void YamlField::fail(std::string_view complaint) const {
  throw Failure("{}, line {}: {} {}", source_, line_, name_, complaint);
}

}  // namespace keyheat
