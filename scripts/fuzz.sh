#!/usr/bin/env bash
# Runs all fuzz targets side by side for $1 seconds. scripts/test.sh builds them.
set -euo pipefail
cd "$(dirname "$0")/.."

corpus=build-asan/corpus
PYTHONPATH=. /usr/bin/python3 -B tests/fuzz/seeds.py "$corpus"
fuzz() {
  local log=$corpus/$1.log
  mkdir -p "$corpus/$1"
  "build-asan/tests/fuzz_$1" -max_total_time="$2" -max_len=2048 -timeout=10 -artifact_prefix="$corpus/$1-" "$corpus/$1" 2>"$log" ||
    { tail -n 60 "$log" && return 1; }
  echo "$1: $(tail -n 1 "$log")"
}
jobs=() status=0
for source in tests/fuzz/*.cc; do
  fuzz "$(basename "$source" .cc)" "$1" &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || status=1; done
exit "$status"
