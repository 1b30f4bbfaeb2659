#!/usr/bin/env bash
# Builds with the `address` (and undefined-behaviour) or the `thread` sanitizer, and runs the tests that suit it.
# With --build it only builds. scripts/tools.sh installs what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  address)
    # This is also the build that has DPDK and the fuzz targets.
    folder=build-asan options=("-DKEYHEAT_SANITIZE=address,undefined" -DKEYHEAT_FUZZ=ON -DKEYHEAT_DPDK=ON)
    tests=(dpdk files key_positions scan scan_keyspace monitoring pod_names sizes)
    export KEYHEAT_HAS_DPDK=1
    ;;
  thread)
    folder=build-tsan options=(-DKEYHEAT_SANITIZE=thread)
    tests=(fleet history http_readers live_counts monitoring pod_names tls top verdicts watch)
    # The sanitizer has a thread of its own, which keeps the capabilities.
    export TSAN_OPTIONS=halt_on_error=1 PYTEST_ADDOPTS="-k 'not least_privilege'"
    ;;
  *) echo "usage: scripts/sanitize.sh address|thread [--build]" >&2 && exit 2 ;;
esac
cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ -DKEYHEAT_TESTS=ON -DKEYHEAT_WERROR=ON \
  "${options[@]}" >/dev/null
cmake --build "$folder" --parallel "$(nproc)" --target keyheat unit_tests fuzzers
[[ ${2:-} != --build ]] || exit 0

"$folder/tests/unit_tests" --gtest_brief=1 --gtest_filter='-Slow*'
files=("${tests[@]/#/tests/system/test_}")
KEYHEAT_BINARY=$PWD/$folder/keyheat /usr/bin/python3 -B -m pytest -q -m "not slow" "${files[@]/%/.py}"
