// Reads one ring of the eBPF tap, and tells the tap what the decoder has learnt.
#pragma once

#include <bpf/libbpf.h>

#include <deque>

#include "bpf/tap.h"
#include "capture/source.h"
#include "capture/tls/servers.h"
#include "core/handle.h"

namespace keyheat {

class EbpfFeed final : public Feed {
 public:
  // `tls` is null without --tls.
  EbpfFeed(Descriptor ring, size_t index, tap_control& control, TlsServers* tls, uint32_t weight);

  Level drain(SegmentSink& sink, Health& health) override;
  uint32_t weight() const override { return weight_; }
  bool reads_tls_of(const ServerId& server) override {
    return tls_ != nullptr && tls_->is_read(server, monotonic_now());
  }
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
  Route route_of(const tap_record& record) const;

  Descriptor ring_;
  size_t index_;
  tap_control& control_;
  TlsServers* tls_;
  uint32_t weight_;
  Handle<ring_buffer, ring_buffer__free> reader_;
  Marks<uint8_t> muted_ports_;
  Marks<uint8_t> whole_flows_;
  Marks<__u64> ignored_flows_;
  SegmentSink* sink_ = nullptr;
  size_t records_ = 0;
  size_t packets_ = 0;
  size_t bytes_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace keyheat
