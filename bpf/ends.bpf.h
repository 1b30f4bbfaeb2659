/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The two ends of a socket. */
#pragma once

#include "bpf/ring.bpf.h"

struct ends {
  __u32 local[4];
  __u32 remote[4];
  __u16 local_port;
  __u16 remote_port;
  __u32 netns;
};

static __always_inline void map_ipv4(__u32* to, __u32 address) {
  to[0] = to[1] = 0;
  to[2] = bpf_htonl(0xffff);
  to[3] = address;
}

static __always_inline __u64 flow_of(const struct ends* ends) {
  const __u32* words = (const __u32*)ends;
  __u64 hash = 0;
#pragma unroll
  for (unsigned i = 0; i < sizeof *ends / 4; i++) {
    hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
    hash ^= hash >> 32;
  }
  return hash;
}

static __always_inline void orient(const struct ends* ends, bool client_side, struct tap_route* route) {
  __builtin_memcpy(client_side ? route->client : route->server, ends->local, 16);
  __builtin_memcpy(client_side ? route->server : route->client, ends->remote, 16);
  route->client_port = client_side ? ends->local_port : ends->remote_port;
  route->server_port = client_side ? ends->remote_port : ends->local_port;
  route->netns = ends->netns;
}
