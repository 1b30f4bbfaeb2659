/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The tap's state. */
#pragma once

#include "bpf/ring.bpf.h"

enum stage {
  STAGE_DETECTING, /* Might be Redis; the first reply decides. */
  STAGE_INLINE,    /* Answered in RESP, but has sent no array. */
  STAGE_ARRAYS,    /* Has sent a RESP array. */
  STAGE_DORMANT,   /* It did not speak RESP. */
  STAGE_ENCRYPTED, /* It carries TLS, of which only the bytes are counted. */
  STAGE_FAR_END,   /* The other side's socket, or a replication link. */
};

/* Where one direction's next RESP token starts. It is a hint: the parser checks every skip. */
struct framing {
  __u32 next;
  __u32 body; /* Start of the large value that ends at `next`; equal to `next` if there is none. */
  __u16 argument;
  __u8 in_step;
  __u8 is_cached;
};

struct connection {
  __u64 flow;
  __u32 second; /* When the route was last sent, or the connection went dormant. */
  __u8 stage;
  __u8 detection_packets;
  __u8 flags; /* For the next record that fits in the ring. */
  __u8 via_proxy;
  struct framing framing[2];
  __s32 encrypted_bytes; /* That the agent has not been told of. */
  __u32 pid;             /* Of its user, once that has been looked for and found. */
};

/* One process that listens on a port, on however many addresses. */
struct owner {
  __u64 credentials;
  __u64 cgroup;
  __u32 netns;
  __u32 port;
};

/* Only sockets that looked like Redis have an entry, and it dies with the socket. */
struct {
  __uint(type, BPF_MAP_TYPE_SK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct connection);
} connections SEC(".maps");

/* The first address that each server was reached on, which names it on all of them. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, struct owner);
  __type(value, __u32[4]);
} server_addresses SEC(".maps");
