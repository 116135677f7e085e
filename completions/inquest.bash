# shellcheck shell=bash
# Completion for inquest(1). The command itself says what belongs under the cursor.

_inquest() {
    # Bash splits --format=json in three. words holds it whole, and starts says where each began.
    local words=() starts=() i
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ ${words[-1]} == --* && (${COMP_WORDS[i]} == = || ${words[-1]} == *=) ]]
        then
            words[-1]+=${COMP_WORDS[i]}
        else
            words+=("${COMP_WORDS[i]}") starts+=("$i")
        fi
    done
    local answer current=${words[-1]} option=
    if [[ $current == --*=* && $COMP_WORDBREAKS == *=* ]]; then
        option=${current%%=*}= current=${current#*=}
    fi
    mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]}" 2>/dev/null)

    COMPREPLY=()
    case ${answer[0]-} in
    words)
        COMPREPLY=("${answer[@]:1}")
        COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
        COMPREPLY=("${COMPREPLY[@]#"$option"}")
        ;;
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    pids)
        mapfile -t COMPREPLY < <(cd /proc && compgen -X '*[!0-9]*' -d -- "$current")
        ;;
    command\ *)
        local start=${starts[${answer[0]#command } - 1]}
        if declare -F _command_offset >/dev/null; then
            _command_offset "$start"
        elif ((start == COMP_CWORD)) && [[ $current != */* ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        ;;
    esac
}

complete -F _inquest inquest
