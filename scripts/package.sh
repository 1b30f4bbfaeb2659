#!/usr/bin/env bash
# Builds the Debian package, build/keyheat_VERSION_ARCHITECTURE.deb. Arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

need_packages dpkg-dev file
scripts/build.sh "$@"
cd build
rm -f keyheat_*.deb
cpack
