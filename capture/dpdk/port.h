// Starts DPDK with the one device that the user named, and sets it up to receive everything.
#pragma once

#include <cstdint>

#include "capture/dpdk/source.h"
#include "core/handle.h"

namespace keyheat {

class DpdkPort {
 public:
  // Packets that can wait between workers, for each of them.
  static constexpr unsigned kHandOverSlots = 1024;
  static constexpr const char* kPoolName = "keyheat";

  DpdkPort(const DpdkOptions& options, size_t workers);
  DpdkPort(const DpdkPort&) = delete;
  DpdkPort& operator=(const DpdkPort&) = delete;
  ~DpdkPort();

  uint16_t id() const { return id_; }
  // One for each worker if the device spreads connections evenly and both ways alike; or else one.
  uint16_t queues() const { return queues_; }
  // What the device has had no room for, or found broken, since it started.
  uint64_t dropped() const;

 private:
  void configure(size_t workers);
  int make_promiscuous();
  void check(int result, std::string_view step) const;

  std::string name_;
  Descriptor membership_;
  uint16_t id_ = 0;
  uint16_t queues_ = 1;
};

}  // namespace keyheat
