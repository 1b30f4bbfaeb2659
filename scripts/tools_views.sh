# shellcheck shell=bash
# Sourced by scripts/test.sh, after scripts/packages.sh: what the tests and linters of the views need.

need_packages tmux python3-selenium
# On Ubuntu, Chromium is only a snap, and the page's tests are skipped.
if apt-cache show chromium-driver 2>/dev/null | grep '^Version' >/dev/null; then need_packages chromium chromium-driver; fi
(cd ui/page && npm install --silent --no-package-lock --no-audit --no-fund)
