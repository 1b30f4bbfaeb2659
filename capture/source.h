// A live source, with one feed for each worker. A connection stays on one feed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "capture/encrypted_traffic.h"
#include "capture/segment.h"
#include "core/failure.h"
#include "core/health.h"

namespace keyheat {

// Used by one thread.
class Feed : public SourceHints {
 public:
  enum class Level : uint8_t {
    kLight,
    kHeavy,  // It held enough to fill the kernel's buffer if it were left much longer.
    kBacklog,
  };
  static Level level_of(bool has_more, size_t drained_bytes) {
    if (has_more) return Level::kBacklog;
    return drained_bytes > (2 << 20) ? Level::kHeavy : Level::kLight;
  }

  // Delivers a bounded share of what has arrived, on the monotonic clock. Never waits.
  virtual Level drain(SegmentSink& sink, Health& health) = 0;
  // How long a packet may take to become readable.
  virtual Nanos delay() const { return kMillisecond; }
  // How long it may be left alone. A longer pause means fewer wake-ups, each with cold caches.
  virtual Nanos max_pause() const { return 25 * kMillisecond; }
  // How many segments each stands for, beyond what SourceOptions::sample says.
  virtual uint32_t weight() const { return 1; }
};

struct SourceOptions {
  PortFilter ports;
  Side side = Side::kServer;
  size_t feeds = 1;
  bool is_default_feeds = false;  // The user did not ask for that many.
  double sample = 1;
  // With TLS, the last feed has the probes' plain text, and watches one part in this many of the sample.
  uint32_t tls_weight = 0;
  std::string cgroup;  // Empty for the host's root.
  std::string interface = "any";
};

class Source {
 public:
  virtual ~Source() = default;
  virtual Feed& feed(size_t index) = 0;
  virtual std::string_view name() const = 0;
  virtual std::string scope() const = 0;
  // The folder of the cgroups that routes name; empty if they name none.
  virtual std::string cgroup_root() const { return ""; }
  // Throws a Failure if its scope is gone.
  virtual void check() const {}
  // Appends what it cannot see at present, each with its fix. Any thread may call it.
  virtual void add_warnings(std::vector<Diagnostic>& /*warnings*/) const {}
  // Empty if it knows no programs. Any thread may call it.
  virtual std::vector<UnreadTraffic> unread_traffic() const { return {}; }
};

// Each throws a Failure that names the cause and the fix.
void try_ebpf_tap();  // Loads it, and attaches nothing.
std::unique_ptr<Source> open_ebpf_source(const SourceOptions& options);
std::unique_ptr<Source> open_pcap_source(const SourceOptions& options);

}  // namespace keyheat
