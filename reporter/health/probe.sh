# shellcheck shell=sh disable=SC2154
# One look at a node's GPUs. It changes nothing. probe.cpp puts the variables and `section` in front.
PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
export LC_ALL=C
exec 3>&2

# The hang is reported from here, so that a slow login or a cut network is never taken for one.
smi() {
    (sleep "$patience" 3>&- && echo "$hung" >&3 && kill -s KILL 0) >/dev/null 2>&1 &
    watchdog=$!
    nvidia-smi "$@" 3>&-
    status=$?
    kill "$watchdog"
    return "$status"
}

query() { smi "--query-$1=$2" --format=csv,noheader,nounits; }

# Older drivers have a query of its own for this.
remapping() { query gpu "$remapping_fields" || query remapped-rows "gpu_$remapping_fields"; }

kernel_log() {
    { dmesg || journalctl -q -k -b -o short-monotonic --no-pager; } 2>/dev/null |
        awk '/NVRM: (Xid|GPU )/ { print } END { if (NR > 0) print "readable" }' | tail -n 5000
}

section cgroup cat /proc/self/cgroup
section boot cat /proc/sys/kernel/random/boot_id /proc/uptime
section log kernel_log
section gpus query gpu "$health_fields"
section list smi -L
section remapping remapping
section recovery query gpu "$recovery_fields"
section end true

# Ends the watchdogs' sleeps. The process group is this script's own.
trap '' TERM
kill 0
