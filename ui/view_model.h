// The view model: a report worked into the rows and sentences that the page and `top` both show. Every name
// in it has passed the view's policy. Rates are per second, and times are Unix seconds.
// ui/page/view_model.d.ts gives its JSON form.
#pragma once

#include "exporter/view.h"

namespace keyheat::ui {

struct ViewModel {
  using Rates = std::vector<double>;  // One for each column of the timeline, or none if all are 0. See
                                      // Timeline::Series.

  struct Client {
    std::string name;   // The most telling one that it has.
    std::string about;  // All else that is known.
    double share = 0;
    std::string server;  // This and the rest only in the list of clients.
    std::string mark;    // Goes before each number of a row: "~" for an estimate, "≥" for a lower bound.
    double rate = 0;
    double bytes = 0;
    std::string filter;  // What picks it in a watch.
  };
  struct Why {
    std::string peak;
    std::string rest;  // The threshold, and what else is known.
  };
  struct Advice {
    std::string lead;
    std::string remedy;
    std::string rest;
  };
  struct Chart {
    std::string measure;
    double threshold = 0;  // 0 if there is none in this unit.
    std::vector<std::pair<double, double>> points;
    double peak = 0;  // The finding's, which no point need have. 0 if it is in another unit.
  };
  // The findings of one key at one time.
  struct Incident {
    std::string server;
    std::string place;  // The server's pod, if it is known.
    std::string key;    // Or what is slow.
    std::string pattern;
    std::optional<int> slot;
    std::string severity;
    std::vector<std::string> kinds;
    std::vector<Why> why;
    std::string when;
    double first_seen = 0;
    double last_seen = 0;
    std::string ended_by;
    std::string masked;  // The key as others see it, where that differs.
    std::vector<Client> clients;
    std::vector<Client> episode_clients;  // Only where they are not the same clients.
    std::string commands;
    std::string waiting;  // Who waits for it, or whom it waits for.
    std::vector<Advice> advice;
    std::vector<Chart> charts;
  };
  struct Key {
    std::string server;
    std::string key;
    std::string mark;
    std::optional<double> now;  // Live, the latest rate; of a file, the highest. None if it has no history.
    double rate = 0;            // Over the whole span, as the next three are.
    double writes = 0;
    double bytes = 0;
    double misses = 0;
    uint64_t size = 0;
    uint64_t elements = 0;
    std::map<std::string, Rates> history;  // By measure.
    std::string masked;
  };
  struct Server {
    std::string server;
    std::string place;
    std::string mark;
    double now = 0;
    double rate = 0;
    double errors = 0;
    std::optional<double> latency;
    Rates history;
  };
  struct Pattern {
    std::string server;
    std::string pattern;
    std::string mark;
    double rate = 0;
    double bytes = 0;
    double misses = 0;
    std::optional<double> hit_ratio;
  };
  // What took some of a server's time.
  struct Time {
    std::string server;
    std::string kind;
    std::string name;
    double seconds = 0;
    double share = 0;  // Of the span.
  };
  struct Timeline {
    double from = 0;
    double step = 0;
    std::vector<double> dropped;  // Packets.
  };
  // What to say in place of a list that is empty.
  struct Empty {
    std::string findings;
    std::string keys;
    std::string traffic;
    std::string ended;
    std::string time;
  };

  bool live = false;
  bool is_history = false;
  double started = 0;  // When a live agent did.
  double from = 0;
  double to = 0;
  std::string source;
  std::string key_names;
  std::vector<std::string> caveats;  // What the marks mean.
  std::vector<std::string> warnings;
  Empty empty;
  std::vector<std::pair<std::string, std::string>> health;
  Timeline timeline;
  std::vector<Incident> findings;
  size_t findings_omitted = 0;
  std::vector<Incident> ended;
  std::vector<Server> servers;
  std::vector<Key> keys;
  std::vector<Pattern> patterns;
  std::vector<Client> clients;
  std::vector<Time> time;
  std::vector<std::string> time_notes;  // Why it is measured only in part.
};

// The report must have its timeline. Only the busiest `max_servers` get rows.
ViewModel view_model_of(const Report& report, const View& view, size_t max_servers = SIZE_MAX);

// Makes the keys' histories reach their findings' peaks, which may lie across two columns.
void raise_to_peaks(ViewModel& model);

// History stores this form, so a field may be added to it, but none may change.
std::string to_json_text(const ViewModel& model);
std::string to_json_text(const ViewModel::Incident& incident);
// The text may have come from anywhere, so each string is escaped again. Throws a Failure if it is no view
// model.
ViewModel parse_view_model(const std::string& text);
ViewModel::Incident parse_incident(const std::string& text);

}  // namespace keyheat::ui
