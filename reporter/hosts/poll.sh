# shellcheck shell=bash disable=SC2154,SC2317
# What a host's GPUs are doing. poll.cpp puts the variables, `section`, `poll_vendors` and two libraries in front.
# The vendors' scripts may call `bounded` and `note_process`.
export LC_ALL=C
shopt -s nullglob

# Runs a command that can hang on a sick GPU. Its status is 124 if it does.
bounded() {
    if hash timeout 2>/dev/null; then timeout -k 1 "$patience" "$@"; else "$@"; fi
}

# Has the owner of the process with this pid looked up.
note_process() { [[ ! $1 =~ ^[0-9]+$ ]] || folders+=("/proc/$1"); }

# With no further processes, which would cost more than all the rest.
machine() {
    local key value cpus=0
    while read -r key _ && [[ $key == cpu* ]]; do cpus=$((cpus + 1)); done </proc/stat
    read -r value _ </proc/loadavg
    echo "user=$USER cpus=$((cpus - 1)) load=$value"
    while read -r key value _; do
        [[ $key != Mem[TA]* ]] || echo "${key%:}=$value"
    done </proc/meminfo
}

folders=()
section machine machine
poll_vendors
((${#folders[@]} == 0)) || section owners stat -c '%n %U %u' "${folders[@]}"
queue_dir=${queue_dir/#\~/$HOME}
[[ ! -e $queue_dir/gpuq ]] || section queue "$BASH" "$queue_dir/gpuq" running
[[ ! -s $known_queues ]] || section former_queues on_former_queues running
section taken list_taken_gpus
section end true
