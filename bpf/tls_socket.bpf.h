/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* From a TLS library's connection to its socket. */
#pragma once

#include "bpf/ends.bpf.h"
#include "bpf/kernel.bpf.h"

#include <bpf/bpf_core_read.h>

enum {
  FAMILY_IPV4 = 2,
  FAMILY_IPV6 = 10,
  BIO_TYPE_MEMORY = 0x401,
  BIO_TYPE_SOCKET = 0x505,
  NEAR_WORDS = 13,
  GO_WRAPPERS = 4,
};

static __always_inline __u64 user_word(__u64 address, __u32 index) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof word, (const void*)(address + index * sizeof word));
  return word;
}

/* OpenSSL's structures are private and change with its versions, so this looks for the one thing that is
 * public: the type in a BIO's method. In 1.1 the method comes first in a BIO; in 3 it is second. Returns the
 * method's address within the BIO, or 0 if it is no BIO of that type. */
__noinline __u64 as_bio(__u64 bio, int type) {
  if (bio < 4096) return 0;
  if ((int)user_word(user_word(bio, 1), 0) == type) return bio + 8;
  return (int)user_word(user_word(bio, 0), 0) == type ? bio : 0;
}

/* Among an SSL's first words are the BIO that it reads and then the one that it writes. Returns the latter,
 * as as_bio() does. */
__noinline __u64 bio_of(__u64 ssl, int type) {
  for (int i = 2; i < NEAR_WORDS; i++) {
    const __u64 bio = as_bio(user_word(ssl, i), type);
    if (bio) return type == BIO_TYPE_SOCKET ? bio : as_bio(user_word(ssl, i + 1), type);
  }
  return 0;
}

/* The last 8 bytes that an SSL has written to memory, which are of a record's authentication tag and so as
 * good as unique. If a layout is not as expected, they are bytes that no packet ends with. */
__noinline __u64 last_tag_of(__u64 ssl) {
  const __u64 state = user_word(bio_of(ssl, BIO_TYPE_MEMORY), 7);
  /* OpenSSL's own has two BUF_MEMs, each a length and the bytes. After a write they end at one place. */
  const __u64 all = user_word(state, 0);
  const __u64 unread = user_word(state, 1);
  const __u64 end = user_word(all, 1) + user_word(all, 0);
  if (end == user_word(unread, 1) + user_word(unread, 0)) return user_word(end - 8, 0);
  /* Node.js's NodeBIO has a ring of buffers, and ends with the one that it writes to. */
  const __u64 head = user_word(state, 7);
  const __u64 written = user_word(head, 2);
  return written >= 8 ? user_word(user_word(head, 5) + written - 8, 0) : 0;
}

static __always_inline struct socket* socket_at(int descriptor) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  if (descriptor < 0 || descriptor >= BPF_CORE_READ(table, max_fds)) return 0;
  struct file** files = BPF_CORE_READ(table, fd);
  struct file* file = 0;
  bpf_probe_read_kernel((void*)&file, sizeof(void*), (const void*)(files + descriptor));
  struct socket* socket = BPF_CORE_READ(file, private_data);
  return file && BPF_CORE_READ(socket, file) == file ? socket : 0;
}

/* The address of the kernel's socket, or 0 if the SSL is not on one. */
__noinline __u64 socket_of_ssl(__u64 ssl) {
  const __u64 bio = bio_of(ssl, BIO_TYPE_SOCKET);
  struct socket* socket = bio ? socket_at((int)user_word(bio, 6)) : 0;
  return socket ? (__u64)BPF_CORE_READ(socket, sk) : 0;
}

/* The same for a tls.Conn. It starts with a net.Conn, which is a net.TCPConn or a wrapper that starts with
 * another net.Conn. What is taken for the TCPConn's netFD must name the local port that its descriptor has.
 */
__noinline __u64 socket_of_go(__u64 conn) {
  for (int i = 0; i < GO_WRAPPERS; i++) {
    conn = user_word(conn, 1);
    struct {
      __u64 lock[2];
      __s64 descriptor;
      __u64 polling[4];
      __u64 family;
      __u64 others[5];
      __u64 local_address;
    } fd;
    if (bpf_probe_read_user(&fd, sizeof fd, (const void*)user_word(conn, 0))) continue;
    struct socket* socket =
        fd.family == FAMILY_IPV4 || fd.family == FAMILY_IPV6 ? socket_at((int)fd.descriptor) : 0;
    struct sock* sk = socket ? BPF_CORE_READ(socket, sk) : 0;
    if (sk && BPF_CORE_READ(sk, __sk_common.skc_num) == user_word(fd.local_address, 3)) return (__u64)sk;
  }
  return 0;
}

/* The flow of the socket at `address`, or 0 if it is closed, not TCP, the other side's, or on an excluded
 * port. */
__noinline __u64 find_tls_route(__u64 address, struct tap_route* route) {
  const struct tap_control* settings = get_control();
  struct sock* sk = (struct sock*)address;
  struct socket* socket = sk ? BPF_CORE_READ(sk, sk_socket) : 0;
  if (!route || !settings || !socket) return 0;
  struct ends ends = {.local_port = BPF_CORE_READ(sk, __sk_common.skc_num),
                      .remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport)),
                      .netns = BPF_CORE_READ(sk, __sk_common.skc_net.net, net_cookie)};
  const unsigned short family = BPF_CORE_READ(sk, __sk_common.skc_family);
  if (family == FAMILY_IPV4) {
    map_ipv4(ends.local, BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr));
    map_ipv4(ends.remote, BPF_CORE_READ(sk, __sk_common.skc_daddr));
  } else if (family == FAMILY_IPV6) {
    BPF_CORE_READ_INTO(&ends.local, sk, __sk_common.skc_v6_rcv_saddr);
    BPF_CORE_READ_INTO(&ends.remote, sk, __sk_common.skc_v6_daddr);
  } else {
    return 0;
  }
  /* An accepted socket inherits its listener's backlog. */
  const bool serves = BPF_CORE_READ(sk, sk_max_ack_backlog) != 0;
  if (serves == (settings->client_side != 0)) return 0;
  orient(&ends, !serves, route);
  if (serves) {
    route->cgroup = BPF_CORE_READ(sk, sk_cgrp_data.cgroup, kn, id);
    route->process = (__u64)BPF_CORE_READ(socket, file, f_cred);
  }
  __u32 port = route->server_port;
  barrier_var(port);
  return settings->ports[port & 0xffff] == TAP_PORT_EXCLUDED ? 0 : flow_of(&ends);
}
