#!/usr/bin/env bash
# Installs what the tests need, then builds, lints and tests. Live capture is tested only as root.
# With --full it also boots Linux 6.1 in qemu, checks accuracy on ten million keys, and fuzzes for longer.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

case "${1:-}" in
  "") units=(--gtest_filter='-Slow*') marks=(-m "not slow") fuzz_seconds=15 ;;
  --full) units=() marks=() fuzz_seconds=${FUZZ_SECONDS:-120} ;;
  *) echo "usage: scripts/test.sh [--full]" >&2 && exit 2 ;;
esac
step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

step "Tools"
need_packages ccache libgtest-dev libclang-rt-dev python3-pytest python3-redis redis-tools tcpdump wireshark-common \
  iproute2 nftables openssl libyaml-0-2 libdpdk-dev
command -v npm >/dev/null || need_packages npm
unpack_packages "$cache/unpacked" prometheus prometheus-alertmanager nutcracker
[[ -e $cache/unpacked/usr/bin/promtool ]] || unpack_packages "$cache/unpacked" promtool
(cd tests/clients && npm install --silent --no-package-lock --no-audit --no-fund)
if command -v micromamba >/dev/null; then
  for package in "redis-server>=8" "valkey-server>=9" "redis-py>=5"; do
    [[ -d $cache/${package%>*}/bin ]] || micromamba create -q -y -p "$cache/${package%>*}" -c conda-forge "$package" >/dev/null
  done
  [[ -d $cache/redis-openssl1/bin ]] ||
    micromamba create -q -y -p "$cache/redis-openssl1" -c conda-forge redis-server=6.2 openssl=1.1.1 >/dev/null
fi
source scripts/tools_views.sh
source scripts/tools_deploy.sh
if [[ ${1:-} == --full ]]; then
  need_packages qemu-system-x86 busybox-static cpio kmod
  kernel=$(apt-cache search --names-only '^linux-image-6\.1\..*[0-9]-amd64$' | cut -d' ' -f1 | sort -V | tail -1)
  [[ -z $kernel ]] || unpack_packages "$cache/unpacked" "$kernel"
fi

step "Release build"
scripts/build.sh -DKEYHEAT_TESTS=ON -DKEYHEAT_WERROR=ON
cmake --build build --parallel "$(nproc)"

step "Unit and system tests"
build/tests/unit_tests --gtest_brief=1 "${units[@]}"
/usr/bin/python3 -B -m pytest -q "${marks[@]}"

step "Lint"
scripts/lint.sh

step "ASan and UBSan"
cmake -S . -B build-asan -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ -DKEYHEAT_TESTS=ON -DKEYHEAT_WERROR=ON \
  -DKEYHEAT_SANITIZE=address,undefined -DKEYHEAT_FUZZ=ON -DKEYHEAT_DPDK=ON >/dev/null
cmake --build build-asan --parallel "$(nproc)" --target keyheat unit_tests fuzzers
build-asan/tests/unit_tests --gtest_brief=1 --gtest_filter='-Slow*'
KEYHEAT_BINARY=$PWD/build-asan/keyheat KEYHEAT_HAS_DPDK=1 \
  /usr/bin/python3 -B -m pytest -q tests/system/test_{dpdk,files,http_readers,top,key_positions,scan,monitoring}.py

step "Fuzzing"
scripts/fuzz.sh "$fuzz_seconds"
step "Passed"
