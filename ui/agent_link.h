// Gets view models from a running agent.
#pragma once

#include <optional>
#include <stop_token>

#include "core/failure.h"
#include "exporter/json.h"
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
  // Runs `use`, and says in any Failure what could not be done with which agent.
  template <typename Use>
  auto trying_to(std::string_view verb, Use use) const {
    try {
      return use();
    } catch (const NoAgent& failure) {
      throw NoAgent("cannot {} the agent at {}: {}", verb, name_, failure.what());
    } catch (const Failure& failure) {
      throw Failure("cannot {} the agent at {}: {}", verb, name_, failure.what());
    }
  }
  ViewModel view_model(const std::stop_token& stop) const;
  // From its history. `time` is in Unix seconds.
  ViewModel view_model_at(double time) const;
  // The question and its answer are both sealed. It needs the secret.
  Json ask(const Json& question, const std::stop_token& stop = {}) const;
  std::string get(const std::string& path, std::vector<std::string> headers = {},
                  const std::stop_token& stop = {}) const;

 private:
  std::string view_model_text(const std::stop_token& stop) const;
  // Empty if what answers is no agent.
  std::string challenge(const std::stop_token& stop) const;

  std::string url_;
  std::string name_;
  std::optional<NamePolicy> secret_;
};

}  // namespace keyheat::ui
