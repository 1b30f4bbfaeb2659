// Reads pcapng. libpcap refuses a file whose interfaces differ in link type or snap length, as mergecap's do.
#pragma once

#include <cstdio>
#include <string_view>
#include <vector>

#include "core/time.h"

namespace keyheat {

struct CapturedPacket {
  std::string_view bytes;  // Valid until the next is read.
  size_t wire_bytes = 0;
  Nanos time = 0;
  int link_type = 0;  // A DLT_ value.
};

class PcapngReader {
 public:
  static constexpr int kFirstByte = 0x0a;

  explicit PcapngReader(FILE* stream) : stream_(stream) {}

  // Returns false at the end, or at damage, which error() then names.
  bool next(CapturedPacket& packet);
  bool has_section() const { return has_section_; }
  std::string_view error() const { return error_; }

 private:
  struct Interface {
    int link_type = 0;
    uint32_t snap_length = 0;
    __uint128_t units_per_second = 1'000'000;
    int64_t offset_seconds = 0;
  };

  bool read_block();
  void add_interface();
  bool read_packet(CapturedPacket& packet);
  bool fail(std::string_view error);
  template <typename T>
  T number_at(size_t offset) const;

  FILE* stream_;
  uint32_t type_ = 0;       // Of the block at hand,
  std::vector<char> body_;  // and all that follows its type and length.
  size_t body_bytes_ = 0;
  bool has_section_ = false;
  bool is_swapped_ = false;
  std::vector<Interface> interfaces_;
  std::string_view error_;
};

}  // namespace keyheat
