// Columns of text for a terminal. The last is a name, so it is not padded and may be of any length.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "core/key_name.h"

namespace keyheat {

class TextTable {
 public:
  explicit TextTable(std::vector<std::string> heading) : rows_{std::move(heading)} {}
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }

  // Empty if there is only the heading.
  std::string text() const {
    if (rows_.size() == 1) return {};
    std::vector<size_t> widths(rows_.front().size() - 1);
    for (const auto& row : rows_) {
      for (size_t column = 0; column < widths.size(); ++column)
        widths[column] = std::max(widths[column], display_width(row[column]));
    }
    std::string text = "\n";
    for (const auto& row : rows_) {
      for (size_t column = 0; column < widths.size(); ++column) {
        text.append(2 + widths[column] - display_width(row[column]), ' ').append(row[column]);
      }
      text += fmt::format("  {}\n", row.back());
    }
    return text;
  }

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace keyheat
