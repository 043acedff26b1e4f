# shellcheck shell=bash disable=SC2034
# How the queue outlives the login that starts it. With KillUserProcesses, systemd-logind stops a session's cgroup at
# logout, whether or not the user lingers. Lingering keeps the user's own systemd, so the queue moves under that.

# logind's own rule. Fails if it does not answer.
logind_spares() {
    local facts key value only='' kills=''
    facts=$(loginctl show-session 2>/dev/null) || return
    while IFS='=' read -r key value; do
        case $key in
        KillExcludeUsers) [[ " $value " != *" $1 "* ]] || return 0 ;;
        KillOnlyUsers) only=$value ;;
        KillUserProcesses) kills=$value ;;
        esac
    done <<<"$facts"
    if [[ -n $only ]]; then [[ " $only " != *" $1 "* ]]; else [[ $kills == no ]]; fi
}

logout_may_kill() {
    local cgroup
    cgroup=$(grep -E '^[0-9]+:(name=systemd)?:' /proc/self/cgroup 2>/dev/null)
    case $cgroup in
    */user-$UID.slice/session-*) ! logind_spares "$1" ;;
    # The second is an sshd that systemd starts for each connection, and stops with it.
    */user-$UID.slice/* | */ssh@*.service* | */sshd@*.service*) true ;;
    *) false ;;
    esac
}

lingers() { [[ $(loginctl show-user --property=Linger "$1" 2>/dev/null) == Linger=yes ]]; }

# Sets launcher to the words that run a command where no logout ends it. Refuses, with the remedy, if there are none.
find_launcher() {
    local user
    user=$(id -un) launcher=()
    logout_may_kill "$user" || return 0
    if ! lingers "$user" && ! loginctl --no-ask-password enable-linger "$user" 2>/dev/null; then
        refuse_with logout_kills_enable_linger "$user"
    fi
    export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/run/user/$UID}
    # The user's systemd may still be starting.
    for _ in {1..20}; do
        launcher=(systemd-run --user --scope --quiet)
        "${launcher[@]}" true 2>/dev/null || { sleep 0.5 && continue; }
        # A systemd that knows this policy would stop all jobs when one runs out of memory.
        ! "${launcher[@]}" --property=OOMPolicy=continue true 2>/dev/null || launcher+=(--property=OOMPolicy=continue)
        return 0
    done
    refuse_with logout_kills_exclude_user "$user"
}
