/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Copies payload to a ring, leaving the bodies of large values behind.
 * The functions that are not static are verified once, however often they are called. Before Linux 5.12 they
 * can take no pointer but the skb, so they take and return numbers. Linux 5.10's verifier also tells apart
 * every path through a loop, so the body of a long one is such a function. */
#pragma once

#include "bpf/packet.bpf.h"

enum {
  LARGE_VALUE = 4096,
  MIN_SKIP = 1024,
  MAX_PIECES = 136, /* BIG TCP packets reach 512 KB. */
  MAX_TOKENS = 160,
  WALK_ENDS = 1 << 30,
};

/* A part of a packet, in one argument. */
union span {
  __u64 word;
  struct {
    __u64 offset : 19; /* In the skb. */
    __u64 count : 19;
    __u64 skipped : 19;
    __u64 flags : 7;
  };
};

/* What a RESP token's first line says. It is all 0 if the line is not one. */
union token {
  __u64 word;
  struct {
    __u32 body_bytes;
    __u16 line_bytes;
    __u8 has_body;
    __u8 opens_array;
  };
};

/* A reservation's size must be a constant, so records come in a few sizes, each of whole cache lines. */
static __always_inline int send_sized(struct __sk_buff* skb, const struct tap_record* header, void* ring,
                                      __u32 offset, const __u32 size) {
  struct tap_record* record = bpf_ringbuf_reserve(ring, size - BPF_RINGBUF_HDR_SZ, 0);
  if (!record) return 0;
  *record = *header;
  if (header->captured > 0 &&
      !load_bytes(skb, offset, record + 1, header->captured, size - RECORD_OVERHEAD)) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return 0;
  }
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 1;
}

static __always_inline int send_smallest(struct __sk_buff* skb, const struct tap_record* header, void* ring,
                                         __u32 offset) {
#define SEND_IF_FITS(size) \
  if (header->captured <= (size) - RECORD_OVERHEAD) return send_sized(skb, header, ring, offset, size)
  SEND_IF_FITS(64);
  SEND_IF_FITS(128);
  SEND_IF_FITS(192);
  SEND_IF_FITS(320);
  SEND_IF_FITS(512);
  SEND_IF_FITS(768);
  SEND_IF_FITS(1152);
  SEND_IF_FITS(1536);
  SEND_IF_FITS(2048);
  SEND_IF_FITS(3072);
  SEND_IF_FITS(MAX_RECORD);
#undef SEND_IF_FITS
  return 0;
}

/* The acknowledgement and the sequence number of the payload at `at`, in one argument. */
static __always_inline __u64 numbers_at(const struct packet* packet, __u32 at) {
  return (__u64)packet->record.ack << 32 | (packet->record.seq + at);
}

__noinline int send_piece(struct __sk_buff* skb, __u64 flow, __u64 time_ns, __u64 numbers, __u64 span_word) {
  const struct tap_control* settings = get_control();
  if (!settings) return 0;
  __u32 index = ring_of(flow, settings);
  void* ring = bpf_map_lookup_elem(&rings, &index);
  if (!ring) return 0;
  const union span span = {span_word};
  struct tap_record header = {flow, time_ns, numbers, numbers >> 32, span.skipped, span.count, span.flags};
  if (span.offset + span.count + span.skipped < skb->len) header.flags &= ~(TAP_FIN | TAP_RST);
  if (send_smallest(skb, &header, ring, span.offset)) return 1;
  count_drop(index);
  return 0;
}

/* As send_piece(), for a span of any length. */
__noinline int send_pieces(struct __sk_buff* skb, __u64 flow, __u64 time_ns, __u64 numbers, __u64 span_word) {
  union span rest = {span_word};
  for (int i = 0; i < MAX_PIECES && rest.count > MAX_PIECE; i++) {
    const union span piece = {.offset = rest.offset, .count = MAX_PIECE, .flags = rest.flags};
    if (!send_piece(skb, flow, time_ns, numbers, piece.word)) return 0;
    numbers = numbers >> 32 << 32 | (__u32)(numbers + MAX_PIECE);
    rest.offset += MAX_PIECE;
    rest.count -= MAX_PIECE;
    rest.flags &= ~(TAP_FRESH | TAP_WOKEN);
  }
  return send_piece(skb, flow, time_ns, numbers, rest.word);
}

/* Sends the payload from `at` to `end`, and notes that `skipped` bytes follow it. */
static __always_inline void send_range(struct __sk_buff* skb, const struct packet* packet, __u32 at,
                                       __u32 end, __u32 skipped) {
  const struct tap_record* record = &packet->record;
  const union span span = {.offset = packet->offset + at,
                           .count = end - at,
                           .skipped = skipped,
                           .flags = at > 0 ? record->flags & ~(TAP_FRESH | TAP_WOKEN) : record->flags};
  send_pieces(skb, record->flow, record->time_ns, numbers_at(packet, at), span.word);
}

/* Framing needs no nesting: a token is a line, and a body if the line gave a length. */
__noinline __u64 read_token(struct __sk_buff* skb, __u32 offset) {
  __u8 line[24] = {};
  if (!peek(skb, offset, line, sizeof line) || !is_resp_type(line[0])) return 0;
  __u32 length = 0;
  __u32 i = 1;
  for (; i < 10 && is_digit(line[i]); i++) length = length * 10 + line[i] - '0';
  const bool has_body = line[0] == '$' && i > 1;
  if (has_body && line[i] != '\r') return 0;
  while (i < sizeof line && line[i] != '\n') i++;
  if (i == sizeof line) return 0;
  const union token token = {
      .body_bytes = length, .line_bytes = i + 1, .has_body = has_body, .opens_array = line[0] == '*'};
  return token.word;
}

