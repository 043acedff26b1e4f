# shellcheck shell=bash
# Clean Debian systems in a directory. DEBIAN_MIRROR names a mirror other than debootstrap's own.

# make_root SUITE DIR. One that exists is used again.
make_root() {
    ((EUID == 0)) || { echo "${0##*/}: this needs root" >&2 && exit 2; }
    [[ ! -e $2/.made ]] || return 0
    [[ -z $(ls -A "$2" 2>/dev/null) ]] || { echo "${0##*/}: $2 is not empty" >&2 && exit 2; }
    "$(dirname "${BASH_SOURCE[0]}")/../install-packages" roots
    echo "Making a Debian $1 in $2"
    debootstrap --variant=minbase --include=git "$1" "$2" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
    printf '127.0.0.1 localhost\n' >"$2/etc/hosts"
    printf '#!/bin/sh\nexit 101\n' >"$2/usr/sbin/policy-rc.d"
    chmod +x "$2/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$2/etc/dpkg/dpkg.cfg.d/fast"
    touch "$2/.made"
}

# in_root DIR SCRIPT. Its mounts and processes end with it, and it cannot see the machine's cgroups.
in_root() {
    # shellcheck disable=SC2016
    unshare --mount --pid --uts --fork --kill-child sh -ec '
        hostname localhost
        mount --rbind "$1" "$1" && mount -t proc proc "$1/proc" && mount --rbind /dev "$1/dev"
        exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
            chroot "$1" bash -euo pipefail -c "$2"' sh "$1" "$2"
}

# clone_into DIR CHECKOUT. What is committed there becomes /src, by way of a git URL.
clone_into() {
    rm -rf "$1/origin.git"
    git clone --quiet --bare --no-hardlinks "$2" "$1/origin.git"
    in_root "$1" 'if [[ -d /src ]]; then git -C /src fetch -q && git -C /src reset -q --hard FETCH_HEAD
        else git clone -q file:///origin.git /src; fi'
}

# build_packages_in DIR CHECKOUT [CMAKE_OPTION]. Builds the last commit in DIR/builder, which begins as a copy of DIR/clean.
build_packages_in() {
    [[ -e $1/builder ]] || cp -a "$1/clean" "$1/builder"
    clone_into "$1/builder" "$2"
    in_root "$1/builder" "cd /src && scripts/build-packages ${3:-}"
}
