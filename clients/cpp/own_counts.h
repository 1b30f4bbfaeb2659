// Counts the application's own reads of the servers while no agent does. It is thread safe.
#pragma once

#include <nlohmann/json.hpp>
#include <random>

#include "fleet/store/report_buffer.h"

namespace keyheat {

class OwnCounts {
 public:
  OwnCounts();

  void count_access(std::string_view key, Nanos now);
  void count_reply(std::string_view key, const std::optional<std::string>& value, Nanos now);
  // Whether this thread's last count_access() was for `key`. It says so once, so that a program that also
  // calls FleetClient::count() for each miss is not counted twice.
  bool claim_last_access(std::string_view key) const;
  uint64_t dropped() const { return seen_.dropped + selected_.dropped; }

  // These are for the reporter's thread.
  void set_limits(const std::string& limits) { limits_ = StoreJson::parse(limits); }
  // The counts since the last call that the fleet should hear of: those of the keys under a rule, and of
  // other keys that are busy and whose names are not sensitive.
  ReportBuffer::Counts take(const ReportBuffer::Quota& quota);

 private:
  bool matches(const char* section, const std::string& escaped_key) const;

  const uint64_t seed_ = std::random_device()();  // Tells this client's accesses from another's.
  ReportBuffer seen_;
  ReportBuffer selected_;
  StoreJson limits_;
};

}  // namespace keyheat
