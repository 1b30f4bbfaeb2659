/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the TLS probes and the agent share. Their records are the tap's. */
#pragma once

#include <linux/types.h>

enum { TLS_SLOTS = 256 };

/* The low byte of a probe's cookie. The slot is in the next three bytes, and the process's id above those. */
enum tls_point {
  TLS_WRITES = 1,
  TLS_COUNT_AT_4 = 2, /* The fourth argument points to the count of bytes, and the result says only "done". */
  TLS_COUNT_AT_5 = 4,
  TLS_OPENS = 8,
  TLS_FREES = 16,
};

/* One process that is probed. The agent writes the first two fields, and the probes the rest. */
struct tls_slot {
  __u64 until_ns; /* Calls after this are not recorded. */
  __u32 window;   /* Changes whenever calls have gone unrecorded. */
  __u32 returns;  /* Of calls whose start was not recorded. */
  __u32 foreign_writes;
  __u32 speaks_resp;
};

struct tls_slots {
  struct tls_slot of[TLS_SLOTS];
};
