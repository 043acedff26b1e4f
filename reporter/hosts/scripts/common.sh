# shellcheck shell=bash disable=SC2154,SC2034
# What the scripts that run on a server share. The variables are put in front.

absolute() {
    local path=${1/#\~/$HOME}
    [[ $path == /* ]] || path=$HOME/$path
    printf %s "$path"
}

# Sets root.
find_conda() {
    local program
    if [[ -n $conda_root ]]; then
        root=$(absolute "${conda_root%/}")
        [[ ! -x $root/bin/conda ]] || return 0
        if [[ ${root##*/} =~ ^(conda)?bin$ && -x ${root%/*}/bin/conda ]]; then
            refuse_with conda_root_which_conda_bin "$root" "${root%/*}"
        elif [[ ${root##*/} == conda && -f $root ]]; then
            refuse_with conda_root_which_program_in "$root" "${root%/*/*}"
        fi
        refuse_with conda_root_but_there_no "$root" "$root/bin/conda"
    fi
    program=${CONDA_EXE:-$(type -P conda)}
    for root in "${program%/*/*}" {"$HOME",/opt}/{miniforge3,miniconda3,anaconda3,mambaforge,miniconda,conda}; do
        [[ ! -x $root/bin/conda || ! -d $root/conda-meta ]] || return 0
    done
    refuse_with conda_not_found_set_conda
}

# Prints the folders in which conda looks for an environment, in its order.
envs_dirs() {
    "$root/bin/conda" config --show envs_dirs 2>/dev/null </dev/null | sed -n 's/^ *- //p'
    printf '%s\n' "$root/envs" "$HOME/.conda/envs"
    # It notes each that it has made, also where only a login shell's variables told it to.
    sed 's|/[^/]*$||' "$HOME/.conda/environments.txt" 2>/dev/null
}

# Sets prefix, from a name or a path.
find_env() {
    local folders=() places=() names=() folder
    if [[ $1 == base ]]; then
        places=("$root")
    elif [[ $1 == */* ]]; then
        places=("$(absolute "${1%/}")")
    else
        mapfile -t folders < <(envs_dirs)
        for folder in "${folders[@]}"; do places+=("$folder/$1"); done
    fi
    for prefix in "${places[@]}"; do
        [[ ! -d $prefix/conda-meta ]] || return 0
    done
    ((${#folders[@]} > 0)) || mapfile -t folders < <(envs_dirs)
    for folder in "${folders[@]}"; do
        for prefix in "$folder"/*/conda-meta; do
            prefix=${prefix%/*}
            [[ ! -d $prefix || $prefix -ef $root || " ${names[*]} " == *" ${prefix##*/} "* ]] || names+=("${prefix##*/}")
        done
    done
    ((${#names[@]} > 0)) || refuse_with there_no_conda_environment_at_all "$1"
    refuse_with there_no_conda_environment_there "$1" "${names[*]}"
}
