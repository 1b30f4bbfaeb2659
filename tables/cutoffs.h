// Chooses which keys a full table keeps: the leaders by accesses and by bytes, with a quota for each server.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace keyheat {

// Ranks by one measure, in two passes and without sorting: show it every key, settle it, then ask it of each.
class Cutoffs {
 public:
  void count(uint16_t server, uint64_t value) {
    if (server >= servers_.size()) servers_.resize(server + 1);
    ++servers_[server].by_class[class_of(value)];
    ++servers_[server].keys;
  }

  // Servers share `room` equally; what a small one does not need goes to the others.
  void settle(size_t room);

  // Of the class that does not fit whole, it takes those that ask first.
  bool takes(uint16_t server, uint64_t value) {
    Server& entry = servers_[server];
    const size_t rank = class_of(value);
    if (rank + 1 != entry.least_class || entry.spare == 0) return rank >= entry.least_class;
    --entry.spare;
    return true;
  }

 private:
  static constexpr size_t kClasses = 496;

  // Exact up to 15, then eight classes to each doubling.
  static size_t class_of(uint64_t value) {
    const auto shift = static_cast<size_t>(std::bit_width(value | 8)) - 4;
    return shift * 8 + (value >> shift);
  }

  struct Server {
    std::array<uint32_t, kClasses> by_class{};
    size_t keys = 0;
    size_t least_class = 0;
    size_t spare = 0;
  };
  std::vector<Server> servers_;
};

}  // namespace keyheat
