# shellcheck shell=bash
# NVIDIA's part of the queue's runner.
nvidia_query() { bounded nvidia-smi "--query-$1=$2" --format=csv,noheader,nounits 2>&1; }

nvidia_list_gpus() { nvidia_query gpu index; }

nvidia_unused_gpus() {
    local rows taken index uuid memory use pstate model
    rows=$(nvidia_query gpu index,uuid,memory.used,utilization.gpu,pstate,name) || { echo "$rows" && return 1; }
    taken=$(nvidia_query compute-apps gpu_uuid) || { echo "$taken" && return 1; }
    while IFS=, read -r index uuid memory use pstate model; do
        # These keep the pages of processes that have ended, as traits.h tells.
        [[ $model != *@(GH200|GB200|GB300)* || $memory != *[0-9] ]] || memory=0
        [[ $taken == *"${uuid# }"* || $memory$pstate == *@(Error|lost|reset|ERR)* ]] ||
            echo "$index,${uuid# },${memory# },${use# },${model# }"
    done <<<"$rows"
}
