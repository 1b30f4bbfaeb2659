// keyheat's library for applications: a local cache that holds only the fleet's hot keys, and drops a value
// when anyone writes its key. Installed as <keyheat/client.h>.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace keyheat {

// Every method is thread safe, and none waits for the store. Make one for each process, after any fork().
class __attribute__((visibility("default"))) FleetClient {
 public:
  struct Options {
    // The store, as redis://[USER[:PASSWORD]@]HOST[:PORT][/DB] or rediss://. Without a password in it, that
    // of the environment variable KEYHEAT_FLEET_PASSWORD is used.
    std::string url;
    std::string fleet = "default";
    // For rediss://. By default the system's authorities are trusted, and no certificate is shown.
    std::string ca_file;
    std::string certificate_file;
    std::string key_file;

    // Past either limit, the oldest value is evicted.
    size_t most_entries = 50'000;
    size_t max_bytes = size_t{64} << 20;
    // A value lives for a random 60 to 100% of this, from when its load began.
    std::chrono::milliseconds lifetime{5000};
    // The same, while a write could go unseen.
    std::chrono::milliseconds lifetime_in_doubt{1000};
  };

  // Null stands for a key that does not exist, which is cached like any value.
  using Value = std::shared_ptr<const std::string>;
  using Loader = std::function<std::optional<std::string>()>;

  // Records when a load began.
  struct Ticket {
    uint64_t version = 0;
    int64_t taken_at_ns = 0;
  };

  struct Lookup {
    bool hit = false;
    Value value;    // On a hit.
    Ticket ticket;  // On a miss.
  };

  struct Status {
    bool joined = false;   // It is connected, and has the current hot set.
    bool in_doubt = true;  // Values get the shorter lifetime.
    std::string trouble;   // The current error with the store, if any.
    size_t hot_keys = 0;
    size_t entries = 0;
    size_t bytes = 0;
    uint64_t hits = 0;
    uint64_t dropped_reports = 0;
  };

  // Connects in the background. Throws a std::runtime_error only for a bad URL or fleet name.
  explicit FleetClient(const Options& options);
  ~FleetClient();
  FleetClient(const FleetClient&) = delete;
  FleetClient& operator=(const FleetClient&) = delete;

  // The cached value, or else what `load` returns. Of the callers that miss one hot key together, one loads
  // and the rest wait for it; one more tries for each `lifetime_in_doubt` that this takes. An exception from
  // `load` reaches only its own caller. `load` must not ask for `key`.
  Value get_or_load(std::string_view key, const Loader& load);

  // The same in steps: get(), and on a miss read the value and hand it to set_if_hot() with the ticket.
  Lookup get(std::string_view key);
  // Stores nothing, and returns false, unless the key has been hot and unwritten since the ticket was taken.
  bool set_if_hot(std::string_view key, std::optional<std::string> value, const Ticket& ticket);

  // Call it after your own write: it drops the value here at once, and asks every other member to.
  void remove(std::string_view key);

  bool is_hot(std::string_view key) const;
  // Counts accesses that no agent sees, for any string of up to 1,024 bytes. Reads through this client are
  // counted without it, and a call for the key that this thread has just missed does not count it again.
  void count(std::string_view key, uint32_t accesses = 1);

  Status status() const;

 private:
  struct __attribute__((visibility("hidden"))) Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace keyheat
