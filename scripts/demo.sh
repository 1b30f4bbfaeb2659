#!/usr/bin/env bash
# Builds keyheat, hides one of each problem in a private Redis, and shows the verdicts.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

scripts/build.sh
need_packages python3 redis-tools
exec /usr/bin/python3 -B -m testbed.demo
