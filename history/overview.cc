// Rates are averaged over the minutes that are loaded, and each column has the peak of those in it.
#include "history/overview.h"

#include <cmath>

namespace keyheat {
namespace {

using ui::ViewModel;

constexpr size_t kMaxRows = 200;  // Of each table.

class Overview {
 public:
  Overview(const std::vector<StoredMinute>& minutes, bool is_sampled) : mark_(is_sampled ? "~" : "") {
    model_.from = std::floor(std::ranges::min(minutes, {}, &StoredMinute::since).since);
    model_.to = minutes.back().until;
    const double step = std::max(std::ceil((model_.to - model_.from) / Timeline::kColumns), 1.0);
    model_.timeline = {model_.from, step};
    // A column that no minute covers was not captured.
    model_.timeline.dropped.assign(column_of(model_.to) + 1, 1);
    for (const StoredMinute& minute : minutes) {
      for (size_t column = column_of(minute.since); column <= column_of(minute.until); ++column)
        model_.timeline.dropped[column] = 0;
    }
    if (is_sampled) model_.caveats.emplace_back("~ of the busiest minute in each column; findings are whole");
  }

  void add(const ViewModel& minute) {
    // Minutes overlap by some seconds, which count once.
    const double seconds = std::max(minute.to - minute.from, 1.0);
    const double weight = std::clamp(minute.to - latest_, 0.0, seconds);
    latest_ = std::max(latest_, minute.to);
    seconds_ += weight;
    model_.key_names = minute.key_names;
    model_.health = minute.health;
    const auto add_rates = [&](auto& to, const auto& from, auto... rates) {
      ((to.*rates += from.*rates * weight), ...);
      if (to.mark.empty()) to.mark = from.mark.empty() ? mark_ : from.mark;
    };
    for (const ViewModel::Server& server : minute.servers) {
      ViewModel::Server& sum =
          servers_.try_emplace(server.server, ViewModel::Server{server.server, server.place}).first->second;
      add_rates(sum, server, &ViewModel::Server::rate, &ViewModel::Server::errors);
      sum.latency = std::max(sum.latency, server.latency);
      sum.now = std::max(sum.now, server.now);
      add_history(sum.history, server.history, minute.timeline);
    }
    for (const ViewModel::Key& key : minute.keys) {
      ViewModel::Key& sum = keys_
                                .try_emplace({key.server, key.key},
                                             ViewModel::Key{key.server, key.key, mark_.empty() ? "≥" : ""})
                                .first->second;
      add_rates(sum, key, &ViewModel::Key::rate, &ViewModel::Key::writes, &ViewModel::Key::bytes,
                &ViewModel::Key::misses);
      sum.now = std::max(sum.now, key.now);
      sum.size = std::max(sum.size, key.size);
      sum.elements = std::max(sum.elements, key.elements);
      for (const auto& [measure, rates] : key.history)
        add_history(sum.history[measure], rates, minute.timeline);
    }
    for (const ViewModel::Pattern& pattern : minute.patterns) {
      add_rates(patterns_
                    .try_emplace({pattern.server, pattern.pattern},
                                 ViewModel::Pattern{pattern.server, pattern.pattern})
                    .first->second,
                pattern, &ViewModel::Pattern::rate, &ViewModel::Pattern::bytes, &ViewModel::Pattern::misses);
    }
    for (const ViewModel::Client& client : minute.clients) {
      add_rates(clients_
                    .try_emplace({client.server, client.name + client.about},
                                 ViewModel::Client{client.name, client.about, 0, client.server})
                    .first->second,
                client, &ViewModel::Client::rate, &ViewModel::Client::bytes);
    }
    for (const ViewModel::Time& time : minute.time)
      times_
          .try_emplace({time.server, time.kind + time.name},
                       ViewModel::Time{time.server, time.kind, time.name})
          .first->second.seconds += time.share * weight;
  }

  ViewModel finish() && {
    const auto leaders = [&](auto& sums, auto& rows, auto... rates) {
      for (auto& [id, row] : sums) {
        ((row.*rates /= std::max(seconds_, 1.0)), ...);
        rows.push_back(std::move(row));
      }
    };
    leaders(servers_, model_.servers, &ViewModel::Server::rate, &ViewModel::Server::errors);
    leaders(keys_, model_.keys, &ViewModel::Key::rate, &ViewModel::Key::writes, &ViewModel::Key::bytes,
            &ViewModel::Key::misses);
    leaders(patterns_, model_.patterns, &ViewModel::Pattern::rate, &ViewModel::Pattern::bytes,
            &ViewModel::Pattern::misses);
    leaders(clients_, model_.clients, &ViewModel::Client::rate, &ViewModel::Client::bytes);
    for (auto& [id, time] : times_)
      model_.time.emplace_back(time).share = time.seconds / std::max(seconds_, 1.0);
    const auto keep_largest = [](auto& rows, auto weight) {
      std::ranges::stable_sort(rows, std::greater(), weight);
      rows.resize(std::min(rows.size(), kMaxRows));
    };
    keep_largest(model_.keys, [](const ViewModel::Key& key) { return key.now.value_or(key.rate); });
    keep_largest(model_.patterns, &ViewModel::Pattern::rate);
    keep_largest(model_.clients, &ViewModel::Client::rate);
    keep_largest(model_.time, &ViewModel::Time::seconds);
    if (mark_.empty()) model_.caveats.emplace_back("≥ a key counts only in the minutes in which it led");
    model_.empty = {"No finding was recorded.", "No key was recorded.", "No command was recorded.",
                    "Those that ended are among the findings.", "No slow call was recorded."};
    return std::move(model_);
  }

 private:
  using Id = std::pair<std::string, std::string>;

  size_t column_of(double time) const {
    return static_cast<size_t>((std::clamp(time, model_.from, model_.to) - model_.from) /
                               model_.timeline.step);
  }

  void add_history(ViewModel::Rates& peaks, const ViewModel::Rates& rates,
                   const ViewModel::Timeline& timeline) const {
    peaks.resize(model_.timeline.dropped.size(), Timeline::kUnknown);
    for (double time = timeline.from; const double rate : rates) {
      double& peak = peaks[column_of(std::exchange(time, time + timeline.step))];
      peak = std::max(peak, rate);
    }
  }

  std::string mark_;
  ViewModel model_{.is_history = true, .source = "history"};
  double latest_ = 0;
  double seconds_ = 0;
  std::map<std::string, ViewModel::Server> servers_;
  std::map<Id, ViewModel::Key> keys_;
  std::map<Id, ViewModel::Pattern> patterns_;
  std::map<Id, ViewModel::Client> clients_;
  std::map<Id, ViewModel::Time> times_;
};

}  // namespace

ViewModel overview_of(const std::vector<StoredMinute>& minutes,
                      const std::function<ViewModel(int64_t row)>& load) {
  const bool is_sampled = minutes.size() > Timeline::kColumns;
  const double span = minutes.back().until - minutes.front().until + 1;
  std::map<size_t, const StoredMinute*> chosen;
  for (size_t index = 0; index < minutes.size(); ++index) {
    const StoredMinute& minute = minutes[index];
    const auto column =
        static_cast<size_t>((minute.until - minutes.front().until) / span * Timeline::kColumns);
    const StoredMinute*& best = chosen[is_sampled ? column : index];
    if (best == nullptr || minute.rank > best->rank) best = &minute;
  }
  Overview overview(minutes, is_sampled);
  for (const auto& [column, minute] : chosen) overview.add(load(minute->row));
  return std::move(overview).finish();
}

}  // namespace keyheat
