# Completion for inquest(1). The command itself says what belongs under the cursor.

function __inquest_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")

    switch "$answer[1]"
        case words
            string join \n -- $answer[2..]
        case files
            string join \n -- "$option"(complete -C "__inquest_any_file $value")
        case folders
            string join \n -- "$option"(__fish_complete_directories "$value")
        case pids
            __fish_complete_pids
        case 'command *'
            set -l start (math (string split ' ' $answer[1])[2] + 1)
            complete -C (string join ' ' -- (string escape -- $words[$start..]) "$current")
    end
end

complete -c inquest -f -a '(__inquest_complete)'
