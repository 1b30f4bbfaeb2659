#!/usr/bin/env bash
# Installs what the build needs and leaves the release binary at build/keyheat. Arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

need_packages g++ clang cmake ninja-build pkg-config libbpf-dev libpcap-dev libcap-dev zlib1g-dev libssl-dev \
  prometheus-cpp-dev libgflags-dev libabsl-dev libfmt-dev libxxhash-dev libutf8proc-dev libyaml-cpp-dev \
  nlohmann-json3-dev libmicrohttpd-dev libcurl4-openssl-dev libhiredis-dev libelf-dev libncurses-dev esbuild \
  libarchive-dev libzstd-dev liblzma-dev liblz4-dev libbz2-dev libsqlite3-dev libgnutls28-dev libcrypt-dev
[[ " $* " != *" -DKEYHEAT_DPDK=ON "* ]] || need_packages libdpdk-dev

cmake -S . -B build -G Ninja --log-level=WARNING "$@" >/dev/null
cmake --build build --target keyheat --parallel "$(nproc)"
