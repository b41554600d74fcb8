#compdef allot kubectl-allot
_allot() {
  local -a lines=("${(@f)$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P 1 '-*='
  if [[ $lines[-1] == :0 ]]; then _files; else compadd -- "${(@)lines[1,-2]}"; fi
}
if [[ $funcstack[1] == _allot ]]; then _allot; else compdef _allot allot kubectl-allot; fi
