/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Who is at each end of a socket. Headers cannot tell: NAT rewrites them, and pods share addresses. */
#pragma once

#include "bpf/ends.bpf.h"
#include "bpf/kernel.bpf.h"
#include "bpf/packet.bpf.h"

#include <bpf/bpf_core_read.h>

/* Before Linux 5.12 a namespace has a cookie only once somebody has asked for it. */
static __always_inline __u32 netns_of(struct net* net) {
  return bpf_core_field_exists(net->net_cookie) ? net->net_cookie : net->ns.inum;
}

/* `source_port` is the packet's. */
static __always_inline bool read_ends(struct __sk_buff* skb, __u16 source_port, struct ends* ends) {
  struct bpf_sock* sk = socket_of(skb);
  if (!sk) return false;
  struct sock* kernel = (struct sock*)bpf_skc_to_tcp_sock(sk);
  if (!kernel) return false;
  ends->netns = netns_of(kernel->__sk_common.skc_net.net);
  ends->local_port = sk->src_port;
  ends->remote_port = bpf_ntohs(sk->dst_port);
  const bool ipv4 = skb->protocol == bpf_htons(ETH_P_IP);
  if (sk->state == BPF_TCP_LISTEN) {
    /* Data that completes a handshake arrives on the listener. NAT is done by then. */
    ends->remote_port = source_port;
    if (!ipv4)
      return !bpf_skb_load_bytes(skb, 8, ends->remote, 16) && !bpf_skb_load_bytes(skb, 24, ends->local, 16);
    __u32 pair[2];
    if (bpf_skb_load_bytes(skb, 12, pair, sizeof pair)) return false;
    map_ipv4(ends->remote, pair[0]);
    map_ipv4(ends->local, pair[1]);
  } else if (ipv4) {
    map_ipv4(ends->remote, sk->dst_ip4);
    map_ipv4(ends->local, sk->src_ip4);
  } else {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      ends->remote[i] = *(volatile __u32*)&sk->dst_ip6[i];
      ends->local[i] = *(volatile __u32*)&sk->src_ip6[i];
    }
  }
  return true;
}

/* 0 if the socket is not a whole TCP one. */
__noinline __u64 flow_of_socket(struct __sk_buff* skb, __u32 source_port) {
  struct ends ends = {};
  return read_ends(skb, source_port, &ends) ? flow_of(&ends) : 0;
}

/* Every process has its own credentials structure, so a socket's tells which process made it. */
static __always_inline __u64 process_of(struct bpf_sock* sk) {
  struct sock* kernel = (struct sock*)bpf_skc_to_tcp_sock(sk);
  return kernel ? (__u64)kernel->sk_socket->file->f_cred : 0;
}

/* The socket that would get a packet sent to `address` and `port`, from `ends` or else from a stranger. */
static __always_inline struct bpf_sock* receiver_at(struct __sk_buff* skb, const __u32* address, __u16 port,
                                                    const struct ends* ends) {
  struct bpf_sock_tuple tuple = {};
  if (skb->protocol == bpf_htons(ETH_P_IP)) {
    tuple.ipv4.daddr = address[3];
    tuple.ipv4.dport = bpf_htons(port);
    if (ends) tuple.ipv4.saddr = ends->local[3];
    if (ends) tuple.ipv4.sport = bpf_htons(ends->local_port);
    return bpf_sk_lookup_tcp(skb, &tuple, sizeof tuple.ipv4, BPF_F_CURRENT_NETNS, 0);
  }
  __builtin_memcpy(tuple.ipv6.daddr, address, 16);
  tuple.ipv6.dport = bpf_htons(port);
  if (ends) __builtin_memcpy(tuple.ipv6.saddr, ends->local, 16);
  if (ends) tuple.ipv6.sport = bpf_htons(ends->local_port);
  return bpf_sk_lookup_tcp(skb, &tuple, sizeof tuple.ipv6, BPF_F_CURRENT_NETNS, 0);
}

