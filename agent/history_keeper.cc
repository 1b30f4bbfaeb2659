// What cannot be written is held, within bounds, and tried again.
#include "agent/history_keeper.h"

#include "core/key_name.h"
#include "core/log.h"
#include "history/reader.h"

namespace keyheat {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeriod = 1500ms;
constexpr auto kPatience = 3s;
constexpr Nanos kSlowDisk = 5 * kSecond;
constexpr Nanos kIdlePeriod = 15 * kSecond;

}  // namespace

HistoryKeeper::HistoryKeeper(HistoryOptions options, Hub& hub, Snapshots& snapshots, const View& view)
    : options_(std::move(options)), hub_(hub), snapshots_(snapshots), view_(view) {}

void HistoryKeeper::start() {
  if (options_.max_bytes > 0) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

bool HistoryKeeper::stop() {
  if (!thread_.joinable()) return true;
  thread_.request_stop();
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, kPatience, [&] { return has_ended_; });
}

void HistoryKeeper::on_event(Finding finding, std::string json) {
  if (options_.max_bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  const size_t room = HistoryUpdate::kMaxEpisodes / (finding.is_big() ? 2 : 1);
  events_.size() < room ? void(events_.emplace_back(std::move(finding), std::move(json))) : void(++lost_);
}

void HistoryKeeper::annotate(Report& report) {
  if (options_.max_bytes == 0) return;
  const Nanos since = writing_since_;
  const bool is_slow = since != 0 && monotonic_now() - since > kSlowDisk;
  const std::scoped_lock lock(mutex_);
  const std::string cause = is_slow ? "the disk does not answer" : failure_;
  if (!cause.empty()) {
    report.warnings.push_back(
        {fmt::format("history is not being kept in {}: {}", escape(options_.folder.string()), cause),
         "mend that, or give another --state-dir"});
  }
  if (!damage_.empty()) report.warnings.push_back({damage_});
  report.metrics.push_back({"history_ok", "0 while history cannot be written.", cause.empty() ? 1.0 : 0.0});
  report.metrics.push_back({"history_episodes_lost_total", "Findings that history had no room to hold.",
                            static_cast<double>(lost_)});
}

void HistoryKeeper::run(const std::stop_token& stop) {
  for (bool is_last = false; !is_last;) {
    const auto next = std::chrono::steady_clock::now() + kPeriod;
    is_last = stop.stop_requested();
    collect(is_last);
    write();
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, next, [] { return false; });
  }
  writer_.reset();
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  changed_.notify_all();
}

void HistoryKeeper::collect(bool is_last) {
  std::unique_lock lock(mutex_);
  auto events = std::exchange(events_, {});
  lock.unlock();
  for (auto& [finding, json] : events) lost_ += update_.add(finding, view_, std::move(json)) ? 0 : 1;

  std::vector<PatternPeriod> periods;
  const uint64_t packets = hub_.call([&](Analysis& analysis) {
    if (std::optional<PatternPeriod> ended = analysis.take_pattern_period())
      periods.push_back(*std::move(ended));
    if (is_last) periods.push_back(analysis.open_pattern_period());
    return analysis.aggregates().health()[Stat::kPackets];
  });
  for (PatternPeriod& period : periods) update_.add(std::move(period), view_);

  const bool has_news = std::exchange(packets_, packets) != packets || !events.empty();
  if (hub_.evaluated_until() == 0 || (!has_news && monotonic_now() - reported_at_ < kIdlePeriod)) return;
  const Nanos before = std::exchange(reported_at_, monotonic_now());
  const std::shared_ptr<const Report> report = snapshots_.get(Report::Request::for_history());
  update_.add(*report, view_);
  update_.big_incidents = 0;  // The worst few are always in the views.
  for (const Finding& finding : report->findings.current) {
    if (finding.last_seen >= before - 2 * kSecond) update_.add(finding, view_);
  }
}

void HistoryKeeper::write() {
  std::string failure;
  std::string damage;
  writing_since_ = monotonic_now();
  try {
    if (!writer_) run_ = writer_.emplace(options_, view_.names.mode_name(), run_).run();
    writer_->write(update_, to_seconds(unix_now()));
    update_ = {};
  } catch (const Damaged& damaged) {
    writer_.reset();
    run_ = 0;
    const std::string path = history_file(options_.folder);
    std::error_code error;
    std::filesystem::rename(path, path + ".damaged", error);
    if (error) failure = damaged.what();
    for (const char* suffix : {"-wal", "-shm"}) std::filesystem::remove(path + suffix, error);
    if (failure.empty())
      damage = fmt::format("history was damaged ({}), and has started again; the old file is {}.damaged",
                           damaged.what(), escape(path));
  } catch (const Failure& error) {
    writer_.reset();
    failure = error.what();
  }
  writing_since_ = 0;
  if (!damage.empty()) log("{}", damage);
  const std::scoped_lock lock(mutex_);
  if (!damage.empty()) damage_ = damage;
  if (std::exchange(failure_, failure).empty() && !failure.empty())
    log("cannot keep history in {}: {}; capture goes on, and it is tried again",
        escape(options_.folder.string()), failure);
}

// One at a time, so that a slow disk holds up few HTTP threads.
std::unique_lock<std::timed_mutex> HistoryKeeper::turn_to_read() {
  std::unique_lock lock(reading_mutex_, std::chrono::system_clock::now() + kPatience);
  if (!lock) throw Failure("history is busy; try again");
  return lock;
}

ui::ViewModel HistoryKeeper::view_at(double time) {
  if (options_.max_bytes == 0) throw Failure("this agent keeps no history");
  const auto turn = turn_to_read();
  return HistoryReader(options_.folder, options_.scope).view_at(time);
}

Json HistoryKeeper::patterns() {
  HistoryUpdate parts;
  parts.add(hub_.call(std::mem_fn(&Analysis::open_pattern_period)), view_);
  std::unique_lock lock(mutex_);
  const bool has_history = options_.max_bytes > 0 && failure_.empty();
  lock.unlock();
  if (has_history) {
    const auto turn = turn_to_read();
    parts.patterns.push_back(HistoryReader(options_.folder, options_.scope).patterns());
  }
  HistoryUpdate::Patterns all{parts.patterns.front().since, 0, true};
  std::map<std::pair<std::string, std::string>, KeyCounts> sums;
  for (const HistoryUpdate::Patterns& part : parts.patterns) {
    if (part.seconds > 0) all.since = std::min(all.since, part.since);
    all.seconds += part.seconds;
    all.is_complete = all.is_complete && part.is_complete;
    for (const auto& [server, summary] : part.rows) sums[{server, summary.pattern}] += summary.counts;
  }
  Json rows = Json::array();
  for (const auto& [id, counts] : sums) {
    const auto whole = [&of = counts](uint64_t count) { return std::llround(of.estimate(count)); };
    rows.push_back({{"server", id.first},
                    {"pattern", id.second},
                    {"reads", whole(counts.reads())},
                    {"writes", whole(counts.writes)},
                    {"hits", whole(counts.hits)},
                    {"misses", whole(counts.misses)}});
  }
  return {{"since", time_text(all.since)},
          {"until", time_text(to_seconds(unix_now()))},
          {"seconds", all.seconds},
          {"complete", all.is_complete},
          {"patterns", rows}};
}

}  // namespace keyheat
