// Feeds made-up accesses through a worker's table to the analysis, with time under the test's control.
#pragma once

#include "detect/analysis.h"
#include "parser/commands.h"
#include "tables/recorder.h"
#include "tests/support/wire.h"

namespace keyheat::test {

class Traffic {
 public:
  explicit Traffic(const std::string& rules = "", Analysis::Options options = {.is_live = true})
      : analysis(options, parse_rules(rules, "rules")),
        recorder_(
            [this](std::unique_ptr<Batch> batch) {
              analysis.merge(*batch);
              return batch;
            },
            1 / options.sample) {
    use(0, 0);
    recorder_.start_tick(now, health);
  }

  void use(uint16_t server, uint32_t client, const std::string& name = "") {
    peer_ = {.info = std::make_unique<ClientInfo>(ClientInfo{name}),
             .server = {{Address::v4("\x0a\0\0\5"), static_cast<uint16_t>(6379 + server)}},
             .client = Address::v4(&client)};
  }

  // One command, at the present time unless the access has its own.
  void add(Access access) {
    if (access.time == 0) access.time = now;
    send(access.command, access.bytes_in);
    recorder_.on_access(peer_, access);
    recorder_.on_answer(peer_, {.time = now, .latency = latency, .command = access.command});
  }
  // One that is answered now. An empty key is none.
  void call(const Command& command, std::string_view key, Nanos sent_at) {
    send(command.id, 20);
    if (!key.empty())
      recorder_.on_access(peer_, {.key = key, .time = now, .command = command.id, .op = Op::kRead});
    recorder_.on_answer(peer_, {.time = now, .latency = now - sent_at, .command = command.id});
    recorder_.on_call(
        peer_, {sent_at, now, command.max_cost(40), command.id, false, true, {&key, key.empty() ? 0U : 1U}});
  }
  void get(std::string_view key, uint32_t bytes = 10, bool miss = false) {
    add({.key = key,
         .bytes_out = bytes,
         .command = get_,
         .op = Op::kRead,
         .outcome = miss ? Outcome::kMiss : Outcome::kHit});
  }
  void observe(std::string_view key, const SizeObservation& observation, Database database = 0,
               Nanos time = 0) {
    add({.key = key,
         .time = time,
         .bytes_in = 10,
         .observation = observation,
         .command = get_,
         .database = database,
         .op = Op::kWrite});
  }
  void flush(Database database) {
    recorder_.on_answer(peer_, {.time = now, .database = database, .flush = Answer::Flush::kDatabase});
  }

  void wait(Nanos duration) {
    for (Nanos tick = tick_end(now); tick <= now + duration; tick += kTick) {
      recorder_.start_tick(tick, health);
      analysis.on_tick({tick - kTick, tick});
    }
    now += duration;
  }

  // As after a pause of the agent, or a silence in a file.
  void jump(Nanos duration) {
    run_ticks(now / kTick * kTick, now + duration, [&](const Tick& tick) {
      recorder_.start_tick(tick.now, health);
      analysis.on_tick(tick);
    });
    now += duration;
  }

  // Calls `step` with its number, evenly over `duration`.
  template <typename Step>
  void spread(size_t steps, Nanos duration, Step step) {
    const Nanos start = now;
    for (size_t number = 0; number < steps; ++number) {
      step(number);
      wait(start + duration * static_cast<Nanos>(number + 1) / static_cast<Nanos>(steps) - now);
    }
  }

  Report report(size_t top = 20) {
    wait(kTick);
    return analysis.report({top});
  }

  // Such as "a:qps b:elements", in order of name.
  std::string findings() {
    std::vector<std::string> all;
    for (const Finding& finding : report().findings.current)
      all.push_back(fmt::format("{}:{}", finding.name, finding.info().name));
    std::ranges::sort(all);
    return fmt::format("{}", fmt::join(all, " "));
  }
  Finding worst() { return report().findings.current.at(0); }

  Analysis analysis;
  Health health;
  Nanos now = kStart;
  Nanos latency = 100 * kMicrosecond;

 private:
  void send(CommandId command, uint64_t bytes) {
    const SentCommand sent{bytes, command};
    recorder_.on_commands(peer_, {&sent, 1});
  }

  CommandId get_ = find_command("get").id;
  Peer peer_;
  Recorder recorder_;
};

}  // namespace keyheat::test
