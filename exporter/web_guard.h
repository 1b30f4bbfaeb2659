// Applies a web configuration file to libmicrohttpd's connections, and follows changes to it and to the files
// that it names. Any thread may call it.
#pragma once

#include <microhttpd.h>

#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "core/time.h"
#include "exporter/web_config.h"

namespace keyheat {

class WebGuard {
 public:
  struct Refusal {
    unsigned status;
    const char* text;
  };

  // An empty `path` admits everybody, without TLS. Throws a Failure if the file is bad.
  explicit WebGuard(std::string path = "");

  // Whether there is TLS cannot change while it runs.
  bool has_tls() const { return first_.has_tls(); }
  unsigned daemon_flags() const { return has_tls() ? unsigned{MHD_USE_TLS} : 0; }
  // For MHD_OPTION_ARRAY. They last as long as this does.
  std::vector<MHD_OptionItem> daemon_options() const;

  // With the arguments of libmicrohttpd's notice that a connection has started or closed.
  void on_connection(MHD_Connection* connection, void** state, MHD_ConnectionNotificationCode code);
  // Probes of health need no credentials, since a kubelet has none.
  std::optional<Refusal> refusal_of(MHD_Connection* connection, std::string_view path);
  void add_headers(MHD_Response* response, unsigned status);

 private:
  struct Loaded;

  std::shared_ptr<const Loaded> current();
  bool has_password(MHD_Connection* connection, const WebConfig& config);

  std::string path_;
  WebConfig first_;
  std::string salt_;
  std::mutex hashing_mutex_;  // Wrong passwords take one core at most.
  std::mutex mutex_;
  std::shared_ptr<const Loaded> loaded_;
  Nanos read_at_ = 0;
  std::string error_;
  std::set<std::string> accepted_;  // Salted digests of the passwords that were right.
};

}  // namespace keyheat
