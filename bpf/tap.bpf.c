/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The cgroup_skb tap: decides which connections to follow. Both programs always pass the packet. */
#include "bpf/flow_cache.bpf.h"
#include "bpf/identity.bpf.h"

char program_license[] SEC("license") = "GPL";

enum {
  DETECTION_PACKETS = 64,
  DORMANT_SECONDS = 5,
};

static __always_inline struct bpf_sock* socket_of(struct __sk_buff* skb) {
  struct bpf_sock* sk = skb->sk;
  return sk ? bpf_sk_fullsock(sk) : 0;
}

/* The route is repeated about once a second, so a reader that lost or forgot it recovers. */
__noinline int send_route(struct __sk_buff* skb, struct packet* packet, struct connection* connection) {
  struct tap_control* settings = get_control();
  struct bpf_sock* sk = socket_of(skb);
  if (!packet || !connection || !settings || !sk) return 0;
  struct ends ends = {};
  struct tap_route route = {};
  if (!read_ends(skb, sk, packet, &ends)) return 0;
  if (!find_route(skb, &ends, settings->client_side, &route)) {
    /* A connection that is already followed outlives its listener. */
    if (connection->flow) return 1;
    connection->stage = STAGE_FAR_END;
    return 0;
  }
  if (!connection->flow) connection->via_proxy = comes_from_sidecar(skb, sk, &ends, settings->client_side);
  /* On the client side, a sidecar repeats what the application's own socket has shown. */
  if (connection->via_proxy && settings->client_side) {
    connection->stage = STAGE_FAR_END;
    return 0;
  }
  route.via_proxy = connection->via_proxy;
  if (!connection->flow && !(packet->record.flags & TAP_FROM_SERVER) &&
      starts_stream(sk, packet, settings->client_side)) {
    connection->flags = TAP_FRESH;
  }
  /* Only once: a socket that closes with a reset has given up its port by then. */
  if (!connection->flow) connection->flow = flow_of(&ends);
  if (announce(ring_of(connection->flow, settings), connection->flow, packet->record.time_ns, &route))
    return 1;
  connection->flags &= ~TAP_FRESH;
  return 0;
}

/* Takes the framing of both directions to be at a boundary, as it is when a command starts. */
static __always_inline void start_following(struct connection* connection, const struct packet* packet,
                                            enum opening opening, bool request) {
  connection->stage = opening == OPENS_ARRAY ? STAGE_ARRAYS : STAGE_DETECTING;
  connection->detection_packets = 0;
  connection->second = ~0U;
  connection->framing[0] =
      (struct framing){packet->record.seq, packet->record.seq, 0, opening == OPENS_ARRAY, 0};
  connection->framing[1] = (struct framing){packet->record.ack, packet->record.ack, 0, request, 0};
}

static __always_inline bool may_be_redis(enum opening opening, __u8 port) {
  return opening == OPENS_ARRAY || port == TAP_PORT_REDIS ||
         (opening == OPENS_INLINE && port == TAP_PORT_UNKNOWN);
}

/* Moves a connection that has sent no array between its stages, and says whether to send this packet. */
__noinline int detect_protocol(struct __sk_buff* skb, struct packet* packet, struct connection* connection,
                               __u32 port) {
  if (!packet || !connection) return 0;
  const bool request = !(packet->record.flags & TAP_FROM_SERVER);
  const enum opening opening = request ? opening_of(skb, packet) : OPENS_NOTHING;
  if (connection->stage == STAGE_DORMANT) {
    if (!may_be_redis(opening, port)) return 0;
    const __u32 asleep = (bpf_ktime_get_ns() >> TICKS_SHIFT) - connection->second;
    if (opening != OPENS_ARRAY && asleep < DORMANT_SECONDS) return 0;
    start_following(connection, packet, opening, request);
    connection->flags = TAP_WOKEN;
    return 1;
  }
  if (opening == OPENS_ARRAY) {
    connection->stage = STAGE_ARRAYS;
    return 1;
  }
  bool fails = port == TAP_PORT_MUTED;
  if (connection->stage == STAGE_DETECTING && !fails) {
    __u8 first = 0;
    fails = ++connection->detection_packets > DETECTION_PACKETS;
    if (!request && peek(skb, packet, 0, &first, 1)) {
      fails = !is_resp_type(first);
      connection->stage = STAGE_INLINE;
    }
  }
  /* The packet that fails is still sent: it shows the agent what this connection is. */
  if (fails) connection->stage = STAGE_DORMANT;
  return 1;
}

