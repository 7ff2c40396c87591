# Completion for bash. The candidates come from `ration complete`.
_ration() {
    local cur prev words cword paths word
    _init_completion -n =: || return
    words=("${words[@]/#\~\//$HOME/}")
    # Readline replaces only what follows the last = or :.
    local kept=${cur%"${cur##*[=:]}"} found=()
    {
        read -r paths
        while IFS=$'\t' read -r word _; do found+=("${word#"$kept"}"); done
    } < <("${words[0]}" complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)

    [[ $cur != --*=* ]] || cur=${cur#*=}
    case $paths in
    files) _filedir ;;
    folders) _filedir -d ;;
    esac
    for word in "${found[@]}"; do
        printf -v word %q "$word"
        COMPREPLY+=("$word")
    done
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}
complete -F _ration ration
