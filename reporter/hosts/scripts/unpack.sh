# shellcheck shell=bash disable=SC2154
# The target's part of `env copy`. The copy is made aside, and an old environment is kept until the last step.
work=
is_in_place=
undo() {
    [[ -n $work ]] || return 0
    [[ -z $is_in_place ]] || mv -T "$prefix" "$work/failed"
    [[ ! -e $work/old ]] || mv -T "$work/old" "$prefix" || return
    rm -rf "$work" 2>/dev/null || { chmod -R u+w "$work" && rm -rf "$work"; }
}

refuse_to_overwrite() {
    [[ -e $prefix || -L $prefix ]] || return 0
    [[ -n $force ]] || refuse_with exists_give_force "$prefix"
}

# A network file system may take a moment to show a new file.
await() {
    for _ in {1..20}; do
        ls "${1%/*}" >/dev/null 2>&1
        [[ ! -e $1 ]] || return 0
        sleep 0.25
    done
    fail_with archive_not_visible "$1"
}

# The archive's name is its only guard, so ps must not show it.
unpack_shared() { tar -xzof - -C "$work/new" <"$folder/$archive"; }

find_conda
envs=$root/envs
mkdir -p "$envs" 2>/dev/null
[[ -w $envs ]] || { envs=$HOME/.conda/envs && mkdir -p "$envs" 2>&1; }
prefix=$envs/$name
refuse_to_overwrite
make_work_dir "$envs"
mkdir "$work/new" 2>&1 || fail_with cannot_write_in "$envs"
say "found $(uname -sm)"

read -r folder || exit
if [[ -n $shared_dir ]]; then
    folder=$(absolute "$shared_dir")/$folder
    [[ ! -e ${folder%/*} || -x ${folder%/*} ]] || fail_with archive_folder_closed "$USER" "${folder%/*}"
    await "$folder"
fi
say ready

read -r size || exit
if [[ -n $shared_dir ]]; then
    [[ ! -x $folder ]] || await "$folder/$archive"
    head -c 1 >/dev/null 2>&1 <"$folder/$archive" || fail_with archive_not_readable "$folder" "$USER"
    attend unpack_shared || fail_with unpacking_into_failed "$envs"
else
    head -c "$size" | tar -xzo -C "$work/new" 2>&1 || fail_with unpacking_into_failed "$envs"
fi

say "step relocate"
refuse_to_overwrite
[[ ! -e $prefix && ! -L $prefix ]] || mv -T "$prefix" "$work/old" 2>&1 || fail_with cannot_move_old_aside "$prefix"
mv -T "$work/new" "$prefix" 2>&1 || fail_with cannot_make_environment "$prefix"
is_in_place=yes
# An environment need not have a Python of its own.
python=$prefix/bin/python
[[ -x $python ]] || python=$root/bin/python
PATH=$prefix/bin:$PATH attend "$python" "$prefix/bin/conda-unpack" || fail_with conda_unpack_failed
say relocated

read -r _ || exit
trap '' HUP INT TERM PIPE
is_in_place=
[[ ! -e $work/old ]] || mv -T "$work/old" "$work/replaced"
say "done $prefix"
