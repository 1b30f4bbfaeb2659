#!/usr/bin/env bash
# Copies the installed keyheat and just what it loads into a folder, which becomes the image: runtime_root.sh FOLDER
set -euo pipefail
root=$1
mkdir -p "$root"/{etc,var/lib/keyheat,var/lib/dpkg/status.d}

mapfile -t libraries < <(ldd /usr/bin/keyheat | grep -o '/[^ ]*')
files=(/usr/bin/keyheat "${libraries[@]}" /etc/os-release /etc/ssl/certs/ca-certificates.crt)
cp --parents --dereference "${files[@]}" "$root"
# OpenSSL's default authorities, and the terminals that `keyheat top` may meet.
mkdir -p "$root/usr/lib/ssl"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
cp --recursive --dereference "$(dpkg -L ncurses-base | grep 'lib/terminfo$\|share/terminfo$' | sort | head -1)" "$root/etc/terminfo"
grep '^root:' /etc/passwd >"$root/etc/passwd"

# Each package's record and licence, where vulnerability scanners look for them.
for package in ca-certificates ncurses-base $(
  for file in /usr/bin/keyheat "${libraries[@]}"; do dpkg -S "*/$(basename "$(realpath "$file")")"; done | cut -d: -f1 | sort -u
); do
  dpkg -s "$package" >"$root/var/lib/dpkg/status.d/$package"
  install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
done
cp --parents --recursive /usr/share/common-licenses /usr/lib/locale/C.utf8 "$root"
