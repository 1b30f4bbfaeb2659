/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the TLS probes and the agent share. Their records are the tap's. */
#pragma once

#include <linux/types.h>

enum { TLS_SLOTS = 256 };

/* What a probe's place is. */
enum tls_point {
  TLS_WRITES = 1,
  TLS_COUNT_AT_4 = 2, /* The fourth argument points to the count of bytes, and the result says only "done". */
  TLS_COUNT_AT_5 = 4,
  TLS_OPENS = 8,
  TLS_FREES = 16,
  TLS_GO = 32, /* In Go's crypto/tls, and not in OpenSSL. */
};

union tls_cookie {
  __u64 word;
  struct {
    __u8 point;
    __u8 slot;
    __u16 receiver_at; /* In Go's Read: how far up the stack the connection's pointer is. */
    __u32 pid;
  } of;
};

/* One process that is probed. The agent writes the first two fields, and the probes the rest. */
struct tls_slot {
  __u64 until_ns; /* Calls after this are not recorded. */
  __u32 window;   /* Changes whenever calls have gone unrecorded. */
  __u32 returns;  /* Of calls whose start was not recorded. */
  __u32 foreign_writes;
  __u32 speaker; /* The host's id for the process, once it has spoken RESP. */
};

struct tls_slots {
  struct tls_slot of[TLS_SLOTS];
  __u64 tags_until_ns; /* Until then, outgoing packets are searched for a stream's tag. */
};
