# shellcheck shell=bash disable=SC2154,SC2317
# Installs and calls the queue's runner. queue.cpp adds the line that says what to do.
queue_dir=$(absolute "$queue_dir")
export GPUQ_TELLS_IDS=yes
note_queue

install_runner() {
    local new=$queue_dir/.gpuq.$$
    { (umask 077 && mkdir -p "$queue_dir") && printf %s "$runner" >"$new" && ln "$new" "$new.link"; } 2>/dev/null || {
        rm -f "$new" 2>/dev/null
        refuse_with or_takes_no_hard_links "$queue_dir"
    }
    rm "$new.link"
    # A running daemon or job goes on reading the old file.
    chmod 755 "$new" && mv -f "$new" "$queue_dir/gpuq" && note_queue && gpuq installed "$@"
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

status_if_installed() { { [[ ! -e $queue_dir/gpuq ]] || gpuq status; } && on_former_queues status; }

stop_queues() { on_former_queues stop && gpuq stop; }

# with_queue_of ID COMMAND... Runs it on the queue that has the job.
with_queue_of() {
    local directory job
    printf -v job '%s/jobs/%08d' "$HOSTNAME" "$1"
    find_former_queues
    for directory in "${former[@]}"; do
        [[ -d $queue_dir/$job || ! -d $directory/$job ]] || queue_dir=$directory
    done
    "${@:2}"
}

# cancel_job ID [only-if-waiting]. With this release's runner, since the one installed may leave processes behind.
cancel_job() {
    [[ -e $queue_dir/gpuq ]] || gpuq
    "$BASH" -c "$runner" "$queue_dir/gpuq" cancel "$@"
}

# Leaves of each line what a terminal would show at the end. Progress bars go back to its start, and nested ones up too.
last_states() {
    LC_ALL=C awk 'BEGIN { RS = "\r"; row = rows = 1 }
    {
        is_fresh = 1
        count = split($0, lines, "\n")
        for (i = 1; i <= count; i++) {
            if (i > 1) { is_fresh = 1; if (++row > rows) rows = row }
            for (rest = lines[i]; rest != ""; rest = substr(rest, RSTART + RLENGTH)) {
                moves = match(rest, /\033\[[0-9]*[ABEF]/)
                text = moves ? substr(rest, 1, RSTART - 1) : rest
                gsub(/\033\[[0-9;?]*[A-Za-z]/, "", text)
                if (text != "") { shown[row] = (is_fresh ? "" : shown[row]) text; is_fresh = 0 }
                if (!moves) break
                steps = RLENGTH > 3 ? substr(rest, RSTART + 2, RLENGTH - 3) : 1
                row += substr(rest, RSTART + RLENGTH - 1, 1) ~ /[AF]/ ? -steps : steps
                row = row < 1 ? 1 : row > rows ? rows : row
                is_fresh = 1
            }
        }
    }
    END { for (i = 1; i <= rows; i++) printf "%s%s", shown[i], i < rows ? "\n" : "" }'
}

# end_of_log ID BYTES_READ BYTES_SHOWN. As the runner's log, but for what was drawn over.
end_of_log() {
    local head
    head=$(gpuq log "$1" "-$2" 0) || { echo "$head" && exit 2; }
    echo "${head%$'\n'*}"
    gpuq log "$1" "-$2" "$2" | tail -n +2 | head -c -2 | last_states | tail -c "$3"
    echo .
}

# add_job GPUS COMMAND DIRECTORY CONDA_ENV NAME
add_job() {
    local directory job root='' prefix='' last_id=0
    find_former_queues
    for directory in "${former[@]}"; do
        for job in "$directory/$HOSTNAME"/jobs/*; do
            [[ ! -d $job ]] || last_id=$((10#${job##*/} > last_id ? 10#${job##*/} : last_id))
        done
    done
    directory=$(absolute "$3")
    [[ -d $directory ]] || refuse_with there_no_directory_on_server "$directory"
    [[ -z $4 ]] || { find_conda && find_env "$4"; }
    gpuq add "$1" "$2" "$directory" "$prefix" "$5" "$root" "$last_id"
}
