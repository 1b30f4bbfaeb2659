/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Makes the plain text of one TLS connection into records like the tap's. */
#pragma once

#include "bpf/resp.bpf.h"
#include "bpf/route.bpf.h"
#include "bpf/tls.h"
#include "bpf/tls_socket.bpf.h"

enum {
  MAX_PIECES = 256,
  UNRECORDED = 1 << 29 | 4096, /* Stands for the bytes between windows; no value is that long. */
  MAX_UNROUTED_WRITES = 1024,
  TAG_SECONDS = 4,
};

struct stream_key {
  __u64 connection; /* OpenSSL's pointer to it, or in Go its socket's flow. */
  __u64 pid;
};

/* Some plain text that a call has moved. */
struct text {
  struct stream_key key;
  __u64 socket; /* 0 if it is to be looked for in the SSL. */
  __u64 data;
  __u32 length;
  __u8 slot;
  __u8 writes;
};

/* Node.js and asyncio have OpenSSL write to memory, and send that themselves. Such a stream is unrouted until
 * one of its writes is seen to leave on a socket. The agent holds its records meanwhile. */
enum routing { ROUTING_DIRECT, ROUTING_AWAITED, ROUTING_FOUND };

struct stream {
  __u64 flow;        /* 0 until it has sent something like a command. */
  __u64 socket;      /* With ROUTING_FOUND: its address, */
  __u64 socket_flow; /* and what tells it from a later socket there. */
  __u32 next[2];     /* Positions in place of TCP's, for requests and for replies. */
  __u32 window;
  __u32 second; /* When the route was last sent. */
  __u16 flags;  /* For the next record. */
  __u16 unrouted_writes;
  __u8 is_ignored;
  __u8 routing;
};

/* Mapped into the agent. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct tls_slots);
} slots SEC(".maps");

/* One that is pushed out is taken up again as if met mid-stream. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 65536);
  __type(key, struct stream_key);
  __type(value, struct stream);
} streams SEC(".maps");

/* By the last 8 bytes of its ciphertext: the unrouted stream that wrote it. */
struct tagged {
  struct stream_key key;
  __u64 flow;
};
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, struct tagged);
} tags SEC(".maps");

static __always_inline struct tls_slots* get_slots(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&slots, &zero);
}

static __always_inline struct tls_slot* slot_at(__u8 index) {
  struct tls_slots* all = get_slots();
  return all ? &all->of[index] : 0;
}

static __always_inline int send_sized(const struct tap_record* header, void* ring, __u64 data, __u64 count,
                                      const __u32 size) {
  struct tap_record* record = bpf_ringbuf_reserve(ring, size - BPF_RINGBUF_HDR_SZ, 0);
  if (!record) return 0;
  *record = *header;
  barrier_var(count);
  if (count > size - RECORD_OVERHEAD || bpf_probe_read_user(record + 1, count, (const void*)data)) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return 0;
  }
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 1;
}

__noinline int send_piece(const struct tap_record* header, __u64 data) {
  const struct tap_control* settings = get_control();
  if (!header || !settings) return 0;
  __u32 index = settings->rings;
  void* ring = bpf_map_lookup_elem(&rings, &index);
  if (!ring) return 0;
  const __u64 count = header->captured;
  int sent;
  if (count <= 192 - RECORD_OVERHEAD) {
    sent = send_sized(header, ring, data, count, 192);
  } else if (count <= 1024 - RECORD_OVERHEAD) {
    sent = send_sized(header, ring, data, count, 1024);
  } else {
    sent = send_sized(header, ring, data, count, MAX_RECORD);
  }
  if (!sent) count_drop(index);
  return sent;
}

