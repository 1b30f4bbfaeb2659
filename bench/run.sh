#!/usr/bin/env bash
# Prints the tables of docs/performance.md. It needs root, two cores and 5 GB of disk for its recordings.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

((EUID == 0)) || { echo "The benchmarks capture live traffic in a namespace of their own; run them as root." >&2 && exit 1; }
scripts/tools.sh
need_packages tshark
scripts/build.sh -DKEYHEAT_TESTS=ON >&2
cmake --build build --target load workers dpdk_bench cached_get shop >&2
exec /usr/bin/python3 -B -m bench "$@"
