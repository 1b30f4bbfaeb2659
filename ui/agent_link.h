// Gets boards from a running agent.
#pragma once

#include <optional>
#include <stop_token>

#include "core/failure.h"
#include "core/name_policy.h"

namespace keyheat::ui {

// Nothing listens at the address.
class NoAgent : public Failure {
 public:
  using Failure::Failure;
};

class AgentLink {
 public:
  // Throws a UsageError if it is no HTTP address. With a `secret`, it asks for real
  // names.
  AgentLink(const std::string& address, std::optional<NamePolicy> secret);

  // Without any password that the address holds.
  const std::string& name() const { return name_; }
  std::string board(const std::stop_token& stop) const;

 private:
  std::string get(const char* path, const std::string& proof, const std::stop_token& stop) const;

  std::string url_;
  std::string name_;
  std::optional<NamePolicy> secret_;
};

}  // namespace keyheat::ui
