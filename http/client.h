// One HTTP request, through libcurl.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

namespace keyheat {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string body;     // Makes it a POST.
  std::string ca_file;  // In place of the system's.
  size_t max_bytes = 16 << 20;
  long timeout_seconds = 5;
  bool avoids_proxy = false;
};

struct HttpResponse {
  bool is_ok() const { return error.empty(); }

  long status = 0;
  std::string body;
  std::string error;        // Why there is no answer with a 2xx status.
  bool is_refused = false;  // Nothing listens there.
  long retry_after_seconds = 0;
};

HttpResponse fetch(const HttpRequest& request, const std::stop_token& stop = {});

}  // namespace keyheat
