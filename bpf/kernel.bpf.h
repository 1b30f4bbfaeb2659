/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The few kernel fields that are read; libbpf relocates them for the running kernel. */
#pragma once

#include <linux/in6.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
  unsigned int inum;
};
struct net {
  struct ns_common ns;
  __u64 net_cookie; /* Unlike the inode's number, it is never used again. */
};
typedef struct {
  struct net* net;
} possible_net_t;
struct sock_common {
  __u32 skc_daddr;
  __u32 skc_rcv_saddr;
  __u16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  possible_net_t skc_net;
  struct in6_addr skc_v6_daddr;
  struct in6_addr skc_v6_rcv_saddr;
};
struct sock {
  struct sock_common __sk_common; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
  __u32 sk_max_ack_backlog;
  struct socket* sk_socket;
};
struct file {
  const struct cred* f_cred;
  void* private_data;
};
struct socket {
  struct file* file;
  struct sock* sk;
};
struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct task_struct {
  struct files_struct* files;
};
#pragma clang attribute pop
