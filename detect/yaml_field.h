// A YAML node that knows its name and line, so that every complaint about it can give them.
#pragma once

#include <yaml-cpp/yaml.h>

#include <optional>
#include <string>
#include <vector>

#include "core/failure.h"

namespace keyheat {

// `source` outlives every field. Each method throws a Failure where the node is not of the kind asked for.
class YamlField {
 public:
  static YamlField parse(std::string yaml, std::string_view source);

  // Refuses unknown and repeated fields. An empty node is an empty map.
  void expect_fields(const std::vector<std::string_view>& known) const;
  std::optional<YamlField> find(const std::string& field) const;
  YamlField need(const std::string& field) const;
  // Empty if the field is absent.
  std::vector<YamlField> list(const std::string& field) const;
  std::string text() const;

  int line() const { return line_; }
  [[noreturn]] void fail(std::string_view complaint) const;

 private:
  YamlField(const YAML::Node& node, std::string_view source, std::string name, int line)
      : node_(node), source_(source), name_(std::move(name)), line_(line) {}

  YAML::Node node_;
  std::string_view source_;
  std::string name_;
  int line_;
};

}  // namespace keyheat
