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
struct kernfs_node {
  const char* name;
  __u64 id;
};
struct cgroup {
  struct kernfs_node* kn;
};
struct sock_cgroup_data {
  struct cgroup* cgroup;
};
typedef struct {
  int owned;
} socket_lock_t;
struct sock {
  struct sock_common __sk_common; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
  socket_lock_t sk_lock;
  __u32 sk_max_ack_backlog;
  struct socket* sk_socket;
  struct sock_cgroup_data sk_cgrp_data;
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
struct css_set {
  struct cgroup* dfl_cgrp;
};
struct task_struct {
  int tgid;
  char comm[16];
  struct task_struct* group_leader;
  struct css_set* cgroups;
  struct files_struct* files;
};
#pragma clang attribute pop
