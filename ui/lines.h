// Styled text at known columns, and the tables and paragraphs that are made of it.
#pragma once

#include <span>

#include "ui/tables.h"

namespace keyheat::ui {

struct Line {
  struct Piece {
    size_t column;
    std::string text;
    Tone tone;
  };

  // Puts it after what is there.
  Line& add(std::string text, Tone tone = Tone::kPlain);
  Line& add_at(size_t column, std::string text, Tone tone = Tone::kPlain);

  std::vector<Piece> pieces;
  size_t end = 0;
  Tone bar = Tone::kPlain;  // Any other tone is that of the whole row.
};

using Lines = std::vector<Line>;

// The columns of a table that fit a width, and how wide each is.
class TableLayout {
 public:
  TableLayout(const Table& table, Order order, size_t width);

  Line heading() const;
  Line row(const Row& row) const;

 private:
  void drop_what_does_not_fit(size_t width, int least_spare);
  size_t used() const;
  template <typename TextOf>
  Line line(TextOf text_of, Tone tone) const;

  const Table& table_;
  Order order_;
  std::vector<size_t> widths_;  // 0 for a column that is left out.
};

Lines paragraph_lines(std::string_view label, std::string_view text, size_t width, Tone tone = Tone::kPlain);

}  // namespace keyheat::ui
