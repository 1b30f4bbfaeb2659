// Lays names out as nested rectangles, by their prefixes, with areas in proportion to their weights.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace keyheat {

struct Rectangle {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct WeightedName {
  std::string_view name;
  double weight = 0;
};

struct Tile {
  Rectangle place;
  std::string label;  // A name, or a prefix that several share.
  double weight = 0;
  std::optional<size_t> index;  // Of the name. A prefix has none, and its names lie on top of it.
  bool has_heading = false;     // A prefix that has room above its names.
};

inline constexpr double kTileHeadingHeight = 18;

// A prefix comes before the tiles inside it. Names with no weight get none.
std::vector<Tile> treemap(std::span<const WeightedName> names, Rectangle space);

}  // namespace keyheat
