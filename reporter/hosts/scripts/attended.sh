# shellcheck shell=bash disable=SC2154
# For a script that gpu-report talks to. However it ends, also when gpu-report goes away, `undo` runs.
export LC_MESSAGES=C
tell_problem() { say "error $problem"; }

worker=
finish() {
    trap '' HUP INT TERM PIPE
    [[ -z $worker ]] || { kill -KILL -- "-$worker" && wait "$worker"; } 2>/dev/null
    undo
}
trap finish EXIT
trap 'exit 3' HUP INT TERM PIPE

# Runs a long command, and gives up as soon as our input ends.
attend() {
    local status
    set -m
    "$@" </dev/null 2>&1 &
    worker=$!
    set +m
    while kill -0 "$worker" 2>/dev/null; do
        read -r -t 0.1 _
        (($? > 128)) || exit 3
    done
    wait "$worker"
    status=$?
    worker=
    return "$status"
}

# Makes a directory to work in, and sets work. Those that a crash of this machine left are removed.
make_work_dir() {
    for work in "$1/.gpu-report-$HOSTNAME-"*; do
        [[ ! -O $work || -e /proc/${work##*-} || -e $work/old ]] || rm -rf "$work"
    done
    work=$1/.gpu-report-$HOSTNAME-$$
    mkdir -m 711 "$work" 2>&1 || { work= && fail_with cannot_write_in "$1"; }
}
