#!/usr/bin/env bash
# Writes the man page and the bash completion into a folder, from the binary's own help: describe.sh FOLDER COMMAND...
set -euo pipefail
here=$(dirname "$0")
folder=$1
shift
mkdir -p "$folder"

overview=$("$@" --help)
commands=$(sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p' <<<"$overview")
[[ -n $commands ]] || { echo "Cannot find the commands in the output of: $* --help" >&2 && exit 1; }
helps=$(for command in $commands; do echo "== $command" && "$@" "$command" --help || exit; done)

{
  echo ".TH KEYHEAT 1 \"\" \"$("$@" --version)\""
  sed -n '1,/^\.SH COMMANDS/p' "$here/man-frame.roff"
  sed 's/\\/\\e/g; s/-/\\-/g' <<<"$helps" | awk -f "$here/man.awk"
  sed '1,/^\.SH COMMANDS/d' "$here/man-frame.roff"
} | gzip -9n >"$folder/keyheat.1.gz"

{
  cat "$here/completion.bash"
  awk -f "$here/completion.awk" <<<"$helps"
} >"$folder/keyheat.bash"
