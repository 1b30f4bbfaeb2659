#!/usr/bin/env bash
# Installs what the tests need. With --full it also fetches two kernels and builds the images of the slow tests.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

need_packages ccache libgtest-dev libclang-rt-dev libdpdk-dev python3-pytest python3-redis python3-rq python3-yaml redis-tools \
  tcpdump wireshark-common iproute2 nftables openssl libyaml-0-2 tmux python3-selenium dpkg-dev file man-db \
  zstd xz-utils bzip2 lz4
# On Ubuntu, Chromium is only a snap, and the page's tests are skipped.
if apt-cache show chromium-driver 2>/dev/null | grep '^Version' >/dev/null; then need_packages chromium chromium-driver; fi
unpack_packages "$cache/unpacked" prometheus prometheus-alertmanager nutcracker
[[ -e $cache/unpacked/usr/bin/promtool ]] || unpack_packages "$cache/unpacked" promtool

command -v npm >/dev/null || need_packages npm
for folder in tests/clients ui/page monitoring; do
  (cd "$folder" && npm install --silent --no-package-lock --no-audit --no-fund)
done

# The tests that need these are skipped without them.
from_conda() {
  if command -v micromamba >/dev/null && [[ ! -d $cache/$1/bin ]]; then
    micromamba create -q -y -p "$cache/$1" -c conda-forge "${@:2}" >/dev/null
  fi
}
from_conda redis-server "redis-server>=8"
from_conda valkey-server "valkey-server>=9"
from_conda kvrocks kvrocks
from_conda redis-py "redis-py>=5"
from_conda redis-openssl1 redis-server=6.2 openssl=1.1.1
from_conda kubernetes kubernetes-{server,node,client}=1.34 kubernetes-helm etcd

[[ ${1:-} == --full ]] || exit 0
need_packages debootstrap debian-archive-keyring buildah e2fsprogs qemu-system-{x86,arm} busybox-static cpio kmod
unpack_kernel() {
  local kernel
  kernel=$(apt-cache search --names-only "^linux-image-$2\\..*[0-9]-amd64\$" | cut -d' ' -f1 | sort -V | tail -1)
  [[ -z $kernel ]] || unpack_packages "$1" "$kernel"
}
unpack_kernel "$cache/unpacked" 6.1
unpack_kernel "$cache/deploy/kernel" 6.12 # For the TLS probes.
if ((EUID == 0)); then
  /usr/bin/python3 -B -m testbed.images
  /usr/bin/python3 -B -m testbed.arm64
fi
