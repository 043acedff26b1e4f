#!/usr/bin/env bash
# The runner of `gpu-report queue`: a first-come, first-served queue for one user's GPU jobs.
#
# All state is in files below this machine's name, because a home directory may be shared:
#   jobs/ID/spec     SUBMITTED GPUS =COMMAND =DIRECTORY =CONDA_ENV =NAME =CONDA_ROOT, percent-encoded
#   jobs/ID/claim    PID BORN BOOT START INDEX:UUID:MODEL,...   or "cancelled"
#   jobs/ID/exit     CODE TIME, where the code may be "lost"
#   jobs/ID/log      its output
#   jobs/ID/seen     changed when it was last seen to run
#   problem          why no job can start, in English; problem_ids has the same as messages.sh encodes it
#   usable           how many GPUs could be given out, at the last look
#   daemons/N        PID BORN BOOT; the highest N is the daemon
# A claim, an exit and a daemon's file can each be made only once. That is why no job runs twice.
shopt -s nullglob extglob
self=$0
state=${self%/*}/$HOSTNAME
read -r boot </proc/sys/kernel/random/boot_id

read_clock() { printf -v now '%(%s)T' -1; }

# gpu-report puts messages.sh, gpu_locks.sh and logout.sh in place of the line in capitals.
launcher=() lock_fds=() job_locks=()
# LIBRARIES

# And here the words of each id, whose places must be in order.
declare -A english=()
# ENGLISH

in_english() (
    local IFS=' ' word argument text='' rest=''
    set -f
    for word in $1; do
        if [[ $word == =* ]]; then
            decode argument "$word"
            text+=${rest%%\{*}$argument rest=${rest#*\}}
        else
            text+=$rest
            text+=${text:+; } rest=${english[$word]}
        fi
    done
    echo "$text$rest"
)

# Someone who runs this by hand gets words, as does a gpu-report that does not ask for ids.
export -n GPUQ_TELLS_IDS
[[ -n $GPUQ_TELLS_IDS ]] || tell_problem() { in_english "$problem"; }

# publish FILE TEXT. Fails if the file exists.
publish() {
    local status
    { echo "$2" >"$1.$$" && ln "$1.$$" "$1"; } 2>/dev/null
    status=$?
    rm -f "$1.$$"
    return "$status"
}

# Sets stat to the fields after the name: 0 is the state, 1 the parent, 2 the group, 17 the threads and 19 the birth.
read_stat() {
    local line
    { read -r line <"/proc/$1/stat"; } 2>/dev/null || return
    # shellcheck disable=SC2206
    stat=(${line##*) })
}

# Sets stat. A process whose first thread has ended shows as a zombie, while its others work on.
is_running() { read_stat "$1" && [[ ${stat[0]} != Z || ${stat[17]} -gt 1 ]]; }

# is_alive PID BORN BOOT. A pid alone may have been given to another process.
is_alive() { [[ $3 == "$boot" ]] && is_running "$1" && [[ ${stat[19]} == "$2" ]]; }

# mark_of PID BORN. Sets mark, which is that job's limit on file locks. Linux no longer heeds that limit, but every
# process inherits it, whatever becomes of its parent, group, session or environment.
mark_of() { mark=$((($2 + 1) << 22 | $1)); }
# What a login profile leaves behind, such as an ssh-agent, is no part of a job, and has this mark instead.
profile_mark=$((1 << 22))

# find_processes PID BORN BOOT. Sets processes, as PID=BORN, to those of the job that this supervisor runs: its
# group, those with its mark, those found before, and all their descendants. Fails if there are none.
declare -A processes=()
find_processes() {
    local mark limit folder pid group=$1 is_growing=yes
    local -A born=() parent=() found=() is_profiles=()
    [[ $3 == "$boot" ]] || return
    ! read_stat "$1" || [[ ${stat[19]} == "$2" ]] || group=none
    mark_of "$@"
    while IFS=' /' read -r _ _ pid _ _ _ limit _; do
        if [[ $limit == "$mark" ]]; then found[$pid]=yes; else is_profiles[$pid]=yes; fi
    done < <(grep -EHs "^Max file locks +($mark|$profile_mark) " /proc/[0-9]*/limits)
    for folder in /proc/[0-9]*; do
        pid=${folder#/proc/}
        { [[ -O $folder || -n ${found[$pid]} ]] && is_running "$pid"; } || continue
        # The supervisor looks too, and must not find its own helpers.
        [[ $pid != "$1" && ${stat[1]} != "$$" ]] || continue
        born[$pid]=${stat[19]} parent[$pid]=${stat[1]}
        [[ ${stat[1]} != "$group" && ${processes[$pid]} != "${stat[19]}" ]] || found[$pid]=yes
        [[ ${stat[2]} != "$group" || -n ${is_profiles[$pid]} ]] || found[$pid]=yes
    done
    processes=()
    while [[ -n $is_growing ]]; do
        is_growing=
        for pid in "${!born[@]}"; do
            [[ -n ${processes[$pid]} || -z ${found[$pid]}${processes[${parent[$pid]}]} ]] || processes[$pid]=${born[$pid]} is_growing=yes
        done
    done
    ((${#processes[@]} > 0))
}

# has_processes PID BORN BOOT. It looks twice, since one look misses a process that forks and exits meanwhile.
has_processes() { find_processes "$@" || { sleep 0.05 && find_processes "$@"; }; }

is_job_alive() { is_alive "$@" || { processes=() && has_processes "$@"; }; }

# kill_processes PID BORN BOOT. After ten seconds, it kills what is left of the job.
kill_processes() {
    local deadline=$((SECONDS + 10))
    while has_processes "$@" && ((SECONDS <= deadline + 10)); do
        ((SECONDS <= deadline)) || kill -KILL "${!processes[@]}" 2>/dev/null
        sleep 0.1
    done
}

in_own_group() {
    set -m
    "${launcher[@]}" "$BASH" "$self" "$@" </dev/null >>"$state/daemon.log" 2>&1 &
    set +m
}

decode() {
    local text=${2#=} backslash=\\
    text=${text//"$backslash"/%5C}
    printf -v "$1" %b "${text//%/"$backslash"x}"
}

# Sets claim, and phase to waiting, running or over. A job that has vanished gets its exit.
examine() {
    local time end
    claim=() phase=over
    [[ ! -e $1/exit ]] || return 0
    [[ -e $1/claim ]] || { phase=waiting && return; }
    read -ra claim <"$1/claim"
    [[ ${claim[0]} != cancelled ]] || return 0
    if is_job_alive "${claim[@]}"; then
        phase=running
        # Not each second, since a home directory may be far away.
        ((SECONDS % 5 > 0)) || { : >"$1/seen"; } 2>/dev/null
        return 0
    fi
    # It may have been gone for days, so it ends at its last sign of life.
    read_clock
    end=${claim[3]}
    for time in $(stat -c %Y "$1"/{seen,log} 2>/dev/null); do end=$((time > end ? time : end)); done
    publish "$1/exit" "lost $((end < now ? end : now))"
}

find_job() {
    printf -v job '%s/jobs/%08d' "$state" "$1"
    [[ -d $job ]] || refuse_with queue_no_job "$1"
}

# Sets daemon and generation.
is_daemon_alive() {
    local files=("$state"/daemons/+([0-9]))
    generation=0 daemon=()
    ((${#files[@]} > 0)) || return
    generation=${files[${#files[@]} - 1]}
    read -ra daemon <"$generation"
    generation=$((10#${generation##*/}))
    is_alive "${daemon[@]}"
}

# Runs a command that can hang on a sick GPU.
bounded() {
    if hash timeout 2>/dev/null; then timeout -k 1 60 "$@"; else "$@"; fi
}

# Each GPU vendor has two functions, which print why if they fail:
#   KEY_list_gpus     prints one word for each GPU that a job could ever be given
#   KEY_unused_gpus   prints INDEX,UUID,USED_MIB,PERCENT,MODEL for each healthy GPU that has no process
# gpu-report puts them in place of the line in capitals, and adds each vendor to these lists.
vendors=() tools=() variables=()
# VENDORS

# Sets rows and variable from the first vendor that answers. If none does, sets problem.
ask_vendors() {
    local i earlier
    problem=
    for i in "${!vendors[@]}"; do
        variable=${variables[i]}
        ! rows=$("${vendors[i]}_$1") || { problem= && return 0; }
        earlier=$problem
        warn_with tool_fails "${tools[i]}" "${rows%%$'\n'*}"
        problem=${earlier:+$earlier }$problem
    done
    return 1
}

# Sets usable, and notes it for the status.
count_usable() {
    local rows variable
    ask_vendors list_gpus || return
    usable=$(wc -w <<<"$rows")
    { echo "$usable" >"$state/usable"; } 2>/dev/null
    return 0
}

# Sets free to the GPUs that neither a queue nor anyone else is using. The rule is that of gpu-report --free.
find_free() {
    local rows problem index uuid memory use model busy_percent busy_mib
    free=()
    read -r busy_percent busy_mib <"$state/rule"
    ask_vendors unused_gpus || rows=
    while IFS=, read -r index uuid memory use model; do
        [[ $use =~ ^[0-9]+$ && $held != *"$uuid"* ]] || continue
        [[ $memory =~ ^[0-9]+$ ]] || memory=0
        ((use < busy_percent && memory < busy_mib)) || continue
        make_locks "$uuid" || continue
        is_gpu_taken "$uuid" || free+=("$index:$uuid:${model//[^A-Za-z0-9-]/_}")
    done <<<"$rows"
    if [[ -n $problem ]]; then
        echo "$problem" >"$state/problem_ids"
        problem=$(in_english "$problem")
        echo "$problem" >"$state/problem"
    elif [[ -e $state/problem ]]; then
        rm -f "$state"/problem{,_ids}
    fi
}

# Starts the first waiting job, if it fits. No later job is looked at until that one is claimed, so a daemon
# that is killed here cannot lead the next one to give its GPUs away.
start_next() {
    local job next='' has_unfit='' held='' count supervisor variable IFS=$IFS
    for job in "$state"/jobs/*; do
        examine "$job"
        [[ $phase != running ]] || held+=${claim[4]}
        [[ $phase == waiting && -z $next ]] || continue
        read -r _ count _ <"$job/spec"
        # A card may have failed since it was added, and then it must not hold up the others.
        if ((count <= ${usable:-count})); then next=$job; else has_unfit=yes; fi
    done
    [[ -n $next$has_unfit ]] || return
    [[ -z $next ]] || find_free
    if [[ -z $next ]] || ((${#free[@]} < count)); then
        ((SECONDS < ${count_at:-0})) || { count_at=$((SECONDS + 10)) && count_usable; }
        return 1
    fi
    IFS=,
    in_own_group supervise "$next" "${free[*]:0:count}" "$variable"
    supervisor=$!
    until [[ -e $next/claim ]]; do
        kill -0 "$supervisor" 2>/dev/null || return
        sleep 0.02
    done
}

do_daemon() {
    local file
    ! is_daemon_alive || exit 0
    printf -v file '%s/daemons/%08d' "$state" "$((generation + 1))"
    read_stat $$
    publish "$file" "$$ ${stat[19]} $boot" || exit 0
    trap '' HUP
    while [[ -e $file ]]; do
        start_next || sleep 1
    done
}

# What a job's login shell runs after the profile, which may set the limit and the GPUs too. A job whose supervisor
# has died by then may have lost its GPUs, so it does not begin.
# shellcheck disable=SC2016
begin_job='cd "$2" && if [[ -n $3 ]]; then source "$4/etc/profile.d/conda.sh" && conda activate "$3"; fi || exit
    ulimit -Sx "$6" 2>/dev/null
    for gpuq_lock in "${@:8}"; do exec {gpuq_fd}<"$gpuq_lock/." && "$7" -w 60 "$gpuq_fd" || exit; done
    kill -0 "$PPID" && export "$5" && exec "$BASH" --norc -c "$1"'

# run_command JOB MARK VARIABLE=UUIDS INDICES
run_command() (
    local fields command directory prefix root fd
    read -ra fields <"$1/spec"
    decode command "${fields[2]}" && decode directory "${fields[3]}" && decode prefix "${fields[4]}" && decode root "${fields[6]}"
    for fd in "${lock_fds[@]}"; do exec {fd}<&-; done
    ulimit -Sx "$profile_mark" 2>/dev/null
    export GPUQ_JOB_ID=$((10#${1##*/})) GPUQ_GPU_INDICES=$4 PYTHONUNBUFFERED=1
    exec "$BASH" -l -c "$begin_job" gpuq "$command" "$directory" "$prefix" "$root" "$3" "$2" \
        "$(type -P flock)" "${job_locks[@]}" >"$1/log" 2>&1
)

# await_processes JOB PID BORN BOOT. Returns when nothing is left of the job. Its lock shows those that no look finds.
await_processes() {
    local pids
    while has_processes "${@:2}" || is_locked "${job_locks[0]}"; do
        [[ ! -e $1/cancel ]] || kill_processes "${@:2}"
        pids=("${!processes[@]}")
        # Watching one costs far less than looking for all.
        while sleep 0.3 && [[ ! -e $1/cancel ]] && is_alive "${pids[0]:-0}" "${processes[${pids[0]:-0}]}" "$boot"; do :; done
    done
}

# supervise JOB GPUS VARIABLE. Runs one job, and outlives the daemon.
do_supervise() {
    local job=$1 variable=${3:?} gpu uuids='' indices='' problem code mark me
    trap : TERM INT
    for gpu in ${2//,/ }; do
        indices+=,${gpu%%:*} gpu=${gpu#*:}
        uuids+=,${gpu%%:*}
    done
    # shellcheck disable=SC2086
    take_gpus ${uuids//,/ } || exit 0
    read_stat $$ && read_clock
    me=("$$" "${stat[19]}" "$boot")
    publish "$job/claim" "${me[*]} $now $2" || exit 0
    sync "$job/claim" "$job" 2>/dev/null
    mark_of "${me[@]}"
    [[ ! -e $job/cancel ]] && run_command "$job" "$mark" "$variable=${uuids#,}" "${indices#,}"
    code=$?
    await_processes "$job" "${me[@]}"
    read_clock
    publish "$job/exit" "$code $now"
}

start_daemon() {
    echo "$1 $2" >"$state/rule.$$" && mv -f "$state/rule.$$" "$state/rule"
    is_daemon_alive || in_own_group daemon
    for _ in {1..400}; do
        ! is_daemon_alive || return 0
        sleep 0.05
    done
    fail_with daemon_did_not_start "$state/daemon.log"
}

# start BUSY_PERCENT BUSY_MIB
do_start() {
    find_launcher
    start_daemon "$@"
}

do_stop() {
    while is_daemon_alive; do
        kill "${daemon[0]}" || fail_with cannot_stop_daemon
        sleep 0.05
    done
}

# installed VERSION [BUSY_PERCENT BUSY_MIB]. Without those, a running queue keeps its own.
do_installed() {
    local rule=("${@:2}")
    (umask 077 && mkdir -p "$state"/{jobs,daemons}) || exit 3
    if is_daemon_alive; then
        find_launcher
        ((${#rule[@]} > 0)) || read -ra rule <"$state/rule"
        do_stop && start_daemon "${rule[@]}"
    fi
    echo "$1" >"${self%/*}/version" || exit 3
}

# add GPUS COMMAND DIRECTORY CONDA_ENV NAME CONDA_ROOT [LAST_ID_ELSEWHERE]
do_add() {
    local problem usable spec new=$state/.new.$$ jobs id job
    count_usable || { tell_problem && exit 3; }
    (($1 <= usable)) || refuse_with job_would_never_start_asks "$1" "$usable"
    read_clock
    spec="$now $1"
    encode spec "${@:2:5}"
    { mkdir -p "$new" && echo "$spec" >"$new/spec"; } || { rm -rf "$new" && fail_with cannot_write_in "$state"; }
    sync "$new/spec" 2>/dev/null
    for _ in {1..100}; do
        jobs=(0 "$state"/jobs/*)
        job=${jobs[${#jobs[@]} - 1]}
        id=$((10#${job##*/} > ${7:-0} ? 10#${job##*/} + 1 : ${7:-0} + 1))
        printf -v job '%s/jobs/%08d' "$state" "$id"
        ! mv -T "$new" "$job" 2>/dev/null || { echo "$id" && return; }
    done
    fail_with cannot_write_in "$state/jobs"
}

# cancel ID [only-if-waiting]
do_cancel() {
    find_job "$1"
    ! publish "$job/claim" cancelled || return 0
    examine "$job"
    [[ $phase != waiting ]] || fail_with cannot_write_in "$job"
    [[ $phase == running ]] || refuse_with job_over_already "$1"
    [[ -z $2 ]] || refuse_with job_has_started "$1"
    : >"$job/cancel"
    ! find_processes "${claim[@]}" || kill -TERM "${!processes[@]}" 2>/dev/null
    kill_processes "${claim[@]}"
    ((${#processes[@]} == 0)) || fail_with processes_do_not_end "$1" "${!processes[*]}"
    for _ in {1..40}; do
        ! is_alive "${claim[@]}" || sleep 0.05
    done
}

print_job() {
    local name line="job $((10#${1##*/}))" text
    for name in spec claim exit; do
        text=
        [[ ! -e $1/$name ]] || read -r text <"$1/$name"
        line+=";$text"
    done
    [[ -e $1/cancel ]] && echo "$line;cancel" || echo "$line;"
}

do_status() {
    local job
    is_daemon_alive && echo "daemon running" || echo "daemon stopped"
    [[ ! -e $state/problem ]] || echo "problem $(<"$state/problem")"
    [[ ! -e $state/problem_ids ]] || echo "problem_ids $(<"$state/problem_ids")"
    [[ ! -s $state/usable ]] || echo "usable $(<"$state/usable")"
    for job in "$state"/jobs/*; do
        examine "$job"
        print_job "$job"
    done
    read_clock
    printf '%s\n' "version $(<"${self%/*}/version")" "user $USER" "now $now"
}

do_running() {
    local job
    for job in "$state"/jobs/*; do
        examine "$job"
        [[ $phase != running ]] || print_job "$job"
    done
}

# log ID OFFSET MOST. A negative offset is from the end. The dot keeps trailing white space.
do_log() {
    local size=0 offset=$2
    find_job "$1"
    examine "$job"
    [[ ! -e $job/log ]] || size=$(wc -c <"$job/log")
    ((offset >= 0)) || offset=$((size + offset > 0 ? size + offset : 0))
    echo "$phase $offset"
    ((size <= offset)) || tail -c "+$((offset + 1))" "$job/log" 2>/dev/null | head -c "$3"
    echo .
}

# Another machine that shares this directory has installed it.
[[ -d $state/jobs ]] || (umask 077 && mkdir -p "$state"/{jobs,daemons})
"do_$1" "${@:2}"
