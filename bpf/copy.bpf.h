/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Copies payload to a ring, leaving the bodies of large values behind.
 * The functions that are not static are verified once, however often they are called. */
#pragma once

#include "bpf/packet.bpf.h"

enum {
  LARGE_VALUE = 4096,
  MIN_SKIP = 1024,
  MAX_PIECES = 136, /* BIG TCP packets reach 512 KB. */
  MAX_TOKENS = 160,
};

/* A reservation's size must be a constant, so records come in a few sizes, each of whole cache lines. */
static __always_inline int send_sized(struct __sk_buff* skb, const struct packet* packet, void* ring,
                                      __u32 at, __u64 count, __u32 skipped, const __u32 size) {
  struct tap_record* record = bpf_ringbuf_reserve(ring, size - BPF_RINGBUF_HDR_SZ, 0);
  if (!record) {
    count_drop(packet->ring);
    return 0;
  }
  *record = packet->record;
  record->seq += at;
  record->captured = count;
  record->skipped = skipped;
  if (at + count + skipped < packet->length) record->flags &= ~(TAP_FIN | TAP_RST);
  if (at > 0) record->flags &= ~(TAP_FRESH | TAP_WOKEN);
  if (count > 0 && !load_payload(skb, packet, at, record + 1, count, size - RECORD_OVERHEAD)) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    count_drop(packet->ring);
    return 0;
  }
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 1;
}

__noinline int send_piece(struct __sk_buff* skb, struct packet* packet, __u32 at, __u32 count,
                          __u32 skipped) {
  if (!packet) return 0;
  __u32 index = packet->ring;
  void* ring = bpf_map_lookup_elem(&rings, &index);
  if (!ring) return 0;
#define SEND_IF_FITS(size) \
  if (count <= (size) - RECORD_OVERHEAD) return send_sized(skb, packet, ring, at, count, skipped, size)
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

/* Sends the payload from `at` to `end`, and notes that `skipped` bytes follow it. */
__noinline int send_range(struct __sk_buff* skb, struct packet* packet, __u32 at, __u32 end, __u32 skipped) {
  for (int i = 0; i < MAX_PIECES && end - at > MAX_PIECE; i++, at += MAX_PIECE) {
    if (!send_piece(skb, packet, at, MAX_PIECE, 0)) return 0;
  }
  return send_piece(skb, packet, at, end - at, skipped);
}

/* Steps over one token. Framing needs no nesting: a token is a line, and a body if the line gave a length. */
__noinline int step_token(struct __sk_buff* skb, struct packet* packet, struct framing* framing) {
  __u8 line[24] = {};
  if (!packet || !framing) return 0;
  if (!peek(skb, packet, framing->next - packet->record.seq, line, sizeof line) || !is_resp_type(line[0]))
    return 0;
  __u32 length = 0;
  __u32 i = 1;
  for (; i < 10 && is_digit(line[i]); i++) length = length * 10 + line[i] - '0';
  const bool has_body = line[0] == '$' && i > 1;
  if (has_body && line[i] != '\r') return 0;
  while (i < sizeof line && line[i] != '\n') i++;
  if (i == sizeof line) return 0;
  framing->next += i + 1;
  framing->body = framing->next;
  framing->argument = line[0] == '*' ? 0 : framing->argument + 1;
  if (!has_body) return 1;
  framing->next += length + 2;
  /* A command's first argument is usually a key, and a key is hashed whole. */
  const bool is_key = !(packet->record.flags & TAP_FROM_SERVER) && framing->argument == 2;
  if (length < LARGE_VALUE || is_key) framing->body = framing->next;
  return 1;
}

/* Sends what precedes the current large value, if enough of it is in this packet. Returns the new `sent`. */
__noinline __u32 skip_body(struct __sk_buff* skb, struct packet* packet, struct framing* framing,
                           __u32 sent) {
  if (!packet || !framing) return sent;
  __s32 begin = framing->body - packet->record.seq;
  __s32 end = framing->next - packet->record.seq;
  if (begin < (__s32)sent) begin = sent;
  if (end > (__s32)packet->length) end = packet->length;
  if (end < begin || end - begin < MIN_SKIP) return sent;
  send_range(skb, packet, sent, begin, end - begin);
  return end;
}

/* Whether the sender's write ended here, after a line that announces no large value. */
__noinline int ends_message(struct __sk_buff* skb, struct packet* packet) {
  __u8 tail[12];
  if (!packet || !(packet->tcp_flags & TCP_PSH)) return 0;
  /* In a short packet this reaches into the TCP header, which at worst costs a walk. */
  if (bpf_skb_load_bytes(skb, packet->offset + packet->length - sizeof tail, tail, sizeof tail)) return 0;
  if (tail[10] != '\r' || tail[11] != '\n') return 0;
  for (int i = 9; i >= 0; i--) {
    if (!is_digit(tail[i])) return tail[i] != '$' || i > 5;
  }
  return 1;
}

/* Returns how much of the packet has been sent or skipped. */
__noinline __u32 skip_large_values(struct __sk_buff* skb, struct packet* packet, struct framing* framing) {
  if (!packet || !framing) return 0;
  /* Many small tokens cost more to walk than to copy. */
  __u32 budget = 8 + packet->length / 512;
  __u32 sent = 0;
  for (int i = 0; i < MAX_TOKENS; i++) {
    sent = skip_body(skb, packet, framing, sent);
    if ((__s32)(framing->next - packet->record.seq) >= (__s32)packet->length) return sent;
    if (i >= budget || !step_token(skb, packet, framing)) break;
  }
  framing->in_step = 0;
  return sent;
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
  if (framing->in_step) sent = skip_large_values(skb, packet, framing);
  if (sent < length) send_range(skb, packet, sent, length, 0);
  if (whole && !framing->in_step) {
    framing->next = framing->body = packet->record.seq + length;
    framing->in_step = 1;
  }
  return whole && length <= MAX_PIECE;
}
