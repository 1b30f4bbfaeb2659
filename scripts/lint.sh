#!/usr/bin/env bash
# Format and lint checks for every language. It needs the build that scripts/test.sh configures.
# With --install it only installs the linters.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

# From version 21 on, clang-tidy skips system headers and is several times faster.
tidy=clang-tidy-22
apt-cache show "$tidy" >/dev/null 2>&1 || tidy=clang-tidy-19
need_packages git clang-format-19 "$tidy" flake8 mypy shellcheck lua-check
[[ ${1:-} != --install ]] || exit 0
files() { git ls-files --cached --others --exclude-standard "$@"; }

files '*.cc' '*.h' '*.c' | xargs clang-format-19 --dry-run --Werror
files '*.sh' .ci/run packaging/completion.bash 'packaging/debian/p*' | xargs shellcheck -x
/usr/bin/python3 -m flake8
/usr/bin/python3 -m mypy --cache-dir "$cache/mypy" bench examples scripts testbed
luacheck -q --std lua51 --read-globals redis cjson struct KEYS ARGV -- fleet/store/fleet.lua
(cd ui/page && npm run --silent lint)
for folder in tests/clients tests/tls_clients; do (cd "$folder" && npx --no-install eslint .); done
(cd tests/tls_clients && diff <(gofmt -d .) /dev/null && go vet .)
/usr/bin/python3 -B scripts/check_includes.py
/usr/bin/python3 -B scripts/tidy.py "$tidy" "$cache/tidy"
