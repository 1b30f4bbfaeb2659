// Reads one ring of the eBPF tap, and tells the tap what the decoder has learnt.
#pragma once

#include <bpf/libbpf.h>

#include <deque>

#include "bpf/tap.h"
#include "capture/source.h"
#include "core/handle.h"

namespace keyheat {

class EbpfFeed final : public Feed {
 public:
  EbpfFeed(Descriptor ring, size_t index, tap_control& control);

  Level drain(SegmentSink& sink, Health& health) override;
  void redis_on(uint16_t port) override;
  void foreign_on(uint16_t port) override;
  void copy_whole(uint64_t flow) override;

 private:
  // A hint that lapses: a Redis server may take over a muted port, and flows share their slots.
  struct Mark {
    Nanos until;
    uint8_t* cell;
    uint8_t value;
  };

  int on_record(const tap_record& record);
  Route route_of(const tap_record& record) const;
  static void mark(std::deque<Mark>& marks, uint8_t& cell, uint8_t value, Nanos duration);

  Descriptor ring_;
  size_t index_;
  tap_control& control_;
  Handle<ring_buffer, ring_buffer__free> reader_;
  std::deque<Mark> muted_ports_;
  std::deque<Mark> whole_flows_;
  SegmentSink* sink_ = nullptr;
  size_t records_ = 0;
  size_t packets_ = 0;
  size_t bytes_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace keyheat
