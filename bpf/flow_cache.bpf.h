/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* A socket's storage is four cache misses away. While one direction of a connection sends only short, whole
 * messages, all that it needs is kept one miss away, and apart from what the other direction's CPU writes. */
#pragma once

#include "bpf/copy.bpf.h"

enum { CACHED_FLOWS = 8192 };

struct cached_flow {
  __u64 flow;
  __u64 seal; /* The flow XOR the socket's cookie, so that two writers at once leave one that is nobody's. */
  __u32 second; /* It lapses with this one, when the route is due again. */
  __u32 next;   /* Stands in for the framing's. */
  __u64 unused;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 2 * CACHED_FLOWS);
  __type(key, __u32);
  __type(value, struct cached_flow);
} flow_cache SEC(".maps");

/* Each CPU deals cookies out in runs of 4,096, which this staggers. */
static __always_inline struct cached_flow* cache_entry_of(__u64 cookie, bool request) {
  __u32 index = (cookie + (cookie >> 12) * 1021) % CACHED_FLOWS + (request ? CACHED_FLOWS : 0);
  return bpf_map_lookup_elem(&flow_cache, &index);
}

/* Returns whether the packet has been dealt with. */
static __always_inline bool send_from_cache(struct __sk_buff* skb, struct packet* packet,
                                            struct cached_flow* cached, __u64 cookie) {
  if (packet->length > MAX_PIECE || packet->tcp_flags & (TCP_FIN | TCP_RST)) return false;
  if (!packet->record.time_ns) packet->record.time_ns = bpf_ktime_get_ns();
  /* It arrives while the packet's end is read. */
  const __u64 flow = *(volatile __u64*)&cached->flow;
  if (!ends_message(skb, packet) || (flow ^ cached->seal) != cookie ||
      cached->second != (__u32)(packet->record.time_ns >> TICKS_SHIFT))
    return false;
  cached->next = packet->record.seq + packet->length;
  const union span span = {.offset = packet->offset, .count = packet->length, .flags = packet->record.flags};
  send_piece(skb, flow, packet->record.time_ns, numbers_at(packet, 0), span.word);
  return true;
}

/* One that is in use stays with its connection. */
static __always_inline void cache_flow(struct cached_flow* cached, __u64 cookie,
                                       const struct connection* connection, struct framing* framing) {
  if (cached->second == connection->second) return;
  *cached =
      (struct cached_flow){connection->flow, connection->flow ^ cookie, connection->second, framing->next};
  framing->is_cached = 1;
}

/* If it has gone to another connection, this one has been quiet since the end of a message. */
static __always_inline void uncache_flow(struct cached_flow* cached, __u64 cookie,
                                         const struct packet* packet, struct framing* framing) {
  const bool is_own = cached && (cached->flow ^ cached->seal) == cookie;
  framing->next = framing->body = is_own ? cached->next : packet->record.seq;
  framing->is_cached = 0;
  if (is_own) *cached = (struct cached_flow){};
}
