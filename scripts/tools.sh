#!/usr/bin/env bash
# Installs what the tests need. With --full it also fetches three kernels and builds the images of the slow tests.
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
command -v go >/dev/null || need_packages golang-go
/usr/bin/python3 -B -m testbed.tls_apps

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
from_conda node24 nodejs=24
if apt-cache show golang-1.19-go >/dev/null 2>&1; then unpack_packages "$cache/unpacked" golang-1.19-{go,src}; fi
need_packages debootstrap debian-archive-keyring buildah e2fsprogs qemu-system-{x86,arm} busybox-static cpio kmod
unpack_kernel() {
  local kernel
  kernel=$(apt-cache search --names-only "^linux-image-$2\\..*[0-9]-amd64\$" | cut -d' ' -f1 | sort -V | tail -1)
  [[ -z $kernel ]] || unpack_packages "$1" "$kernel"
}
unpack_kernel "$cache/unpacked" 6.1
unpack_kernel "$cache/deploy/kernel" 6.12 # For the TLS probes.
# Linux 5.10 is in Debian 11, which gets package lists of its own.
if ! compgen -G "$cache/unpacked/boot/vmlinuz-5.10.*" >/dev/null; then
  (
    old=$cache/bullseye
    mkdir -p "$old"/{lists/partial,parts}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bullseye main" \
      >"$old/sources.list"
    printf '%s "%s";\n' Dir::State::Lists "$old/lists" Dir::Etc::SourceList "$old/sources.list" \
      Dir::Etc::SourceParts "$old/parts" >"$old/apt.conf"
    export APT_CONFIG=$old/apt.conf
    apt-get update -qq
    unpack_kernel "$cache/unpacked" 5.10
  )
fi
if ((EUID == 0)); then
  /usr/bin/python3 -B -m testbed.images
  /usr/bin/python3 -B -m testbed.arm64
fi
