// What the agent serves over HTTP.
#pragma once

#include "agent/history_keeper.h"
#include "agent/questions.h"
#include "exporter/http_server.h"
#include "exporter/view.h"

namespace keyheat {

class Web {
 public:
  // Called from many threads at once.
  struct Parts {
    Snapshots& snapshots;
    std::function<bool()> is_capturing;
    EventLog& events;
    Questions& questions;
    HistoryKeeper& history;
  };

  Web(const Listener& listener, const View& view, const Parts& parts);
  Web(const Web&) = delete;
  Web& operator=(const Web&) = delete;
  ~Web();

 private:
  class Routes;

  std::unique_ptr<Routes> routes_;
  HttpServer http_;
};

}  // namespace keyheat
