# Completion for fish. The candidates come from `ration complete`.
function __ration_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process | string replace --regex '^~/' $HOME/)
    set -l typed (commandline --cut-at-cursor --current-token)
    set -l program $words[1]
    set --erase words[1]
    set -l lines ($program complete $words "$typed" 2>/dev/null)
    set -l option (string match --regex -- '^--[^=]*=' "$typed")
    set -l path (string replace --regex -- '^--[^=]*=' '' "$typed")
    switch "$lines[1]"
        case files
            printf '%s\n' "$option"(__fish_complete_path "$path")
        case folders
            printf '%s\n' "$option"(__fish_complete_directories "$path")
    end
    string join -- \n $lines[2..]
end

complete --command ration --no-files --arguments '(__ration_complete)'
