# shellcheck shell=bash
# How a script says what is wrong: by an id of en.po and its arguments, which script_messages.cpp reads.
# Each call is on one line, with each argument in double quotes, so that tests/lint/catalogue.py can count them.

# encode VARIABLE TEXT... Adds each text to the variable, as one percent-encoded word after an equals sign.
encode() {
    local LC_ALL=C text code character
    for text in "${@:2}"; do
        text=${text//%/%25}
        for code in 09 0A 0B 0C 0D 20 3B; do
            printf -v character %b "\\x$code"
            text=${text//"$character"/%$code}
        done
        printf -v "$1" %s "${!1} =$text"
    done
}

# Sets problem, which `tell_problem` prints.
warn_with() { problem=$1 && encode problem "${@:2}"; }
tell_problem() { echo "@message $problem"; }

# These two become gpu-report's exit codes.
refuse_with() { warn_with "$@" && tell_problem && exit 2; }
fail_with() { warn_with "$@" && tell_problem && exit 3; }
