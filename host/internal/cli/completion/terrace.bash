# Completion for terrace. In ~/.bashrc: eval "$(terrace completion bash)"
_terrace() {
  local word description
  COMPREPLY=()
  while IFS=$'\t' read -r word description; do
    # Bash replaces only what follows the = of --flag=value.
    [[ -n $word ]] && COMPREPLY+=("${word#*=}")
  done <<<"$("${COMP_WORDS[0]}" completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)"
  return 0
}
complete -o default -F _terrace terrace
