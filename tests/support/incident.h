// Named clients that talk to one server, through the whole pipeline, with time under the test's control.
#pragma once

#include "agent/worker.h"
#include "exporter/json.h"
#include "tests/support/wire.h"

namespace keyheat::test {

using Words = std::vector<std::string>;

class Incident {
 public:
  explicit Incident(const std::string& rules = "", const NamePolicy& secret = {})
      : hub({.analysis = {.is_live = true, .keeps_timeline = true},
             .rules = parse_rules(rules, "rules", secret)}),
        worker_(hub, 0, ports_, hints_) {}

  // A client connects, and gives its name, when it first calls.
  void call(const std::string& client, const Words& words, std::string_view reply, Nanos latency = 0) {
    auto wire = wires_.find(client);
    if (wire == wires_.end()) {
      wire = wires_.emplace(client, Wire(6379, next_port_++)).first;
      deliver(wire->second.open().exchange({"CLIENT", "SETNAME", client}, "+OK\r\n"));
    }
    deliver(wire->second.request(array(words)));
    deliver(wire->second.reply(reply), std::max(latency, 100 * kMicrosecond));
  }
  void push(const std::string& client, std::string_view bytes) { deliver(wires_.at(client).reply(bytes)); }
  void disconnect(const std::string& client) {
    deliver(wires_.at(client).add(0, Segment::kReset, ""));
    wires_.erase(client);
  }

  // Calls `step` with its number, `rate` times a second.
  template <typename Step>
  void run(size_t rate, int seconds, Step step) {
    const Nanos start = now_;
    for (size_t number = 0; number < rate * static_cast<size_t>(seconds); ++number) {
      step(number);
      now_ = start + kSecond * static_cast<Nanos>(number + 1) / static_cast<Nanos>(rate);
    }
  }

  void end_tick() { worker_.catch_up(now_ += kTick); }
  Json report(size_t top = 20) {
    end_tick();
    return hub.call([&](const Analysis& analysis) { return report_json(analysis.report({top}), {}); });
  }
  std::vector<Json> findings(std::string_view reason) {
    std::vector<Json> found = report()["findings"];
    std::erase_if(found, [&](const Json& finding) { return finding["reason"] != reason; });
    return found;
  }
  Json only(std::string_view reason) {
    const std::vector<Json> found = findings(reason);
    if (found.size() != 1) throw std::runtime_error(fmt::format("no one {} in: {}", reason, summary()));
    return found.front();
  }
  // Such as "key:qps:cart slot:share:", in order.
  std::string summary() {
    std::vector<std::string> all;
    for (const Json& finding : Json(report()["findings"]))
      all.push_back(fmt::format("{}:{}:{}", finding.value("subject", ""), finding.value("reason", ""),
                                finding.value("key", "")));
    std::ranges::sort(all);
    return fmt::format("{}", fmt::join(all, " "));
  }

  Hub hub;

 private:
  void deliver(Wire& wire, Nanos delay = 0) {
    for (Packet& packet : std::exchange(wire.packets, {})) {
      packet.segment.time = now_ + delay;
      packet.deliver_to(worker_);
    }
  }

  PortFilter ports_;
  SourceHints hints_;
  Worker worker_;
  std::map<std::string, Wire> wires_;
  uint16_t next_port_ = 20'000;
  Nanos now_ = kStart;
};

}  // namespace keyheat::test
