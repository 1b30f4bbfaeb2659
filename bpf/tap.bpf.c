/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The cgroup_skb tap: decides which connections to follow. Both programs always pass the packet. */
#include "bpf/flow_cache.bpf.h"
#include "bpf/identity.bpf.h"
#include "bpf/route.bpf.h"

char program_license[] SEC("license") = "GPL";

enum {
  DETECTION_PACKETS = 64,
  DORMANT_SECONDS = 5,
  MAX_UNOWNED_BYTES = 65536,
};

/* What a route needs that its socket does not have, in one argument. */
union route_notes {
  __u64 word;
  struct {
    __u16 source_port;
    __u16 via_proxy : 1;
    __u16 flags : 15;
    __u32 encrypted_bytes;
  };
};

enum route_result { ROUTE_UNSENT, ROUTE_SENT, ROUTE_OF_FAR_END };

__noinline int send_route(struct __sk_buff* skb, __u64 flow, __u64 time_ns, __u64 notes_word, __u32 pid) {
  const struct tap_control* settings = get_control();
  const union route_notes notes = {notes_word};
  struct ends ends = {};
  struct tap_route route = {.via_proxy = notes.via_proxy, .pid = pid};
  if (!settings || !read_ends(skb, notes.source_port, &ends)) return ROUTE_UNSENT;
  if (!find_route(skb, &ends, settings->client_side, &route)) return ROUTE_OF_FAR_END;
  return announce(ring_of(flow, settings), flow, time_ns, &route, notes.flags, notes.encrypted_bytes)
             ? ROUTE_SENT
             : ROUTE_UNSENT;
}

/* The route is repeated about once a second, so a reader that lost or forgot it recovers. Returns whether the
 * packet may be sent. */
static __always_inline bool renew_route(struct __sk_buff* skb, const struct packet* packet,
                                        struct connection* connection, const struct tap_control* settings,
                                        union route_notes notes) {
  const bool is_new = !connection->flow;
  if (is_new) {
    connection->via_proxy = comes_from_sidecar(skb, packet->source_port, settings->client_side);
    /* On the client side, a sidecar repeats what the application's own socket has shown. */
    if (connection->via_proxy && settings->client_side) {
      connection->stage = STAGE_FAR_END;
      return false;
    }
    /* Only once: a socket that closes with a reset has given up its port by then. */
    connection->flow = flow_of_socket(skb, packet->source_port);
    if (!(packet->record.flags & TAP_FROM_SERVER) &&
        starts_stream(skb, packet->record.seq, settings->client_side))
      connection->flags = TAP_FRESH;
  }
  notes.source_port = packet->source_port;
  notes.via_proxy = connection->via_proxy;
  const enum route_result result = send_route(skb, connection->flow, packet->record.time_ns, notes.word,
                                              notes.flags & TAP_ENCRYPTED ? connection->pid : 0);
  /* A connection that is already followed outlives its listener. */
  if (result == ROUTE_SENT || (result == ROUTE_OF_FAR_END && !is_new)) return true;
  if (result == ROUTE_OF_FAR_END) connection->stage = STAGE_FAR_END;
  connection->flags &= ~TAP_FRESH;
  return false;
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
static __always_inline int detect_protocol(struct __sk_buff* skb, const struct packet* packet,
                                           struct connection* connection, enum opening opening, __u8 port) {
  const bool request = !(packet->record.flags & TAP_FROM_SERVER);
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
    if (!request && peek(skb, packet->offset, &first, 1)) {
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
  /* A client's program is known only as it sends. */
  const bool names = settings->client_side && request && (connection->second != second || !connection->pid);
  const __u32 sender = names ? sender_of(skb) : 0;
  if (connection->second != second || sender) {
    const __u64 flow = connection->flow;
    if (flow && settings->ignored[flow % TAP_FLOW_SLOTS] == flow) {
      connection->stage = STAGE_FAR_END;
      return false;
    }
    const union route_notes notes = {.flags = sender ? TAP_PROGRAM : 0};
    if (!renew_route(skb, packet, connection, settings, notes)) return false;
    if (sender) connection->pid = sender;
    connection->second = second;
  }
  packet->record.flow = connection->flow;
  if (connection->flags) {
    packet->record.flags |= connection->flags;
    connection->flags = 0;
  }
  if (packet->tcp_flags & TCP_FIN) packet->record.flags |= TAP_FIN;
  if (packet->tcp_flags & TCP_RST) packet->record.flags |= TAP_RST;
  if (packet->length > 0)
    return copy_payload(skb, packet, &connection->framing[!request], settings) &&
           connection->stage == STAGE_ARRAYS;
  send_range(skb, packet, 0, 0, 0);
  return false;
}

/* Tells the agent of a TLS connection's bytes once its program is known, then once a second, and at its end.
 */
static __always_inline void count_encrypted(struct __sk_buff* skb, struct packet* packet,
                                            struct connection* connection, const struct tap_control* settings,
                                            bool is_outgoing) {
  __sync_fetch_and_add(&connection->encrypted_bytes, packet->length);
  const __s32 bytes = *(volatile __s32*)&connection->encrypted_bytes;
  packet->record.time_ns = bpf_ktime_get_ns();
  const __u32 second = packet->record.time_ns >> TICKS_SHIFT;
  const bool is_due = connection->second != second || packet->tcp_flags & (TCP_FIN | TCP_RST);
  if (bytes <= 0 || (connection->pid && !is_due)) return;
  const __u32 sender = is_outgoing ? sender_of(skb) : 0;
  if (sender) connection->pid = sender;
  if (!connection->pid && (!is_due || (reads_tasks && bytes < MAX_UNOWNED_BYTES))) return;
  const union route_notes notes = {.flags = TAP_ENCRYPTED | (sender ? TAP_PROGRAM : 0),
                                   .encrypted_bytes = bytes};
  if (!renew_route(skb, packet, connection, settings, notes)) return;
  __sync_fetch_and_add(&connection->encrypted_bytes, -bytes);
  connection->second = second;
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
  if (cached && send_from_cache(skb, &packet, cached, cookie)) return;

  struct connection on_listener;
  struct connection* connection = bpf_sk_storage_get(&connections, sk, 0, 0);
  if (!connection || connection->stage != STAGE_ARRAYS) {
    if (connection && connection->stage == STAGE_FAR_END) return;
    if (!connection && (port == TAP_PORT_EXCLUDED || packet.length == 0)) return;
    const bool counts_tls = settings->counts_tls[number & 0xffff];
    enum opening opening = request || counts_tls ? opening_of(skb, packet.offset) : OPENS_NOTHING;
    if (opening == OPENS_TLS ? !counts_tls : !request) opening = OPENS_NOTHING;
    const bool was_known = connection;
    if (!connection) {
      if (opening != OPENS_TLS && !may_be_redis(opening, port)) return;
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
    } else if (opening == OPENS_ARRAY && connection->stage == STAGE_ENCRYPTED) {
      connection->stage = STAGE_DORMANT; /* A value looked like TLS. */
    }
    if (opening == OPENS_TLS || connection->stage == STAGE_ENCRYPTED) {
      connection->stage = STAGE_ENCRYPTED;
      if (sk->state != BPF_TCP_LISTEN) count_encrypted(skb, &packet, connection, settings, !ingress);
      return;
    }
    if (was_known && !detect_protocol(skb, &packet, connection, opening, port)) return;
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
