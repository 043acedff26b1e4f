#!/usr/bin/env bash
# The runner of `gpu-report queue`: a first-come, first-served queue for one user's GPU jobs.
#
# All state is in files below this machine's name, because a home directory may be shared:
#   jobs/ID/spec     SUBMITTED GPUS =COMMAND =DIRECTORY =CONDA_ENV =NAME =CONDA_ROOT, percent-encoded
#   jobs/ID/claim    PID BORN BOOT START INDEX:UUID:MODEL,...   or "cancelled"
#   jobs/ID/exit     CODE TIME, where the code may be "lost"
#   jobs/ID/log      its output
#   daemons/N        PID BORN BOOT; the highest N is the daemon
# A claim, an exit and a daemon's file can each be made only once. That is why no job runs twice.
shopt -s nullglob extglob
self=$0
state=${self%/*}/$HOSTNAME
read -r boot </proc/sys/kernel/random/boot_id

refuse() { echo "$*" && exit 2; }
fail() { echo "$*" && exit 3; }
read_clock() { printf -v now '%(%s)T' -1; }

# publish FILE TEXT. Fails if the file exists.
publish() {
    local status
    { echo "$2" >"$1.$$" && ln "$1.$$" "$1"; } 2>/dev/null
    status=$?
    rm -f "$1.$$"
    return "$status"
}

# Sets stat to the fields after the name: 0 is the state, 1 the parent, 2 the group and 19 the time of birth.
read_stat() {
    local line
    { read -r line <"/proc/$1/stat"; } 2>/dev/null || return
    # shellcheck disable=SC2206
    stat=(${line##*) })
}

# is_alive PID BORN BOOT. A pid alone may have been given to another process.
is_alive() { [[ $3 == "$boot" ]] && read_stat "$1" && [[ ${stat[19]} == "$2" && ${stat[0]} != Z ]]; }

# mark_of PID BORN. Sets mark, which is that job's limit on file locks. Linux no longer heeds that limit, but every
# process inherits it, whatever becomes of its parent, group, session or environment.
mark_of() { mark=$((($2 + 1) << 22 | $1)); }

# find_processes PID BORN BOOT. Sets processes, as PID=BORN, to those of the job that this supervisor runs: its
# group, those with its mark, those found before, and all their descendants. Fails if there are none.
declare -A processes=()
find_processes() {
    local mark folder pid group=$1 is_growing=yes
    local -A born=() parent=() found=()
    [[ $3 == "$boot" ]] || return
    ! read_stat "$1" || [[ ${stat[19]} == "$2" ]] || group=none
    mark_of "$@"
    while IFS=/ read -r _ _ pid _; do found[$pid]=yes; done < <(grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits)
    for folder in /proc/[0-9]*; do
        pid=${folder#/proc/}
        { [[ -O $folder || -n ${found[$pid]} ]] && read_stat "$pid" && [[ ${stat[0]} != Z ]]; } || continue
        # The supervisor looks too, and must not find its own helpers.
        [[ $pid != "$1" && ${stat[1]} != "$$" ]] || continue
        born[$pid]=${stat[19]} parent[$pid]=${stat[1]}
        [[ ${stat[2]} != "$group" && ${stat[1]} != "$group" && ${processes[$pid]} != "${stat[19]}" ]] || found[$pid]=yes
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

is_job_alive() { is_alive "$@" || { processes=() && find_processes "$@"; }; }

# kill_processes PID BORN BOOT. After ten seconds, it kills what is left of the job.
kill_processes() {
    local deadline=$((SECONDS + 10))
    while find_processes "$@" && ((SECONDS <= deadline + 10)); do
        ((SECONDS <= deadline)) || kill -KILL "${!processes[@]}" 2>/dev/null
        sleep 0.1
    done
}

in_own_group() {
    set -m
    "$BASH" "$self" "$@" </dev/null >>"$state/daemon.log" 2>&1 &
    set +m
}

encode() {
    local LC_ALL=C text=${1//%/%25} code character
    for code in 09 0A 0B 0C 0D 20 3B; do
        printf -v character %b "\\x$code"
        text=${text//"$character"/%$code}
    done
    spec+=" =$text"
}

decode() {
    local text=${2#=} backslash=\\
    text=${text//"$backslash"/%5C}
    printf -v "$1" %b "${text//%/"$backslash"x}"
}

# Sets claim, and phase to waiting, running or over. A job that has vanished gets its exit.
examine() {
    local key value
    claim=() phase=over
    [[ ! -e $1/exit ]] || return 0
    [[ -e $1/claim ]] || { phase=waiting && return; }
    read -ra claim <"$1/claim"
    [[ ${claim[0]} != cancelled ]] || return 0
    ! is_job_alive "${claim[@]}" || { phase=running && return; }
    read_clock
    if [[ ${claim[2]} != "$boot" ]]; then
        while read -r key value _; do [[ $key != btime ]] || now=$value; done </proc/stat
    fi
    publish "$1/exit" "lost $now"
}

find_job() {
    printf -v job '%s/jobs/%08d' "$state" "$1"
    [[ -d $job ]] || refuse "the queue has no job $1"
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
#   KEY_list_gpus     prints one word for each GPU
#   KEY_unused_gpus   prints INDEX,UUID,USED_MIB,PERCENT,MODEL for each healthy GPU that has no process
# gpu-report puts them in place of the line in capitals, and adds each vendor to these lists.
vendors=() tools=() variables=()
# VENDORS

# Sets rows and variable from the first vendor that answers. If none does, sets problem.
ask_vendors() {
    local i
    problem=
    for i in "${!vendors[@]}"; do
        variable=${variables[i]}
        ! rows=$("${vendors[i]}_$1") || return 0
        problem+="${problem:+; }${tools[i]} fails: ${rows%%$'\n'*}"
    done
    return 1
}

# Sets free to the GPUs that neither the queue nor anyone else is using. The rule is that of gpu-report --free.
find_free() {
    local rows problem index uuid memory use model busy_percent busy_mib
    free=()
    read -r busy_percent busy_mib <"$state/rule"
    if ! ask_vendors unused_gpus; then
        echo "$problem" >"$state/problem"
        return
    fi
    [[ ! -e $state/problem ]] || rm -f "$state/problem"
    while IFS=, read -r index uuid memory use model; do
        [[ $use =~ ^[0-9]+$ && $held != *"$uuid"* ]] || continue
        [[ $memory =~ ^[0-9]+$ ]] || memory=0
        ((use >= busy_percent || memory >= busy_mib)) || free+=("$index:$uuid:${model//[^A-Za-z0-9-]/_}")
    done <<<"$rows"
}

# Sets others to the GPUs of this user's jobs but the one named, in a queue in any directory.
find_others_gpus() {
    local folder verb job gpus name
    others=
    for folder in /proc/[0-9]*; do
        { [[ -O $folder ]] && read -r name <"$folder/comm" && [[ $name == bash ]] &&
            { read -rd '' _ && read -rd '' _ && read -rd '' verb && read -rd '' job && read -rd '' gpus; } <"$folder/cmdline"; } 2>/dev/null || continue
        [[ $verb != supervise || $job == "$1" ]] || others+=$gpus,
    done
}

# Starts the first waiting job, if it fits. No later job is looked at until that one is claimed, so a daemon
# that is killed here cannot lead the next one to give its GPUs away.
start_next() {
    local job next='' held='' others count supervisor variable IFS=$IFS
    for job in "$state"/jobs/*; do
        examine "$job"
        [[ $phase != running ]] || held+=${claim[4]}
        [[ $phase != waiting || -n $next ]] || next=$job
    done
    [[ -n $next ]] || return
    read -r _ count _ <"$next/spec"
    find_others_gpus "$next"
    held+=$others
    find_free
    ((${#free[@]} >= count)) || return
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

# supervise JOB GPUS VARIABLE. Runs one job, and outlives the daemon. An earlier release's daemon gives no variable.
do_supervise() {
    local job=$1 variable=${3:-${variables[0]}} gpu uuids='' indices='' fields command directory prefix root code others mark me
    trap : TERM INT
    # Of two queues that have chosen one GPU at the same moment, at least one sees the other here.
    find_others_gpus "$job"
    for gpu in ${2//,/ }; do [[ ,$others != *",$gpu,"* ]] || exit 0; done
    read_stat $$ && read_clock
    me=("$$" "${stat[19]}" "$boot")
    publish "$job/claim" "${me[*]} $now $2" || exit 0
    sync "$job/claim" "$job" 2>/dev/null
    for gpu in ${2//,/ }; do
        indices+=,${gpu%%:*} gpu=${gpu#*:}
        uuids+=,${gpu%%:*}
    done
    read -ra fields <"$job/spec"
    decode command "${fields[2]}" && decode directory "${fields[3]}" && decode prefix "${fields[4]}" && decode root "${fields[6]}"
    mark_of "${me[@]}"
    # The GPUs are set last, because a profile or an environment may set them too.
    # shellcheck disable=SC2016
    [[ ! -e $job/cancel ]] && GPUQ_JOB_ID=$((10#${job##*/})) GPUQ_GPU_INDICES=${indices#,} PYTHONUNBUFFERED=1 "$BASH" -c '
        ulimit -Sx "$0" 2>/dev/null; exec "$BASH" "$@"' "$mark" -l -c '
        cd "$2" && if [[ -n $3 ]]; then source "$4/etc/profile.d/conda.sh" && conda activate "$3"; fi &&
            export "$5" && exec "$BASH" --norc -c "$1"' gpuq "$command" "$directory" "$prefix" "$root" "$variable=${uuids#,}" >"$job/log" 2>&1
    code=$?
    # Its GPUs are not given away while any of it is left.
    [[ ! -e $job/cancel ]] || kill_processes "${me[@]}"
    read_clock
    publish "$job/exit" "$code $now"
}

