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
    [[ -n $force ]] || refuse "$prefix exists; give --force to replace it, or --name for another name"
}

# A network file system may take a moment to show a new file.
await() {
    for _ in {1..20}; do
        ls "${1%/*}" >/dev/null 2>&1
        [[ ! -e $1 ]] || return 0
        sleep 0.25
    done
    fail "the archive is not visible at $1; both servers' shared_dir must be one directory. Mend that, or use --stream"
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
mkdir "$work/new" 2>&1 || fail "cannot write in $envs"
say "found $(uname -sm)"

read -r folder || exit
if [[ -n $shared_dir ]]; then
    folder=$(absolute "$shared_dir")/$folder
    [[ ! -e ${folder%/*} || -x ${folder%/*} ]] || fail "the archive is not readable: $USER may not enter ${folder%/*}. Mend that, or use --stream"
    await "$folder"
fi
say ready

read -r size || exit
if [[ -n $shared_dir ]]; then
    [[ ! -x $folder ]] || await "$folder/$archive"
    head -c 1 >/dev/null 2>&1 <"$folder/$archive" || fail "the archive in $folder is not readable by $USER. Mend the directory's rights, or use --stream"
    attend unpack_shared || fail "unpacking into $envs failed"
else
    head -c "$size" | tar -xzo -C "$work/new" 2>&1 || fail "unpacking into $envs failed"
fi

say "step relocate"
refuse_to_overwrite
[[ ! -e $prefix && ! -L $prefix ]] || mv -T "$prefix" "$work/old" 2>&1 || fail "cannot move the old $prefix aside"
mv -T "$work/new" "$prefix" 2>&1 || fail "cannot make $prefix"
is_in_place=yes
# An environment need not have a Python of its own.
python=$prefix/bin/python
[[ -x $python ]] || python=$root/bin/python
PATH=$prefix/bin:$PATH attend "$python" "$prefix/bin/conda-unpack" || fail "conda-unpack failed"
say relocated

read -r _ || exit
trap '' HUP INT TERM PIPE
is_in_place=
[[ ! -e $work/old ]] || mv -T "$work/old" "$work/replaced"
say "done $prefix"
