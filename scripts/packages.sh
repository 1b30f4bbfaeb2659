# shellcheck shell=bash
# Sourced by the other scripts: installs the Debian or Ubuntu packages that are missing.

need_packages() {
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  if ! { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; } >/dev/null; then
    echo "Cannot install them. As root on Debian 12 or Ubuntu 24.04, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# For packages that would start a service or change the boot: unpacks them under $1.
unpack_packages() {
  local root=$1 package
  shift
  for package in "$@"; do
    [[ -e $root/.$package ]] && continue
    mkdir -p "$root"
    (cd "$root" && apt-get download -qq "$package" 2>/dev/null && dpkg -x "$package"_*.deb . && rm "$package"_*.deb && touch ".$package") || {
      echo "Cannot download $package; run apt-get update and try again" >&2
      return 1
    }
  done
}

cache=${KEYHEAT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keyheat}
export KEYHEAT_CACHE=$cache
