# Bash completion for keyheat. describe.sh appends the words.
declare -gA _keyheat_words=([keyheat]='--help --version')

_keyheat() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} where=${COMP_WORDS[1]}
  # Bash splits --flag=value into three words.
  if ((COMP_CWORD == 1)); then
    where=keyheat
  elif [[ $word == = ]]; then
    where+=$before word=
  elif [[ $before == = ]]; then
    where+=${COMP_WORDS[COMP_CWORD - 2]}
  elif [[ $before == --* && $word != -* ]]; then
    where+=$before
  fi
  mapfile -t COMPREPLY < <(compgen -W "${_keyheat_words[$where]:-}" -- "$word")
  # With no dash typed, a command that takes files gets file names.
  [[ $word == -* ]] || mapfile -t COMPREPLY < <(printf '%s\n' "${COMPREPLY[@]}" | grep '^[a-z]')
}
complete -o default -F _keyheat keyheat
