/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Announces a connection's route, and the program that uses it. */
#pragma once

#include "bpf/kernel.bpf.h"
#include "bpf/ring.bpf.h"

#include <bpf/bpf_core_read.h>

/* The agent clears it for a kernel in lockdown, which lets no program read a task. */
const volatile __u32 reads_tasks SEC(".rodata.tasks") = 1;

static __always_inline __u32 current_pid(void) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  return reads_tasks ? BPF_CORE_READ(task, tgid) : 0;
}

/* The process that sends an outgoing packet, or 0. A packet may leave in any task's time, but while a
 * socket is locked by its user, only that task sends on it. */
__noinline __u32 sender_of(struct __sk_buff* skb) {
  struct bpf_sock* sk = socket_of(skb);
  struct sock* kernel = sk ? (struct sock*)bpf_skc_to_tcp_sock(sk) : 0;
  return kernel && kernel->sk_lock.owned ? current_pid() : 0;
}

/* With TAP_PROGRAM among the `flags`, the program is the current one. */
static __always_inline bool announce(__u32 index, __u64 flow, __u64 time_ns, const struct tap_route* route,
                                     __u16 flags, __u32 skipped) {
  void* ring = bpf_map_lookup_elem(&rings, &index);
  struct {
    struct tap_record record;
    struct tap_route route;
    struct tap_program program;
  }* whole = ring ? bpf_ringbuf_reserve(ring, sizeof *whole, 0) : 0;
  if (!whole) {
    count_drop(index);
    return false;
  }
  whole->record =
      (struct tap_record){.flow = flow, .time_ns = time_ns, .skipped = skipped, .flags = flags | TAP_ROUTE};
  whole->route = *route;
  if (reads_tasks && flags & TAP_PROGRAM) {
    struct task_struct* task = (struct task_struct*)bpf_get_current_task();
    BPF_CORE_READ_STR_INTO(&whole->program.name, task, group_leader, comm);
    bpf_probe_read_kernel_str(whole->program.cgroup, sizeof whole->program.cgroup,
                              BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));
  }
  bpf_ringbuf_submit(whole, BPF_RB_NO_WAKEUP);
  return true;
}
