/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the kernel tap and its reader share: the control block and the ring records. */
#pragma once

#include <linux/types.h>

enum {
  TAP_MAX_WORKERS = 64,
  TAP_MAX_RINGS = TAP_MAX_WORKERS + 1, /* The one after the workers' is for TLS. */
  TAP_FLOW_SLOTS = 4096,
  TAP_SAMPLE_PERIOD_NS = 100000000,
};

/* What is known of a server port. */
enum tap_port {
  TAP_PORT_UNKNOWN,  /* Follow connections that send something like a command. */
  TAP_PORT_REDIS,    /* Try every connection. */
  TAP_PORT_MUTED,    /* Another protocol is here: follow only RESP arrays. */
  TAP_PORT_EXCLUDED, /* The user ruled it out. */
};

/* Mapped into the agent, which writes everything but `dropped`. */
struct tap_control {
  __u32 rings;
  __u32 client_side;
  __u32 sample_window_ns; /* How much of each period is watched; 0 for all of it. */
  __u32 reserved;
  __u8 ports[65536];
  __u8 counts_tls[65536];          /* By port: Redis may be behind TLS there. */
  __u8 copy_whole[TAP_FLOW_SLOTS]; /* By flow: the parser found a skipped range that was no value. */
  __u64 ignored[TAP_FLOW_SLOTS];   /* By flow: the flow itself, if it is to be followed no more. */
  __u64 dropped[TAP_MAX_RINGS];
};

enum tap_flag {
  TAP_FROM_SERVER = 1,
  TAP_ROUTE = 2, /* A tap_route follows the header, and no payload. */
  TAP_FRESH = 4, /* The payload starts the connection. */
  TAP_WOKEN = 8, /* The tap had stopped following this connection. */
  TAP_FIN = 16,
  TAP_RST = 32,
  TAP_UNROUTED = 64,   /* Plain text whose socket is not known yet. With TAP_RST, it never will be. */
  TAP_ENCRYPTED = 128, /* With TAP_ROUTE: `skipped` bytes of TLS have passed since the last such record. */
  TAP_PROGRAM = 256,   /* With TAP_ROUTE: a tap_program follows the route. */
};

/* `captured` bytes of payload follow. In the stream, `skipped` bytes of a value come after them. */
struct tap_record {
  __u64 flow;
  __u64 time_ns;
  __u32 seq;
  __u32 ack;
  __u32 skipped;
  __u16 captured;
  __u16 flags;
};

/* A connection's ends, as its socket knows them. IPv4 addresses are in their mapped form. */
struct tap_route {
  __u32 client[4];
  __u32 server[4];
  __u16 client_port;
  __u16 server_port;
  __u32 netns;
  __u64 cgroup;  /* This and `process` are the server's, and 0 on the client side. */
  __u64 process; /* The same for all of its sockets. */
  __u32 via_proxy;
  __u32 pid; /* Of a process whose TLS is probed, or with TAP_ENCRYPTED the host's for the socket's user. */
};

/* The process that uses a socket. Both end with a zero. */
struct tap_program {
  char name[16];
  char cgroup[72]; /* The last part of its path. */
};

/* Each period has one window, placed at random so that periodic traffic cannot hide from it. */
static inline int tap_in_sample_window(__u64 time_ns, __u32 sample_window_ns) {
  __u64 mixed = time_ns / TAP_SAMPLE_PERIOD_NS * 0x9e3779b97f4a7c15ULL;
  mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL;
  return time_ns % TAP_SAMPLE_PERIOD_NS - (mixed >> 32) % (TAP_SAMPLE_PERIOD_NS - sample_window_ns) <
         sample_window_ns;
}
