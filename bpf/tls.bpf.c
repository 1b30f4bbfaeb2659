/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The TLS probes: make the plain text of OpenSSL's calls into records like the tap's. They only read. */
#include "bpf/tls.h"

#include <asm/ptrace.h>

#include "bpf/resp.bpf.h"
#include "bpf/tls_socket.bpf.h"

#include <bpf/bpf_tracing.h>

char program_license[] SEC("license") = "GPL";

enum {
  MAX_PIECES = 256,
  UNRECORDED = 1 << 29 | 4096, /* Stands for the bytes between windows; no value is that long. */
};

struct call {
  __u64 ssl;
  __u64 data;
  __u64 count_at;
  __u32 window;
  __u32 writes;
};

struct stream_key {
  __u64 ssl;
  __u64 pid;
};

struct stream {
  __u64 flow;    /* 0 until it has sent something like a command. */
  __u32 next[2]; /* Positions in place of TCP's, for requests and for replies. */
  __u32 window;
  __u32 second; /* When the route was last sent. */
  __u16 flags;  /* For the next record. */
  __u16 is_ignored;
};

/* Mapped into the agent. */
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct tls_slots);
} slots SEC(".maps");

/* By thread: the arguments of the call that it is in. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, struct call);
} calls SEC(".maps");

/* One that is pushed out is taken up again as if met mid-stream. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 65536);
  __type(key, struct stream_key);
  __type(value, struct stream);
} streams SEC(".maps");

static __always_inline struct tls_slot* slot_of(__u64 cookie) {
  __u32 zero = 0;
  struct tls_slots* all = bpf_map_lookup_elem(&slots, &zero);
  return all ? &all->of[(cookie >> 8) % TLS_SLOTS] : 0;
}

static __always_inline int send_sized(const struct tap_record* header, void* ring, __u64 data, __u64 count,
                                      const __u32 size) {
  struct tap_record* record = bpf_ringbuf_reserve(ring, size - BPF_RINGBUF_HDR_SZ, 0);
  if (!record) return 0;
  *record = *header;
  barrier_var(count);
  if (count > size - RECORD_OVERHEAD || bpf_probe_read_user(record + 1, count, (const void*)data)) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return 0;
  }
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 1;
}

__noinline int send_piece(const struct tap_record* header, __u64 data) {
  const struct tap_control* settings = get_control();
  if (!header || !settings) return 0;
  __u32 index = settings->rings;
  void* ring = bpf_map_lookup_elem(&rings, &index);
  if (!ring) return 0;
  const __u64 count = header->captured;
  int sent;
  if (count <= 192 - RECORD_OVERHEAD) {
    sent = send_sized(header, ring, data, count, 192);
  } else if (count <= 1024 - RECORD_OVERHEAD) {
    sent = send_sized(header, ring, data, count, 1024);
  } else {
    sent = send_sized(header, ring, data, count, MAX_RECORD);
  }
  if (!sent) count_drop(index);
  return sent;
}

__noinline int send_text(struct stream* stream, __u64 data, __u32 length, __u32 flags) {
  if (!stream) return 0;
  const bool replies = flags & TAP_FROM_SERVER;
  struct tap_record header = {.flow = stream->flow,
                              .time_ns = bpf_ktime_get_ns(),
                              .seq = replies ? stream->next[1] : stream->next[0],
                              .ack = replies ? stream->next[0] : stream->next[1],
                              .flags = flags | stream->flags};
  stream->flags = 0;
  stream->next[0] += replies ? 0 : length;
  stream->next[1] += replies ? length : 0;
  for (int i = 0; i < MAX_PIECES; i++) {
    header.captured = length < MAX_PIECE ? length : MAX_PIECE;
    length -= header.captured;
    if (i == MAX_PIECES - 1) header.skipped = length;
    if (!send_piece(&header, data) || length == 0) break;
    data += MAX_PIECE;
    header.seq += MAX_PIECE;
    header.flags = flags;
  }
  return 0;
}

static __always_inline enum opening opening_at(__u64 data, __u64 length) {
  __u8 head[16] = {};
  barrier_var(length);
  if (bpf_probe_read_user(head, length < sizeof head ? length : sizeof head, (const void*)data))
    return OPENS_NOTHING;
  return opening_in(head, length);
}

/* Looks at the socket again, since the end of a connection may have gone unseen. False if the stream is not
 * to be followed. */
__noinline int renew(struct stream* stream, const struct stream_key* key, __u32 window, __u64 now) {
  const struct tap_control* settings = get_control();
  if (!stream || !key || !settings) return 0;
  struct tap_route route = {.pid = key->pid};
  const __u64 flow = find_tls_route(key->ssl, &route);
  if (flow != stream->flow) {
    if (stream->flow || stream->window != window || !stream->flags) stream->flags = TAP_WOKEN;
    stream->next[0] = stream->next[1] = now;
    stream->is_ignored = 0;
  } else if (stream->window != window) {
    stream->next[0] += UNRECORDED;
    stream->next[1] += UNRECORDED;
  }
  stream->flow = flow;
  stream->window = window;
  stream->second = now >> TICKS_SHIFT;
  if (!flow || settings->ignored[flow % TAP_FLOW_SLOTS] == flow) stream->is_ignored = 1;
  if (stream->is_ignored) return 0;
  if (!announce(settings->rings, flow, now, &route)) stream->second = 0;
  return 1;
}

