#!/usr/bin/env bash
# Installs what the tests need, then builds, lints and tests. Live capture is tested only as root.
# --full adds the slow suites: guests in qemu, clean trees, a soak, ThreadSanitizer, other versions of the
# libraries' dependencies, and longer fuzzing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

case "${1:-}" in
  "") units=(--gtest_filter='-Slow*') marks=(-m "not slow") fuzz_seconds=15 ;;
  --full) units=() marks=() fuzz_seconds=${FUZZ_SECONDS:-120} ;;
  *) echo "usage: scripts/test.sh [--full]" >&2 && exit 2 ;;
esac
step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }
pytest() { /usr/bin/python3 -B -m pytest -q "$@"; }

step "Tools"
scripts/tools.sh "$@"

step "Release build"
scripts/build.sh -DKEYHEAT_TESTS=ON -DKEYHEAT_WERROR=ON
cmake --build build --parallel "$(nproc)"
scripts/lint.sh --install

step "The Java and Go libraries"
scripts/libraries.sh "$@"

# The system tests mostly wait, so the rest of the cores' time goes to these.
(nice -n 19 scripts/sanitize.sh address --build && nice -n 19 scripts/lint.sh) >build/background.log 2>&1 &
background=$!

step "Unit and system tests"
status=0
build/tests/unit_tests --gtest_brief=1 "${units[@]}" || status=1
pytest "${marks[@]}" | tee build/pytest.log || status=1

step "Lint, and the build with sanitizers"
wait "$background" || { grep -v '^\[[0-9/]*\]' build/background.log && exit 1; }
((status == 0))

step "ASan and UBSan"
scripts/sanitize.sh address

step "Fuzzing"
scripts/fuzz.sh "$fuzz_seconds"

if [[ ${1:-} == --full ]]; then
  step "ThreadSanitizer"
  scripts/sanitize.sh thread
fi

if skipped=$(grep '^SKIPPED' build/pytest.log); then
  step "Nothing failed, but these tests were skipped"
  sed -E 's/^SKIPPED \[([0-9]+)\] [^ ]+ /\1 /' <<<"$skipped" |
    awk '{n = $1; $1 = ""; count[$0] += n} END {for (reason in count) print count[reason] ":" reason}'
  exit 0
fi
step "Passed"
