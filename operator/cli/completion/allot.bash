# Bash's own words are split at "=", ":" and "@", and only the last part of one is replaced, unquoted.
_allot() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  mapfile -t COMPREPLY < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  ((${#COMPREPLY[@]})) || return 0
  [[ ${COMPREPLY[-1]} == :0 ]] && compopt -o default
  unset 'COMPREPLY[-1]'
  local value=${words[-1]#-*=} kept='' i
  [[ $value == *@* && $COMP_WORDBREAKS == *@* ]] && kept=${value%@*}
  [[ ${value#"$kept"} == *:* ]] && kept=${value%:*}:
  for i in "${!COMPREPLY[@]}"; do printf -v "COMPREPLY[i]" %q "${COMPREPLY[i]#"$kept"}"; done
}
complete -F _allot allot kubectl-allot
