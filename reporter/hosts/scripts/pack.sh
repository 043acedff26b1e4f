# shellcheck shell=bash disable=SC2154
# The source's part of `env copy`.
work=
undo() { [[ -z $work ]] || rm -rf "$work"; }

find_conda
find_env "$env"
say "found $(uname -sm)"
read -r _ || exit

cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-report
if [[ -n $shared_dir ]]; then
    shared_dir=$(absolute "$shared_dir")
    [[ -d $shared_dir ]] || refuse_with shared_dir_does_not_exist "$shared_dir"
    make_work_dir "$shared_dir"
else
    mkdir -p "$cache" 2>&1
    make_work_dir "$cache"
fi
say "folder ${work##*/}"
read -r _ || exit

for packer in "$root/bin/conda-pack" "$cache/conda-pack/bin/conda-pack" "$(type -P conda-pack)" ""; do
    ! "$packer" --version >/dev/null 2>&1 </dev/null || break
done
if [[ -z $packer ]]; then
    say "step install"
    # Into an environment of its own: installing into base could upgrade what others rely on.
    packer=$cache/conda-pack/bin/conda-pack
    rm -rf "$cache/conda-pack"
    attend "$root/bin/conda" create -q -y -p "$cache/conda-pack" --override-channels -c conda-forge conda-pack ||
        { rm -rf "$cache/conda-pack" && fail_with conda_pack_missing_and_could; }
fi

say "step pack"
mkdir -m 700 "$work/private" 2>&1 || fail_with cannot_write_in "$work"
# shellcheck disable=SC2086
TMPDIR=$work/private attend "$packer" -p "$prefix" -o "$work/private/env.tar.gz" --compress-level 1 $pack_options || fail_with conda_pack_failed
# The target may be another user. Only it is told the file's name, which must be in no command line, where ps shows it.
chmod 644 "$work/private/env.tar.gz"
ARCHIVE=$work/$archive "$root/bin/python" -I -c 'import os, sys; os.rename(sys.argv[1], os.environ["ARCHIVE"])' \
    "$work/private/env.tar.gz" 2>&1 </dev/null || fail_with cannot_write_in "$work"
say "packed $(wc -c <"$work/$archive")"
while read -r _; do
    say data
    cat <"$work/$archive"
done
