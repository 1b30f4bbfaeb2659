# Turns each command's help into the table of words that completion.bash offers.
function offer(where, words) { printf "_keyheat_words[%s]+=' %s'\n", where, words }

/^== / { command = $2; offer("keyheat", command); offer(command, "--help") }
/^Usage: / && match($0, /[a-z]+(\|[a-z]+)+/) {
  words = substr($0, RSTART, RLENGTH)
  gsub(/\|/, " ", words)
  offer(command, words)
}
/^  --/ { flag = $1; sub(/=.*/, "", flag); offer(command, flag) }
# A description that opens like "masked, full or hashed." lists the flag's values.
match($0, /^      ([a-z]+, )*[a-z]+ or [a-z]+[.:]/) {
  words = substr($0, 7, RLENGTH - 7)
  gsub(/,| or/, "", words)
  offer(command flag, words)
}
