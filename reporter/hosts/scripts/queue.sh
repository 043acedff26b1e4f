# shellcheck shell=bash disable=SC2154,SC2317
# Installs and calls the queue's runner. queue.cpp adds the line that says what to do.
queue_dir=$(absolute "$queue_dir")
export GPUQ_TELLS_IDS=yes

install_runner() {
    local new=$queue_dir/.gpuq.$$
    { (umask 077 && mkdir -p "$queue_dir") && printf %s "$runner" >"$new" && ln "$new" "$new.link"; } 2>/dev/null || {
        rm -f "$new" 2>/dev/null
        refuse_with or_takes_no_hard_links "$queue_dir"
    }
    rm "$new.link"
    # A running daemon or job goes on reading the old file.
    chmod 755 "$new" && mv -f "$new" "$queue_dir/gpuq" && gpuq installed "$@"
}

gpuq() {
    [[ -e $queue_dir/gpuq ]] || refuse_with no_queue_installed_in_install "$queue_dir"
    "$BASH" "$queue_dir/gpuq" "$@"
}

# updated VERSION COMMAND... Only this release's runner starts jobs, since another may give their GPUs away.
updated() {
    [[ ! -e $queue_dir/gpuq || $(cat "$queue_dir/version" 2>/dev/null) == "$1" ]] || install_runner "$1" || exit
    "${@:2}"
}

status_if_installed() { [[ ! -e $queue_dir/gpuq ]] || gpuq status; }

# cancel_job ID [only-if-waiting]. With this release's runner, since the one installed may leave processes behind.
cancel_job() {
    [[ -e $queue_dir/gpuq ]] || gpuq
    "$BASH" -c "$runner" "$queue_dir/gpuq" cancel "$@"
}

# end_of_log ID BYTES_READ BYTES_SHOWN. As the runner's log, with only the last state of a line that was drawn over.
end_of_log() {
    local head
    head=$(gpuq log "$1" "-$2" 0) || { echo "$head" && exit 2; }
    echo "${head%$'\n'*}"
    gpuq log "$1" "-$2" "$2" | tail -n +2 | head -c -2 | LC_ALL=C sed -E 's/(\r|\x1b\[[0-9;]*[A-Za-z])*$//; s/^.*\r//' | tail -c "$3"
    echo .
}

# add_job GPUS COMMAND DIRECTORY CONDA_ENV NAME
add_job() {
    local directory root='' prefix=''
    directory=$(absolute "$3")
    [[ -d $directory ]] || refuse_with there_no_directory_on_server "$directory"
    [[ -z $4 ]] || { find_conda && find_env "$4"; }
    gpuq add "$1" "$2" "$directory" "$prefix" "$5" "$root"
}
