/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Tells from a few bytes whether they could be RESP. */
#pragma once

#include "bpf/ring.bpf.h"

static __always_inline bool is_digit(__u8 c) { return (__u8)(c - '0') < 10; }

static __always_inline bool is_resp_type(__u8 c) {
  const __u64 marks = 1ULL << '+' | 1ULL << '-' | 1ULL << ':' | 1ULL << '$' | 1ULL << '*' | 1ULL << '%' |
                      1ULL << '>' | 1ULL << '=' | 1ULL << ',' | 1ULL << '#' | 1ULL << '!' | 1ULL << '(';
  return c < 64 ? marks >> c & 1 : c == '_' || c == '~' || c == '|';
}

enum opening { OPENS_NOTHING, OPENS_INLINE, OPENS_ARRAY, OPENS_TLS };

/* Stateless, so other protocols cost these few instructions and no memory. */
static __always_inline enum opening opening_in(const __u8 head[16], __u32 length) {
  if (head[0] == '*') {
    for (int i = 1; i < 9; i++) {
      if (is_digit(head[i])) continue;
      /* A short packet may end anywhere in the header. */
      if (i + 3 > length) return OPENS_INLINE;
      return i > 1 && head[i] == '\r' && head[i + 1] == '\n' && head[i + 2] == '$' ? OPENS_ARRAY
                                                                                   : OPENS_NOTHING;
    }
    return OPENS_NOTHING;
  }
  /* A record of a handshake or of data. */
  if ((head[0] | 1) == 23 && head[1] == 3 && (__u8)(head[2] - 1) < 4) return OPENS_TLS;
  /* The binary form of HAProxy's PROXY header. Its text form reads as an inline command. */
  if (head[0] == '\r' && head[4] == 0 && head[7] == 'Q' && head[8] == 'U') return OPENS_INLINE;
  for (int i = 0; i < 15; i++) {
    if ((__u8)((head[i] | 32) - 'a') < 26) continue;
    if (i < 3) break;
    if (head[i] == '\r' || head[i] == '\n') return OPENS_INLINE;
    if (head[i] != ' ' || head[i + 1] == '/') break; /* "GET /" is HTTP. */
    return OPENS_INLINE;
  }
  return OPENS_NOTHING;
}