static __always_inline bool step_token(struct __sk_buff* skb, const struct packet* packet,
                                       struct framing* framing) {
  const union token token = {read_token(skb, packet->offset + framing->next - packet->record.seq)};
  if (!token.word) return false;
  framing->next += token.line_bytes;
  framing->body = framing->next;
  framing->argument = token.opens_array ? 0 : framing->argument + 1;
  if (!token.has_body) return true;
  framing->next += token.body_bytes + 2;
  /* A command's first argument is usually a key, and a key is hashed whole. */
  const bool is_key = !(packet->record.flags & TAP_FROM_SERVER) && framing->argument == 2;
  if (token.body_bytes < LARGE_VALUE || is_key) framing->body = framing->next;
  return true;
}

/* Sends what precedes the current large value, if enough of it is in this packet. Returns the new `sent`. */
static __always_inline __u32 skip_body(struct __sk_buff* skb, const struct packet* packet,
                                       const struct framing* framing, __u32 sent) {
  __s32 begin = framing->body - packet->record.seq;
  __s32 end = framing->next - packet->record.seq;
  if (begin < (__s32)sent) begin = sent;
  if (end > (__s32)packet->length) end = packet->length;
  if (end < begin || end - begin < MIN_SKIP) return sent;
  send_range(skb, packet, sent, begin, end - begin);
  return end;
}

/* Whether the packet's last line announces no large value. */
__noinline int ends_with_line(struct __sk_buff* skb) {
  __u8 tail[12];
  /* In a short packet this reaches into the TCP header, which at worst costs a walk. */
  if (bpf_skb_load_bytes(skb, skb->len - sizeof tail, tail, sizeof tail)) return 0;
  if (tail[10] != '\r' || tail[11] != '\n') return 0;
  for (int i = 9; i >= 0; i--) {
    if (!is_digit(tail[i])) return tail[i] != '$' || i > 5;
  }
  return 1;
}

/* Whether the sender's write ended here, with a message. */
static __always_inline bool ends_message(struct __sk_buff* skb, const struct packet* packet) {
  return packet->tcp_flags & TCP_PSH && ends_with_line(skb);
}

/* Skips the current token's body and, if it `may_step`, moves on to the next token. `span_word` has the
 * payload's offset and flags, and counts what has been sent or skipped. Returns that count, with WALK_ENDS.
 */
__noinline __u32 walk_token(struct __sk_buff* skb, __u64 time_ns, __u64 numbers, __u64 span_word,
                            __u32 may_step) {
  const union span done = {span_word};
  struct bpf_sock* sk = socket_of(skb);
  struct connection* connection = sk ? bpf_sk_storage_get(&connections, sk, 0, 0) : 0;
  if (!connection) return done.count | WALK_ENDS;
  barrier_var(connection);
  const struct packet packet = {{connection->flow, time_ns, numbers, numbers >> 32, .flags = done.flags},
                                done.offset,
                                skb->len - done.offset};
  struct framing* framing = &connection->framing[done.flags & TAP_FROM_SERVER];
  const __u32 sent = skip_body(skb, &packet, framing, done.count);
  if ((__s32)(framing->next - packet.record.seq) >= (__s32)packet.length) return sent | WALK_ENDS;
  if (may_step && step_token(skb, &packet, framing)) return sent;
  framing->in_step = 0;
  return sent | WALK_ENDS;
}

/* Returns how much of the packet has been sent or skipped. */
__noinline __u32 skip_large_values(struct __sk_buff* skb, __u64 time_ns, __u64 numbers, __u64 span_word) {
  union span done = {span_word};
  /* Many small tokens cost more to walk than to copy. */
  const __u32 budget = 8 + (skb->len - done.offset) / 512;
  for (__u32 i = 1; i <= MAX_TOKENS; i++) {
    const __u32 result = walk_token(skb, time_ns, numbers, done.word, i < MAX_TOKENS ? budget + 1 - i : 0);
    done.count = result;
    if (result & WALK_ENDS) break;
  }
  return done.count;
}

/* Returns whether it was a short message, and whole. */
static __always_inline bool copy_payload(struct __sk_buff* skb, struct packet* packet,
                                         struct framing* framing, const struct tap_control* settings) {
  const __u32 length = packet->length;
  /* A line end inside a large value ends nothing. */
  const bool in_body = framing->in_step && framing->body != framing->next &&
                       (__s32)(framing->next - packet->record.seq - length) > 0;
  const bool whole = !in_body && ends_message(skb, packet);
  __u32 sent = 0;
  const bool ahead = (__s32)(framing->next - packet->record.seq) < 0;
  if (ahead && framing->in_step && !whole && !settings->sample_window_ns) {
    /* It has overtaken the packet with the next length, which will find the place as it was. */
    send_range(skb, packet, 0, length, 0);
    return false;
  }
  const bool may_skip = !settings->copy_whole[packet->record.flow % TAP_FLOW_SLOTS];
  if ((whole && length < LARGE_VALUE) || ahead || !may_skip) framing->in_step = 0;
  if (settings->sample_window_ns && !framing->in_step && length >= LARGE_VALUE && may_skip) {
    /* The place was lost between samples, and a packet most often starts a message. */
    *framing = (struct framing){packet->record.seq, packet->record.seq, 0, 1, 0};
  }
  if (framing->in_step) {
    const union span payload = {.offset = packet->offset, .flags = packet->record.flags};
    sent = skip_large_values(skb, packet->record.time_ns, numbers_at(packet, 0), payload.word);
  }
  if (sent < length) send_range(skb, packet, sent, length, 0);
  if (whole && !framing->in_step) {
    framing->next = framing->body = packet->record.seq + length;
    framing->in_step = 1;
  }
  return whole && length <= MAX_PIECE;
}
