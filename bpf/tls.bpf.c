/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The TLS probes, in OpenSSL and in Go's crypto/tls. They only read. */
#include <asm/ptrace.h>

#include "bpf/tls_stream.bpf.h"

#include <bpf/bpf_tracing.h>

char program_license[] SEC("license") = "GPL";

struct call {
  __u64 ssl;
  __u64 data;
  __u64 count_at;
  __u32 window;
  __u32 writes;
};

/* By thread: the arguments of the OpenSSL call that it is in. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, struct call);
} calls SEC(".maps");

/* Go has no return probe, which would crash a stack that moves. A function's probe is on the branch of its
 * stack check, where the arguments are in their first registers. Read's is on the call that copies the text
 * out, whose source and count are in those same two. False if there is nothing to record. */
static __always_inline bool read_go_call(struct pt_regs* registers, union tls_cookie cookie,
                                         struct text* text) {
#ifdef __TARGET_ARCH_x86
  enum { CARRY_OR_ZERO = 0x41 };
  const volatile struct pt_regs* values = registers;
  __u64 conn = values->rax;
  text->data = values->rbx;
  text->length = values->rcx;
  if (cookie.of.receiver_at) {
    conn = user_word(values->rsp + cookie.of.receiver_at, 0);
  } else if (values->eflags & CARRY_OR_ZERO) {
    return false; /* The stack grows, and the function starts again. */
  }
  text->socket = socket_of_go(conn);
#endif
  return text->socket;
}

static __always_inline void on_go_call(struct pt_regs* registers, union tls_cookie cookie,
                                       const struct tls_slot* slot) {
  struct text text = {
      .key.pid = cookie.of.pid, .slot = cookie.of.slot, .writes = cookie.of.point & TLS_WRITES};
  struct tap_route route = {};
  if (!read_go_call(registers, cookie, &text)) return;
  text.key.connection = find_tls_route(text.socket, &route);
  if (!text.key.connection) return;
  if (cookie.of.point & TLS_OPENS) {
    on_open(&text.key, slot, BPF_NOEXIST); /* The first Write may be what starts the handshake. */
  } else if (cookie.of.point & TLS_FREES) {
    on_close(&text.key);
  } else if (text.length > 0) {
    on_text(&text);
  }
}

SEC("uprobe")
int keyheat_call(struct pt_regs* registers) {
  const union tls_cookie cookie = {bpf_get_attach_cookie(registers)};
  const struct tls_slot* slot = slot_at(cookie.of.slot);
  if (!slot || bpf_ktime_get_ns() >= slot->until_ns) return 0;
  const struct stream_key key = {PT_REGS_PARM1(registers), cookie.of.pid};
  if (cookie.of.point & TLS_GO) {
    on_go_call(registers, cookie, slot);
  } else if (cookie.of.point & TLS_OPENS) {
    on_open(&key, slot, BPF_ANY);
  } else if (cookie.of.point & TLS_FREES) {
    on_close(&key);
  } else {
    const __u64 fourth = PT_REGS_PARM4(registers);
    const __u64 fifth = PT_REGS_PARM5(registers);
    struct call call = {key.connection, PT_REGS_PARM2(registers), 0, slot->window,
                        cookie.of.point & TLS_WRITES};
    if (cookie.of.point & TLS_COUNT_AT_4) call.count_at = fourth;
    if (cookie.of.point & TLS_COUNT_AT_5) call.count_at = fifth;
    const __u64 thread = bpf_get_current_pid_tgid();
    bpf_map_update_elem(&calls, &thread, &call, BPF_ANY);
  }
  return 0;
}

/* Only what a call reports as done is sent, so a write that is cut short or tried again counts once. Where
 * one probed function calls another, the inner return uses up the arguments. */
SEC("uprobe")
int keyheat_return(struct pt_regs* registers) {
  const union tls_cookie cookie = {bpf_get_attach_cookie(registers)};
  struct tls_slot* slot = slot_at(cookie.of.slot);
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
  if (result <= 0 || call.window != slot->window) return 0;
  const struct text text = {.key = {call.ssl, cookie.of.pid},
                            .data = call.data,
                            .length = call.count_at ? user_word(call.count_at, 0) : result,
                            .slot = cookie.of.slot,
                            .writes = call.writes};
  if (text.length > 0) on_text(&text);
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
  const union tls_cookie cookie = {bpf_get_attach_cookie(registers)};
  struct tls_slot* slot = slot_at(cookie.of.slot);
  const struct tap_control* settings = get_control();
  if (!slot || !settings) return 0;
  const __u64 ssl = PT_REGS_PARM1(registers);
  struct text text = {.data = PT_REGS_PARM2(registers), .length = PT_REGS_PARM3(registers)};
  const bool is_go = cookie.of.point & TLS_GO;
  const bool fits = (!is_go || read_go_call(registers, cookie, &text)) &&
                    (settings->client_side ? opening_at(text.data, text.length) == OPENS_ARRAY
                                           : opens_reply(text.data, text.length));
  if (fits && !is_go) text.socket = socket_of_ssl(ssl);
  struct tap_route route = {.pid = cookie.of.pid};
  const __u64 flow = fits ? find_tls_route(text.socket, &route) : 0;
  if (flow ? announce_stream(flow, &route) : fits && !text.socket && bio_of(ssl, BIO_TYPE_MEMORY)) {
    slot->speaker = current_pid();
  } else {
    ++slot->foreign_writes;
  }
  return 0;
}

SEC("cgroup_skb/egress")
int keyheat_tags(struct __sk_buff* skb) {
  on_packet(skb);
  return 1;
}
