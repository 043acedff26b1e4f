# shellcheck shell=bash disable=SC2154
# NVIDIA's part of a plain host's poll. readings.cpp puts the fields in front, and reads the sections.
nvidia_query() { bounded nvidia-smi "--query-$1=$2" --format=csv,noheader,nounits; }

nvidia_processes() {
    local rows pid
    rows=$(nvidia_query compute-apps "$process_fields") || return
    echo "$rows"
    nvidia_has_processes=${rows:+yes}
    while IFS=', ' read -r _ pid _; do note_process "$pid"; done <<<"$rows"
}

section gpus nvidia_query gpu "$gpu_fields"
if [[ $? != 124 ]]; then
    section processes nvidia_processes
    # It is a query of its own, because an old driver refuses the whole of one with these fields.
    if [[ $? == 0 && -n $nvidia_has_processes ]]; then
        section video nvidia_query gpu "$video_fields"
    fi
fi
