#!/usr/bin/env bash
# Builds with the `address` (and undefined-behaviour) or the `thread` sanitizer, and runs the tests that suit it.
# With --build it only builds, and with --full it runs more tests. scripts/tools.sh installs what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  address)
    # This is also the build that has DPDK and the fuzz targets.
    folder=build-asan options=("-DKEYHEAT_SANITIZE=address,undefined" -DKEYHEAT_FUZZ=ON -DKEYHEAT_DPDK=ON)
    tests=(dpdk files key_positions scan monitoring pod_names sizes) units='*'
    export KEYHEAT_HAS_DPDK=1
    ;;
  thread)
    folder=build-tsan options=(-DKEYHEAT_SANITIZE=thread)
    tests=(fleet live_counts monitoring verdicts) units='HubTest.*:Library.*:HotCache*:Member*:Invalidation.*'
    if [[ ${2:-} == --full ]]; then tests+=(http_readers pod_names tls top) units='*'; fi
    # The sanitizer has a thread of its own, which keeps the capabilities.
    export TSAN_OPTIONS=halt_on_error=1 PYTEST_ADDOPTS="-k 'not least_privilege'"
    ;;
  *) echo "usage: scripts/sanitize.sh address|thread [--build|--full]" >&2 && exit 2 ;;
esac
cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ -DKEYHEAT_TESTS=ON -DKEYHEAT_WERROR=ON \
  "${options[@]}" >/dev/null
cmake --build "$folder" --parallel "$(nproc)" --target keyheat unit_tests fuzzers
[[ ${2:-} != --build ]] || exit 0

"$folder/tests/unit_tests" --gtest_brief=1 --gtest_filter="$units:-Slow*"
files=("${tests[@]/#/tests/system/test_}")
KEYHEAT_BINARY=$PWD/$folder/keyheat /usr/bin/python3 -B -m pytest -q -m "not slow" "${files[@]/%/.py}"