/* Whether this process listens on the port that Istio or Linkerd redirects a pod's traffic to. */
static __noinline int is_sidecar(struct __sk_buff* skb, __u64 process) {
  const struct tap_control* settings = get_control();
  const __u16 ports[] = {15001, 15006, 4140, 4143};
  const __u32 loopback[4] = {0, 0, 0, bpf_htonl(skb->protocol == bpf_htons(ETH_P_IP) ? INADDR_LOOPBACK : 1)};
  if (!settings || !process) return 0;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    if (settings->ports[ports[i]] != TAP_PORT_EXCLUDED) continue;
    struct bpf_sock* listener = receiver_at(skb, loopback, ports[i], 0);
    if (!listener) continue;
    const __u64 owner = process_of(listener);
    bpf_sk_release(listener);
    if (owner == process) return 1;
  }
  return 0;
}

/* A sidecar connects from loopback, Istio's ::6 or the pod's own address. A transparent proxy, such as
 * Istio's ambient one, connects from its client's, and so hides nobody. */
static __always_inline bool has_local_peer(const struct ends* ends) {
  const __u32* peer = ends->remote;
  const __u32 last = bpf_ntohl(peer[3]);
  if (!peer[0] && !peer[1] && (peer[2] == bpf_htonl(0xffff) ? last >> 24 == 127 : !peer[2])) return true;
  return !((peer[0] ^ ends->local[0]) | (peer[1] ^ ends->local[1]) | (peer[2] ^ ends->local[2]) |
           (peer[3] ^ ends->local[3]));
}

/* Whether the client's end is a sidecar's socket, in this same network namespace. */
__noinline int comes_from_sidecar(struct __sk_buff* skb, __u32 source_port, __u32 client_side) {
  struct ends ends = {};
  struct bpf_sock* sk = socket_of(skb);
  if (!sk || !read_ends(skb, source_port, &ends)) return 0;
  __u64 process = 0;
  if (client_side) {
    process = process_of(sk);
  } else if (has_local_peer(&ends)) {
    struct bpf_sock* client = receiver_at(skb, ends.remote, ends.remote_port, &ends);
    if (!client) return 0;
    if (client->state != BPF_TCP_LISTEN) process = process_of(client);
    bpf_sk_release(client);
  }
  return is_sidecar(skb, process);
}

/* A socket is a server's if something listens at its local end. */
static __always_inline bool find_owner(struct __sk_buff* skb, const struct ends* ends, struct owner* owner) {
  struct bpf_sock* listener = receiver_at(skb, ends->local, ends->local_port, 0);
  if (!listener) return false;
  owner->credentials = process_of(listener);
  owner->cgroup = bpf_sk_cgroup_id(listener);
  owner->netns = ends->netns;
  owner->port = ends->local_port;
  bpf_sk_release(listener);
  return true;
}

/* False if the socket belongs to the side that is not watched. */
static __always_inline bool find_route(struct __sk_buff* skb, const struct ends* ends, bool client_side,
                                       struct tap_route* route) {
  struct owner owner = {};
  const bool serves = find_owner(skb, ends, &owner);
  orient(ends, client_side, route);
  if (client_side || !serves) return client_side && !serves;
  route->cgroup = owner.cgroup;
  route->process = owner.credentials;
  __u32* first = bpf_map_lookup_elem(&server_addresses, &owner);
  if (!first) {
    bpf_map_update_elem(&server_addresses, &owner, ends->local, BPF_NOEXIST);
    first = bpf_map_lookup_elem(&server_addresses, &owner);
  }
  if (first) __builtin_memcpy(route->server, first, 16);
  return true;
}

/* Whether this request packet holds the first byte that the client ever sent. */
__noinline int starts_stream(struct __sk_buff* skb, __u32 seq, __u32 client_side) {
  struct bpf_sock* sk = socket_of(skb);
  if (!sk || sk->state == BPF_TCP_LISTEN) return 0;
  struct bpf_tcp_sock* tcp = bpf_tcp_sock(sk);
  if (!tcp) return 0;
  /* Volatile, or clang merges the loads into pointer arithmetic that the verifier refuses. */
  const volatile struct bpf_tcp_sock* fields = tcp;
  const __u64 acked = fields->bytes_acked;
  const __u64 received = fields->bytes_received;
  const __u32 next_out = fields->snd_una;
  const __u32 next_in = fields->rcv_nxt;
  return client_side ? acked <= 1 && seq == next_out : received == 0 && seq == next_in;
}
