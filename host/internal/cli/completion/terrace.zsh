#compdef terrace
# Completion for terrace. In ~/.zshrc, after compinit: eval "$(terrace completion zsh)"
_terrace() {
  local -a candidates
  candidates=(${(f)"$("${words[1]}" completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( ${#candidates} )); then
    candidates=("${(@)candidates/$'\t'/:}")
    _describe terrace candidates
  else
    compset -P '-*='
    _files
  fi
}
if [[ ${funcstack[1]} == _terrace ]]; then
  _terrace "$@"
else
  compdef _terrace terrace
fi
