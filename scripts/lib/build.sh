# shellcheck shell=bash
# What scripts/demo and scripts/test share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/slurm.sh
source "$root/scripts/lib/slurm.sh"

# So that a clone in another place finds what this one has compiled.
export CCACHE_BASEDIR=$root

# Slurm's daemons and the accounts that run the jobs need root. sudo's own PATH may lead to another Slurm.
as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo env PATH="$PATH" "$@"
    fi
}

# from_conda_forge FOLDER PACKAGE, into build/FOLDER
from_conda_forge() {
    micromamba create -q -y --no-rc --override-channels -c conda-forge --no-deps -r "$root/build/conda-$1" \
        -p "$root/build/$1" "$2" >/dev/null
}

# The formatter of the pages, which Debian does not have. Another release may lay them out differently.
fetch_biome() {
    [[ -x $root/build/biome/bin/biome ]] || from_conda_forge biome biome=2.4.8
}

# NVIDIA's header, against which the stand-in for its library checks our declarations.
fetch_nvml_header() {
    [[ -d $root/build/nvml/targets ]] || from_conda_forge nvml cuda-nvml-dev ||
        echo "SKIPPED: the check against nvml.h, which micromamba could not fetch from conda-forge" >&2
}

# build TARGET [CMAKE_OPTION...], in $folder if that is set
build() {
    local target=$1 folder=${folder:-$root/build}
    shift
    cmake -S "$root" -B "$folder" --log-level=WARNING -USLURM_INCLUDE_DIR "$@" >/dev/null
    cmake --build "$folder" --parallel "$(nproc)" --target "$target" | { grep -v 'Built target' || true; }
}