do_start() {
    echo "$1 $2" >"$state/rule.$$" && mv -f "$state/rule.$$" "$state/rule"
    is_daemon_alive || in_own_group daemon
    for _ in {1..100}; do
        ! is_daemon_alive || return 0
        sleep 0.05
    done
    fail "the daemon did not start; see $state/daemon.log, and whether that disk is full"
}

do_stop() {
    while is_daemon_alive; do
        kill "${daemon[0]}" || fail "cannot stop the daemon"
        sleep 0.05
    done
}

# installed VERSION BUSY_PERCENT BUSY_MIB
do_installed() {
    (umask 077 && mkdir -p "$state"/{jobs,daemons}) && echo "$1" >"${self%/*}/version" || exit 3
    ! is_daemon_alive || { do_stop && do_start "$2" "$3"; }
}

# add GPUS COMMAND DIRECTORY CONDA_ENV NAME CONDA_ROOT
do_add() {
    local rows problem variable gpus=0 text spec new=$state/.new.$$ jobs id job
    ask_vendors list_gpus || fail "$problem"
    for text in $rows; do gpus=$((gpus + 1)); done
    (($1 <= gpus)) || refuse "the job would never start: it asks for $1 GPUs, and the server has $gpus"
    read_clock
    spec="$now $1"
    for text in "${@:2}"; do encode "$text"; done
    { mkdir -p "$new" && echo "$spec" >"$new/spec"; } || { rm -rf "$new" && fail "cannot write in $state"; }
    sync "$new/spec" 2>/dev/null
    for _ in {1..100}; do
        jobs=(0 "$state"/jobs/*)
        job=${jobs[${#jobs[@]} - 1]}
        id=$((10#${job##*/} + 1))
        printf -v job '%s/jobs/%08d' "$state" "$id"
        ! mv -T "$new" "$job" 2>/dev/null || { echo "$id" && return; }
    done
    fail "cannot write in $state/jobs"
}

# cancel ID [only-if-waiting]
do_cancel() {
    find_job "$1"
    ! publish "$job/claim" cancelled || return 0
    examine "$job"
    [[ $phase != waiting ]] || fail "cannot write in $job"
    [[ $phase == running ]] || refuse "job $1 is over already"
    [[ -z $2 ]] || refuse "job $1 has started, so it was not cancelled"
    : >"$job/cancel"
    ! find_processes "${claim[@]}" || kill -TERM "${!processes[@]}" 2>/dev/null
    kill_processes "${claim[@]}"
    ((${#processes[@]} == 0)) || fail "job $1 is cancelled, but these of its processes do not end: ${!processes[*]}"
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