__noinline int send_text(struct stream* stream, __u64 data, __u32 length, __u32 flags) {
  if (!stream) return 0;
  const bool replies = flags & TAP_FROM_SERVER;
  if (stream->routing == ROUTING_AWAITED) flags |= TAP_UNROUTED;
  struct tap_record header = {.flow = stream->flow,
                              .time_ns = bpf_ktime_get_ns(),
                              .seq = replies ? stream->next[1] : stream->next[0],
                              .ack = replies ? stream->next[0] : stream->next[1],
                              .flags = flags | stream->flags};
  const __u32 end = header.seq + length;
  stream->flags = 0;
  for (int i = 0; i < MAX_PIECES; i++) {
    header.captured = length < MAX_PIECE ? length : MAX_PIECE;
    length -= header.captured;
    if (i == MAX_PIECES - 1) header.skipped = length;
    if (!send_piece(&header, data) || length == 0) break;
    data += MAX_PIECE;
    header.seq += MAX_PIECE;
    header.flags = flags;
  }
  /* Last, since another thread may serve the other direction, and must not acknowledge what is not sent. */
  *(replies ? &stream->next[1] : &stream->next[0]) = end;
  return 0;
}

/* The enum opening of some text. */
__noinline int opening_at(__u64 data, __u64 length) {
  __u8 head[16] = {};
  barrier_var(length);
  if (bpf_probe_read_user(head, length < sizeof head ? length : sizeof head, (const void*)data))
    return OPENS_NOTHING;
  const enum opening opening = opening_in(head, length);
  return opening == OPENS_TLS ? OPENS_NOTHING : opening;
}

/* Call it in the time of the stream's own process. */
__noinline int announce_stream(__u64 flow, const struct tap_route* route) {
  const struct tap_control* settings = get_control();
  return settings && route &&
         announce(settings->rings, flow, bpf_ktime_get_ns(), route, settings->client_side ? TAP_PROGRAM : 0,
                  0);
}

/* Whether a stream that is in memory is still the connection that it was, and if so its route. */
static __always_inline bool continues(const struct stream* stream, struct tap_route* route) {
  if (!stream->flow || stream->routing == ROUTING_DIRECT) return false;
  return stream->routing == ROUTING_AWAITED || find_tls_route(stream->socket, route) == stream->socket_flow;
}

/* Looks at the socket again, since the end of a connection may have gone unseen. `opening` is the text's.
 * False if the text is not to be sent. */
__noinline int renew(struct stream* stream, const struct text* text, __u32 opening, __u64 now) {
  const struct tap_control* settings = get_control();
  struct tls_slot* slot = text ? slot_at(text->slot) : 0;
  if (!stream || !text || !settings || !slot) return 0;
  struct tap_route route = {.pid = text->key.pid};
  const __u64 socket = text->socket ? text->socket : socket_of_ssl(text->key.connection);
  __u64 flow = socket ? find_tls_route(socket, &route) : 0;
  if (!socket && continues(stream, &route)) flow = stream->flow;
  if (!flow || flow != stream->flow) {
    /* A connection must show for itself what it speaks. One in memory has no port to speak for it. */
    const bool is_fresh = !stream->flow && stream->window == slot->window && stream->flags == TAP_FRESH;
    *stream = (struct stream){.next = {now, now}, .flags = is_fresh ? TAP_FRESH : TAP_WOKEN};
    if (opening == OPENS_NOTHING) return 0;
    if (!socket && opening == OPENS_ARRAY && bio_of(text->key.connection, BIO_TYPE_MEMORY)) {
      flow = (now ^ text->key.connection << 16) * 0x9e3779b97f4a7c15ULL | 1;
      stream->routing = ROUTING_AWAITED;
    }
  } else if (stream->window != slot->window) {
    stream->next[0] += UNRECORDED;
    stream->next[1] += UNRECORDED;
  }
  stream->flow = flow;
  stream->window = slot->window;
  stream->second = now >> TICKS_SHIFT;
  if (!flow || settings->ignored[flow % TAP_FLOW_SLOTS] == flow) stream->is_ignored = 1;
  if (stream->is_ignored) return 0;
  slot->speaker = current_pid();
  if (stream->routing != ROUTING_AWAITED && !announce_stream(flow, &route)) stream->second = 0;
  return 1;
}

