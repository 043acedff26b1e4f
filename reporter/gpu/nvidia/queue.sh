# shellcheck shell=bash
# NVIDIA's part of the queue's runner.
nvidia_query() { bounded nvidia-smi "--query-$1=$2" --format=csv,noheader,nounits 2>&1; }

# One in MIG mode, or one that is lost, tells no utilisation, and so never counts as free.
nvidia_list_gpus() {
    local rows
    rows=$(nvidia_query gpu index,utilization.gpu,memory.used,pstate) || { echo "$rows" && return 1; }
    sed -En '/Error|lost|reset|ERR/!s/^([0-9]+), *[0-9]+,.*/\1/p' <<<"$rows"
}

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