__noinline int on_text(const struct call* call, __u64 pid, __u32 length) {
  const struct tap_control* settings = get_control();
  if (!call || !settings) return 0;
  const bool request = (call->writes != 0) == (settings->client_side != 0);
  const struct stream_key key = {call->ssl, pid};
  struct stream* stream = bpf_map_lookup_elem(&streams, &key);
  const __u64 now = bpf_ktime_get_ns();
  const bool is_current =
      stream && stream->window == call->window && stream->second == (__u32)(now >> TICKS_SHIFT);
  if (is_current && stream->is_ignored) return 0;
  /* What else the process encrypts is never copied. */
  if ((!stream || !stream->flow) && (!request || opening_at(call->data, length) == OPENS_NOTHING)) {
    if (stream) stream->flags = 0;
    return 0;
  }
  if (!stream) {
    const struct stream unknown = {};
    bpf_map_update_elem(&streams, &key, &unknown, BPF_ANY);
    stream = bpf_map_lookup_elem(&streams, &key);
    if (!stream) return 0;
  }
  if (!is_current) {
    const __u64 before = stream->flow;
    if (!renew(stream, &key, call->window, now)) return 0;
    if (before && stream->flow != before) {
      /* Another connection has taken its place, and must show for itself what it speaks. */
      stream->flow = stream->second = 0;
      return 0;
    }
  }
  return send_text(stream, call->data, length, request ? 0 : TAP_FROM_SERVER);
}

SEC("uprobe")
int keyheat_call(struct pt_regs* registers) {
  const __u64 cookie = bpf_get_attach_cookie(registers);
  const struct tls_slot* slot = slot_of(cookie);
  if (!slot || bpf_ktime_get_ns() >= slot->until_ns) return 0;
  const struct stream_key key = {PT_REGS_PARM1(registers), cookie >> 32};
  if (cookie & TLS_OPENS) {
    const struct stream fresh = {.window = slot->window, .flags = TAP_FRESH};
    bpf_map_update_elem(&streams, &key, &fresh, BPF_ANY);
  } else if (cookie & TLS_FREES) {
    struct stream* stream = bpf_map_lookup_elem(&streams, &key);
    if (stream && stream->flow && !stream->is_ignored) send_text(stream, 0, 0, TAP_RST);
    bpf_map_delete_elem(&streams, &key);
  } else {
    const __u64 fourth = PT_REGS_PARM4(registers);
    const __u64 fifth = PT_REGS_PARM5(registers);
    struct call call = {key.ssl, PT_REGS_PARM2(registers), 0, slot->window, cookie & TLS_WRITES};
    if (cookie & TLS_COUNT_AT_4) call.count_at = fourth;
    if (cookie & TLS_COUNT_AT_5) call.count_at = fifth;
    const __u64 thread = bpf_get_current_pid_tgid();
    bpf_map_update_elem(&calls, &thread, &call, BPF_ANY);
  }
  return 0;
}

/* Only what a call reports as done is sent, so a write that is cut short or tried again counts once. Where
 * one probed function calls another, the inner return uses up the arguments. */
SEC("uprobe")
int keyheat_return(struct pt_regs* registers) {
  const __u64 cookie = bpf_get_attach_cookie(registers);
  struct tls_slot* slot = slot_of(cookie);
  const __u64 thread = bpf_get_current_pid_tgid();
  struct call* known = bpf_map_lookup_elem(&calls, &thread);
  if (!slot) return 0;
  if (!known || !known->ssl) {
    ++slot->returns;
    return 0;
  }
  const struct call call = *known;
  known->ssl = 0;
  const int result = PT_REGS_RC(registers);
  __u64 length = result;
  if (result <= 0 || call.window != slot->window) return 0;
  if (call.count_at && bpf_probe_read_user(&length, sizeof length, (const void*)call.count_at)) return 0;
  if (length > 0) on_text(&call, cookie >> 32, length);
  return 0;
}

/* Mail servers too begin with "+OK " or "* ". */
static __always_inline bool opens_reply(__u64 data, __u64 length) {
  __u8 head[4];
  if (length < sizeof head || bpf_probe_read_user(head, sizeof head, (const void*)data)) return false;
  if (head[0] == '+') return (head[1] == 'O' && head[3] == '\r') || (head[1] == 'P' && head[3] == 'N');
  return is_resp_type(head[0]) && (is_digit(head[1]) || (head[1] == '-' && head[2] == '1'));
}

/* At the start of a write, and with no return probe: whether this process speaks RESP on the watched side. */
SEC("uprobe")
int keyheat_detect(struct pt_regs* registers) {
  const __u64 cookie = bpf_get_attach_cookie(registers);
  struct tls_slot* slot = slot_of(cookie);
  const struct tap_control* settings = get_control();
  if (!slot || !settings || slot->speaks_resp) return 0;
  const __u64 data = PT_REGS_PARM2(registers);
  const __u32 length = PT_REGS_PARM3(registers);
  const bool fits =
      settings->client_side ? opening_at(data, length) == OPENS_ARRAY : opens_reply(data, length);
  struct tap_route route = {.pid = cookie >> 32};
  const __u64 flow = fits ? find_tls_route(PT_REGS_PARM1(registers), &route) : 0;
  if (!flow) {
    ++slot->foreign_writes;
  } else if (announce(settings->rings, flow, bpf_ktime_get_ns(), &route)) {
    slot->speaks_resp = 1;
  }
  return 0;
}
