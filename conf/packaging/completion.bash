# shellcheck shell=bash
# The commands and flags are read from the program's own help, which takes milliseconds.
_gpu_report() {
    local current=$2 previous=$3 verb=${COMP_WORDS[1]} choices
    [[ $COMP_CWORD -gt 1 && $verb != -* ]] || verb=
    case $verb:$COMP_CWORD:$previous:$current in
    *:--config:* | *:--servers:* | *:--state-dir:* | *:--snapshot:* | *:--test-from-log:*) return ;;
    *:*:*:-*) choices=$("$1" ${verb:+"$verb"} --help 2>/dev/null | grep -o -e '--[a-z][a-z-]*' | sort -u) ;;
    :1:*) choices=$("$1" --help | sed -n '/^Commands/,/^$/s/^  \([a-z][a-z]*\) .*/\1/p') ;;
    *:--user:* | *:-u:*) choices=$(compgen -u -- "$current") ;;
    *:--by:*) choices="user account partition qos state type node gpu cluster day week month quarter year" ;;
    servers:2:*) choices="list add edit remove trust" ;;
    env:2:*) choices=copy ;;
    queue:3:*) choices="install add start stop status logs cancel" ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}
complete -o default -F _gpu_report gpu-report
