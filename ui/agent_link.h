// Gets view models from a running agent.
#pragma once

#include <optional>
#include <stop_token>

#include "core/failure.h"
#include "ui/view_model.h"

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
  ViewModel view_model(const std::stop_token& stop) const;
  std::string get(const char* path, const std::string& proof, const std::stop_token& stop) const;

 private:
  std::string view_model_text(const std::stop_token& stop) const;

  std::string url_;
  std::string name_;
  std::optional<NamePolicy> secret_;
};

}  // namespace keyheat::ui
