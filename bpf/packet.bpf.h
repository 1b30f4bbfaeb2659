/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Reads a packet's TCP header, and bytes of its payload. */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>

#include "bpf/maps.bpf.h"
#include "bpf/resp.bpf.h"

enum { TCP_FIN = 1, TCP_RST = 4, TCP_PSH = 8 };

struct packet {
  struct tap_record record; /* For the whole packet; `captured` and `skipped` are set for each piece. */
  __u32 offset;             /* Of the payload in the skb. */
  __u32 length;
  __u16 source_port;
  __u16 tcp_flags;
};

static __always_inline bool read_packet(struct __sk_buff* skb, struct packet* packet) {
  __u8* data = (__u8*)(long)skb->data;
  __u8* end = (__u8*)(long)skb->data_end;
  __u32 offset = 40;
  if (data + 40 > end) return false;
  if (skb->protocol == bpf_htons(ETH_P_IP)) {
    if (data[9] != IPPROTO_TCP) return false;
    offset = (data[0] & 15) * 4;
  } else {
    __u8 next = data[6];
    for (int i = 0; i < 4 && next != IPPROTO_TCP; i++) {
      if (next == IPPROTO_UDP) return false;
      __u8 extension[2];
      if (bpf_skb_load_bytes(skb, offset, extension, sizeof extension)) return false;
      offset += next == IPPROTO_AH ? (extension[1] + 2) * 4 : (extension[1] + 1) * 8;
      next = extension[0];
    }
    if (next != IPPROTO_TCP) return false;
  }
  __u8* tcp = data + offset;
  if (tcp + 20 > end) return false;
  packet->source_port = bpf_ntohs(*(__u16*)tcp);
  packet->record.seq = bpf_ntohl(*(__u32*)(tcp + 4));
  packet->record.ack = bpf_ntohl(*(__u32*)(tcp + 8));
  packet->tcp_flags = tcp[13];
  packet->offset = offset + (tcp[12] >> 4) * 4;
  packet->length = skb->len - packet->offset;
  return packet->offset <= skb->len;
}

/* `count` must be from 1 to `most`. Linux 6.1's verifier learns nothing from a test against 0, so it is one
 * range. */
static __always_inline bool load_bytes(struct __sk_buff* skb, __u32 offset, void* to, __u64 count,
                                       __u32 most) {
  __u64 last = count - 1;
  barrier_var(last);
  return last < most && !bpf_skb_load_bytes(skb, offset, to, last + 1);
}

/* Loads up to `size` bytes from `offset` in the skb; the rest of `to` keeps what it held. */
static __always_inline bool peek(struct __sk_buff* skb, __u32 offset, void* to, __u32 size) {
  __u64 count = skb->len - offset;
  return load_bytes(skb, offset, to, count > size ? size : count, size);
}

/* The enum opening of the payload, which starts at `offset`. */
__noinline int opening_of(struct __sk_buff* skb, __u32 offset) {
  __u8 head[16] = {};
  return peek(skb, offset, head, sizeof head) ? opening_in(head, skb->len - offset) : OPENS_NOTHING;
}