/* Returns whether the flow cache would do for the next packet like this one. */
static __always_inline bool follow(struct __sk_buff* skb, struct packet* packet,
                                   struct connection* connection, const struct tap_control* settings,
                                   bool request) {
  if (!packet->record.time_ns) packet->record.time_ns = bpf_ktime_get_ns();
  const __u32 second = packet->record.time_ns >> TICKS_SHIFT;
  if (connection->second != second) {
    const __u64 flow = connection->flow;
    if (flow && settings->ignored[flow % TAP_FLOW_SLOTS] == flow) {
      connection->stage = STAGE_FAR_END;
      return false;
    }
    if (!send_route(skb, packet, connection)) return false;
    connection->second = second;
  }
  packet->record.flow = connection->flow;
  packet->ring = ring_of(connection->flow, settings);
  if (connection->flags) {
    packet->record.flags |= connection->flags;
    connection->flags = 0;
  }
  if (packet->tcp_flags & TCP_FIN) packet->record.flags |= TAP_FIN;
  if (packet->tcp_flags & TCP_RST) packet->record.flags |= TAP_RST;
  if (packet->length > 0)
    return copy_payload(skb, packet, &connection->framing[!request], settings) &&
           connection->stage == STAGE_ARRAYS;
  send_piece(skb, packet, 0, 0, 0);
  return false;
}

static __always_inline void tap(struct __sk_buff* skb, bool ingress) {
  const struct tap_control* settings = get_control();
  if (!settings) return;
  /* Between samples, nothing of the packet or its socket is touched. */
  const __u32 sample_window_ns = settings->sample_window_ns;
  const __u64 now = sample_window_ns ? bpf_ktime_get_ns() : 0;
  if (sample_window_ns && !tap_in_sample_window(now, sample_window_ns)) return;
  /* Half of all packets are bare acknowledgements, and leave before any helper is called. */
  struct packet packet = {};
  if (!read_packet(skb, &packet) || (packet.length == 0 && !(packet.tcp_flags & (TCP_FIN | TCP_RST)))) return;
  struct bpf_sock* sk = socket_of(skb);
  if (!sk || sk->protocol != IPPROTO_TCP) return;
  packet.record.time_ns = now;
  const bool request = ingress != (settings->client_side != 0);
  if (!request) packet.record.flags = TAP_FROM_SERVER;

  __u32 number = settings->client_side ? bpf_ntohs(sk->dst_port) : sk->src_port;
  barrier_var(number); /* Keeps the mask, since Linux 6.1's verifier loses bounds in a byte swap. */
  const __u8 port = settings->ports[number & 0xffff];
  const __u64 cookie = port == TAP_PORT_REDIS ? bpf_get_socket_cookie(skb) : 0;
  struct cached_flow* cached = cookie ? cache_entry_of(cookie, request) : 0;
  if (cached && send_from_cache(skb, &packet, cached, cookie, settings)) return;

  struct connection on_listener;
  struct connection* connection = bpf_sk_storage_get(&connections, sk, 0, 0);
  if (!connection || connection->stage != STAGE_ARRAYS) {
    if (connection && connection->stage == STAGE_FAR_END) return;
    if (!connection) {
      if (port == TAP_PORT_EXCLUDED || packet.length == 0) return;
      const enum opening opening = request ? opening_of(skb, &packet) : OPENS_NOTHING;
      if (!may_be_redis(opening, port)) return;
      __builtin_memset(&on_listener, 0, sizeof on_listener);
      connection = sk->state == BPF_TCP_LISTEN
                       ? &on_listener
                       : bpf_sk_storage_get(&connections, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
      if (!connection) {
        count_drop(0);
        return;
      }
      barrier_var(connection); /* Or clang computes field addresses before the check. */
      start_following(connection, &packet, opening, request);
    } else if (!detect_protocol(skb, &packet, connection, port)) {
      return;
    }
  }
  struct framing* framing = &connection->framing[!request];
  if (framing->is_cached) uncache_flow(cached, cookie, &packet, framing);
  if (follow(skb, &packet, connection, settings, request) && cached && sk->state == BPF_TCP_ESTABLISHED)
    cache_flow(cached, cookie, connection, framing);
}

SEC("cgroup_skb/ingress")
int keyheat_ingress(struct __sk_buff* skb) {
  tap(skb, true);
  return 1;
}

SEC("cgroup_skb/egress")
int keyheat_egress(struct __sk_buff* skb) {
  tap(skb, false);
  return 1;
}
