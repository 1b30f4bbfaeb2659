/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The rings and the control block, which the tap and the TLS probes share. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "bpf/tap.h"

enum {
  RECORD_OVERHEAD = BPF_RINGBUF_HDR_SZ + sizeof(struct tap_record),
  MAX_RECORD = 4096,
  MAX_PIECE = MAX_RECORD - RECORD_OVERHEAD,
  TICKS_SHIFT = 30, /* Nanoseconds to roughly seconds. */
};

/* The settings, and what the agent has learnt about ports. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct tap_control));
} control SEC(".maps");

/* One ring for each worker, chosen by connection so that a reply never overtakes its request. */
struct ring {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 65536);
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __uint(max_entries, TAP_MAX_RINGS);
  __type(key, __u32);
  __array(values, struct ring);
} rings SEC(".maps");

static __always_inline struct tap_control* get_control(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&control, &zero);
}

static __always_inline __u32 ring_of(__u64 flow, const struct tap_control* settings) {
  return (__u32)(flow >> 32) % settings->rings;
}

static __always_inline void count_drop(__u32 ring) {
  struct tap_control* settings = get_control();
  if (settings && ring < TAP_MAX_RINGS) __sync_fetch_and_add(&settings->dropped[ring], 1);
}

static __always_inline struct bpf_sock* socket_of(struct __sk_buff* skb) {
  struct bpf_sock* sk = skb->sk;
  return sk ? bpf_sk_fullsock(sk) : 0;
}
