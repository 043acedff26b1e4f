# shellcheck shell=bash disable=SC2154
# A queue's directory can be changed in the list while the server is away. So the server itself notes where it has had
# queues, and their jobs stay in sight.
known_queues=$HOME/.local/state/gpu-report/queues-$HOSTNAME

# Sets former to the directories of this machine's other queues.
find_former_queues() {
    local directory
    former=()
    [[ -r $known_queues ]] || return 0
    while read -r directory; do
        [[ ! -e $directory/gpuq || $directory -ef $queue_dir ]] || former+=("$directory")
    done <"$known_queues"
}

note_queue() {
    [[ ! -e $queue_dir/gpuq ]] || grep -qsxF -- "$queue_dir" "$known_queues" ||
        { mkdir -p "${known_queues%/*}" && echo "$queue_dir" >>"$known_queues"; } 2>/dev/null
    return 0
}

# on_former_queues COMMAND...
on_former_queues() {
    local directory
    find_former_queues
    for directory in "${former[@]}"; do
        "$BASH" "$directory/gpuq" "$@" | sed -En 's/^job /former_job /p; /^(user|now) /p'
    done
}
