# shellcheck shell=bash
# What scripts/demo and scripts/test share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Slurm's daemons and the accounts that run the jobs need root.
as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# build TARGET [CMAKE_OPTION...]
build() {
    local target=$1
    shift
    cmake -S "$root" -B "$root/build" --log-level=WARNING "$@" >/dev/null
    cmake --build "$root/build" --parallel "$(nproc)" --target "$target" | { grep -v 'Built target' || true; }
}
