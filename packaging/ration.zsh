#compdef ration
# Completion for zsh. The candidates come from `ration complete`.
local line word about ret=1
local -a lines typed whole open
typed=("${(@Q)words[1,CURRENT-1]}")
typed=("${(@)typed/#\~\//$HOME/}")
lines=("${(@f)$($typed[1] complete "${(@)typed[2,-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

for line in $lines[2,-1]; do
    word=${line%%$'\t'*} about=${line#*$'\t'}
    line=${${word//\\/\\\\}//:/\\:}${about:+:$about}
    if [[ $word == *= ]]; then open+=($line); else whole+=($line); fi
done
_describe ration whole -- open -S '' && ret=0

[[ $lines[1] == words ]] || compset -P 1 '--*='
case $lines[1] in
files) _files && ret=0 ;;
folders) _files -/ && ret=0 ;;
esac
return ret