static __always_inline void await_socket(struct stream* stream, const struct stream_key* key, __u64 now) {
  const struct tap_control* settings = get_control();
  struct tls_slots* all = get_slots();
  if (!settings || !all) return;
  if (++stream->unrouted_writes > MAX_UNROUTED_WRITES) {
    stream->is_ignored = 1;
    count_drop(settings->rings);
    return;
  }
  const __u64 tag = last_tag_of(key->connection);
  const struct tagged tagged = {*key, stream->flow};
  if (tag) bpf_map_update_elem(&tags, &tag, &tagged, BPF_ANY);
  all->tags_until_ns = now + ((__u64)TAG_SECONDS << TICKS_SHIFT);
}

__noinline int on_text(const struct text* text) {
  const struct tap_control* settings = get_control();
  const struct tls_slot* slot = text ? slot_at(text->slot) : 0;
  if (!text || !settings || !slot) return 0;
  const bool request = (text->writes != 0) == (settings->client_side != 0);
  const struct stream_key key = text->key;
  struct stream* stream = bpf_map_lookup_elem(&streams, &key);
  const __u64 now = bpf_ktime_get_ns();
  const bool is_current =
      stream && stream->window == slot->window && stream->second == (__u32)(now >> TICKS_SHIFT);
  if (is_current && stream->is_ignored) return 0;
  if (!is_current || !stream->flow) {
    /* What else the process encrypts is never copied. */
    const enum opening opening = request ? opening_at(text->data, text->length) : OPENS_NOTHING;
    if ((!stream || !stream->flow) && opening == OPENS_NOTHING) {
      if (stream) stream->flags = 0;
      return 0;
    }
    if (!stream) {
      const struct stream unknown = {};
      bpf_map_update_elem(&streams, &key, &unknown, BPF_ANY);
      stream = bpf_map_lookup_elem(&streams, &key);
    }
    if (!stream || !renew(stream, text, opening, now)) return 0;
  }
  send_text(stream, text->data, text->length, request ? 0 : TAP_FROM_SERVER);
  if (text->writes && stream->routing == ROUTING_AWAITED) await_socket(stream, &key, now);
  return 0;
}

static __always_inline void on_open(const struct stream_key* key, const struct tls_slot* slot, __u64 how) {
  const struct stream fresh = {.window = slot->window, .flags = TAP_FRESH};
  bpf_map_update_elem(&streams, key, &fresh, how);
}

static __always_inline void on_close(const struct stream_key* key) {
  struct stream* stream = bpf_map_lookup_elem(&streams, key);
  if (!stream) return;
  if (stream->flow && !stream->is_ignored) send_text(stream, 0, 0, TAP_RST);
  bpf_map_delete_elem(&streams, key);
}

/* For each outgoing packet: routes the stream whose tag it ends with. */
static __always_inline void on_packet(struct __sk_buff* skb) {
  struct tls_slots* all = get_slots();
  if (!all || !all->tags_until_ns) return;
  const __u64 until = all->tags_until_ns;
  if (bpf_ktime_get_ns() > until) __sync_val_compare_and_swap(&all->tags_until_ns, until, 0);
  __u64 tag = 0;
  if (bpf_skb_load_bytes(skb, skb->len - sizeof tag, &tag, sizeof tag)) return;
  const struct tagged* found = bpf_map_lookup_elem(&tags, &tag);
  if (!found) return;
  const struct tagged tagged = *found;
  struct stream* stream = bpf_map_lookup_elem(&streams, &tagged.key);
  struct bpf_sock* sk = socket_of(skb);
  struct tcp_sock* tcp = sk ? bpf_skc_to_tcp_sock(sk) : 0;
  bpf_map_delete_elem(&tags, &tag);
  if (!tcp || !stream || stream->flow != tagged.flow || stream->routing != ROUTING_AWAITED) return;
  stream->socket = (__u64)tcp;
  const __u64 socket = *(volatile __u64*)&stream->socket; /* Read back, it is a number to the verifier. */
  struct tap_route route = {.pid = tagged.key.pid};
  stream->socket_flow = find_tls_route(socket, &route);
  if (!stream->socket_flow) {
    send_text(stream, 0, 0, TAP_RST);
    stream->is_ignored = 1;
  } else if (!sender_of(skb) || !announce_stream(stream->flow, &route)) {
    stream->second = 0; /* Its next call announces it. */
  }
  stream->routing = ROUTING_FOUND;
}
