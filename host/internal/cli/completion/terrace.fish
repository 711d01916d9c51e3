# Completion for terrace. In ~/.config/fish/config.fish: terrace completion fish | source
function __terrace_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l candidates ($words[1] completion fish -- $words[2..-1] "$typed" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else if set -l parts (string match -r -- '^(-[^=]+=)(.*)' "$typed")
        __fish_complete_path "$parts[3]" | string replace -r -- '^' "$parts[2]"
    else
        __fish_complete_path "$typed"
    end
end
complete -c terrace -f -a '(__terrace_complete)'
