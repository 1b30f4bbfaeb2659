// The squarified layout of Bruls, Huizing and van Wijk: a row grows while that makes its tiles squarer.
#include "scan/treemap.h"

#include <algorithm>
#include <map>

#include "tables/key_shape.h"

namespace keyheat {
namespace {

constexpr double kPadding = 2;

// Names that start with the same `prefix_bytes`.
struct Group {
  std::vector<size_t> members;
  size_t prefix_bytes = 0;
  double weight = 0;
  Rectangle place;
};

// By their next field, heaviest first. A name that has no more is a group of its own.
std::vector<Group> split(const Group& group, std::span<const WeightedName> names) {
  std::map<std::pair<std::string_view, size_t>, Group> by_field;
  for (const size_t index : group.members) {
    const std::string_view rest = names[index].name.substr(group.prefix_bytes);
    const std::string_view field = rest.substr(0, field_length(rest) + 1);
    Group& part = by_field[{field, field.empty() ? index : 0}];
    part.members.push_back(index);
    part.prefix_bytes = group.prefix_bytes + field.size();
    part.weight += names[index].weight;
  }
  std::vector<Group> parts;
  for (auto& [field, part] : by_field) parts.push_back(std::move(part));
  std::ranges::stable_sort(parts, std::greater(), &Group::weight);
  return parts;
}

void squarify(std::span<Group> parts, double weight, Rectangle space) {
  const double scale = space.width * space.height / weight;
  while (!parts.empty()) {
    const bool is_column = space.width >= space.height;
    const double side = std::max(is_column ? space.height : space.width, 1e-9);
    const auto worst_aspect = [&](size_t count, double sum) {
      const double depth = sum * scale / side;
      return std::max(parts[0].weight * scale / (depth * depth),
                      depth * depth / (parts[count - 1].weight * scale));
    };
    size_t count = 1;
    double sum = parts[0].weight;
    while (count < parts.size() &&
           worst_aspect(count + 1, sum + parts[count].weight) <= worst_aspect(count, sum))
      sum += parts[count++].weight;
    const double depth = sum * scale / side;
    double offset = 0;
    for (Group& part : parts.first(count)) {
      const double length = side * part.weight / sum;
      part.place = is_column ? Rectangle{space.x, space.y + offset, depth, length}
                             : Rectangle{space.x + offset, space.y, length, depth};
      offset += length;
    }
    (is_column ? space.x : space.y) += depth;
    (is_column ? space.width : space.height) -= depth;
    parts = parts.subspan(count);
  }
}

}  // namespace

std::vector<Tile> treemap(std::span<const WeightedName> names, Rectangle space) {
  Group all{.place = space};
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index].weight > 0) all.members.push_back(index);
    all.weight += names[index].weight;
  }
  std::vector<Tile> tiles;
  for (std::vector<Group> waiting{all}; !all.members.empty() && !waiting.empty();) {
    Group group = std::move(waiting.back());
    waiting.pop_back();
    const std::string_view name = names[group.members.front()].name;
    if (group.members.size() == 1) {
      tiles.push_back({group.place, std::string(name), group.weight, group.members.front()});
      continue;
    }
    std::vector<Group> parts = split(group, names);
    Rectangle inner = group.place;
    if (parts.size() > 1 && group.prefix_bytes > 0) {
      const bool has_heading = inner.width > 3 * kTileHeadingHeight && inner.height > 3 * kTileHeadingHeight;
      tiles.push_back(
          {inner, std::string(name.substr(0, group.prefix_bytes)), group.weight, {}, has_heading});
      if (has_heading) {
        inner = {inner.x + kPadding, inner.y + kTileHeadingHeight, inner.width - 2 * kPadding,
                 inner.height - kTileHeadingHeight - kPadding};
      }
    }
    squarify(parts, group.weight, inner);
    waiting.insert(waiting.end(), parts.rbegin(), parts.rend());
  }
  return tiles;
}

}  // namespace keyheat
