#!/usr/bin/env bash
# Runs both fuzz targets side by side for $1 seconds. scripts/test.sh builds them.
set -euo pipefail
cd "$(dirname "$0")/.."

corpus=build-asan/corpus
PYTHONPATH=. /usr/bin/python3 -B tests/fuzz/seeds.py "$corpus"
fuzz() {
  local log=$corpus/$1.log
  "build-asan/tests/fuzz_$1" -max_total_time="$2" -max_len=2048 -timeout=10 -artifact_prefix="$corpus/$1-" "$corpus/$1" 2>"$log" ||
    { tail -n 60 "$log" && return 1; }
  echo "$1: $(tail -n 1 "$log")"
}
status=0
fuzz frames "$1" &
fuzz resp "$1" || status=1
wait $! || status=1
exit "$status"
