# shellcheck shell=bash disable=SC2034
# How the queues of all users of a host keep off each other's GPUs. A GPU has two locks, and is taken while either is
# held: PREFIX-UUID by a job's supervisor, and PREFIX-UUID.job by the job's own processes, which may outlive it.
# The kernel frees a lock when its holders are gone. They are on directories, because any user can open one that
# another has made in /tmp, and systemd-tmpfiles spares one that is locked.
lock_prefix=${GPUQ_LOCK_DIR:-/tmp}/.gpuq

# One that cannot be tried counts as held.
is_locked() { [[ -e $1 ]] && ! { flock -ns 3 3<"$1/."; } 2>/dev/null; }

is_gpu_taken() { is_locked "$lock_prefix-$1" || is_locked "$lock_prefix-$1.job"; }

# Prints a UUID on each line.
list_taken_gpus() {
    local lock
    for lock in "$lock_prefix"-*.job; do
        lock=${lock%.job}
        ! is_gpu_taken "${lock#"$lock_prefix"-}" || echo "${lock#"$lock_prefix"-}"
    done
}

# make_locks UUID. Sets problem if it fails.
make_locks() {
    local lock
    hash flock 2>/dev/null || { warn_with flock_not_installed && return 1; }
    for lock in "$lock_prefix-$1"{,.job}; do
        [[ -d $lock ]] || mkdir -m 1777 "$lock" 2>/dev/null
        [[ -d $lock && -r $lock && -x $lock ]] || { warn_with cannot_make_or_open_lock "$lock" && return 1; }
    done
}

# take_gpus UUID... Sets lock_fds, which hold them, and job_locks, which are for the job to take.
take_gpus() {
    local uuid fd
    lock_fds=() job_locks=()
    for uuid; do
        make_locks "$uuid" && exec {fd}<"$lock_prefix-$uuid/." && flock -n "$fd" && ! is_locked "$lock_prefix-$uuid.job" || return
        lock_fds+=("$fd") job_locks+=("$lock_prefix-$uuid.job")
        # Older cleaners of /tmp go by age alone.
        touch -c "$lock_prefix-$uuid"{,.job} 2>/dev/null
    done
    return 0
}
