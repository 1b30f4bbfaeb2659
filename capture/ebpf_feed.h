// Reads one ring of the eBPF tap, and tells the tap what the decoder has learnt.
#pragma once

#include <bpf/libbpf.h>

#include <deque>
#include <unordered_map>

#include "bpf/tap.h"
#include "capture/source.h"
#include "capture/tls/coverage.h"
#include "capture/tls/servers.h"
#include "capture/tls/unrouted.h"
#include "core/handle.h"

namespace keyheat {

class EbpfFeed final : public Feed {
 public:
  // What the feeds of one source share.
  struct Shared {
    PortFilter ports;
    bool has_probes = false;
    EncryptedTraffic encrypted;
    TlsServers servers;
    TlsCoverage coverage;
  };

  EbpfFeed(Descriptor ring, size_t index, tap_control& control, Shared& shared, uint32_t weight);

  Level drain(SegmentSink& sink, Health& health) override;
  uint32_t weight() const override { return weight_; }
  void redis_on(uint16_t port) override;
  void foreign_on(uint16_t port) override;
  void ignore(uint64_t flow) override;
  void copy_whole(uint64_t flow) override;

 private:
  // Hints that lapse: a Redis server may take over a muted port, and a later connection a flow.
  template <typename T>
  class Marks {
   public:
    void set(T& cell, T value, Nanos duration);
    void lapse();

   private:
    struct Mark {
      Nanos until;
      T* cell;
      T value;
    };
    std::deque<Mark> marks_;
  };

  // What the probes see says nothing of the packets on a port.
  bool is_tls() const { return index_ == control_.rings; }
  int on_record(const tap_record& record);
  void deliver(const tap_record& record, std::string_view payload);
  void on_route(const tap_record& record);
  void on_unrouted(const tap_record& record, std::string_view payload);
  void on_encrypted(const tap_record& record, const Route& route, pid_t pid);
  std::shared_ptr<const Program> program_of(const tap_record& record);

  Descriptor ring_;
  size_t index_;
  tap_control& control_;
  Shared& shared_;
  uint32_t weight_;
  Handle<ring_buffer, ring_buffer__free> reader_;
  Marks<uint8_t> muted_ports_;
  Marks<uint8_t> whole_flows_;
  Marks<__u64> ignored_flows_;
  std::unordered_map<uint64_t, std::shared_ptr<const Program>> programs_;  // By hash.
  std::unordered_map<pid_t, std::shared_ptr<const Program>> encrypting_;
  UnroutedRecords unrouted_;
  size_t unrouted_drops_ = 0;
  SegmentSink* sink_ = nullptr;
  size_t records_ = 0;
  size_t packets_ = 0;
  size_t bytes_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace keyheat
