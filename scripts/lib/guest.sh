# shellcheck shell=bash
# The disk and kernel of a Debian 12 guest for QEMU. tests/harness/guest.py starts it.

# The last line is for the benchmark beside sreport.
guest_packages="systemd, systemd-sysv, udev, dbus, linux-image-cloud-amd64, initramfs-tools, qemu-guest-agent,
    slurmd, slurmctld, slurm-client, munge, nfs-kernel-server, nftables, iproute2, procps, openssh-server, curl,
    postfix, libpam-systemd, polkitd,
    slurmdbd, mariadb-server, python3-minimal, libpython3-stdlib"

# make_guest CLEAN_ROOT DIR DEB... The guest has no network, so it gets what the .deb files depend on, but not them.
# One that was made in the same way is used again.
make_guest() {
    local dir=$2 wanted=${guest_packages//$'\n'/} deb recipe
    for deb in "${@:3}"; do wanted+=", $(dpkg-deb --field "$deb" Depends)"; done
    recipe="$wanted $(sha256sum <"${BASH_SOURCE[0]}")"
    [[ $(cat "$dir/recipe" 2>/dev/null) != "$recipe" ]] || return 0

    echo "Making a guest in $dir"
    mkdir -p "$dir"
    rm -f "$dir"/{recipe,disk}
    [[ -e $dir/root ]] || cp -a "$1" "$dir/root"
    # All the drivers would take long to unpack under emulation.
    mkdir -p "$dir/root/etc/initramfs-tools/conf.d"
    echo MODULES=list >"$dir/root/etc/initramfs-tools/conf.d/small"
    printf '%s\n' virtio_pci virtio_blk virtio_console ext4 >"$dir/root/etc/initramfs-tools/modules"
    in_root "$dir/root" "apt-get update -qq
        apt-get satisfy -y -qq --no-install-recommends ${wanted@Q} >/dev/null
        apt-get clean
        systemctl --quiet disable slurmd slurmctld slurmdbd mariadb nfs-server postfix
        systemctl --quiet mask getty.target apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service e2scrub_all.timer
        mkdir -p /etc/systemd/{system.conf.d,system/qemu-guest-agent.service.d}
        printf '[Service]\nLogLevelMax=notice\n' >/etc/systemd/system/qemu-guest-agent.service.d/quiet.conf
        printf '[Manager]\nDefaultTimeoutStartSec=15min\nDefaultDeviceTimeoutSec=15min\n' >/etc/systemd/system.conf.d/slow.conf"
    cp "$dir/root/$(readlink "$dir/root/vmlinuz")" "$dir/kernel"
    cp "$dir/root/$(readlink "$dir/root/initrd.img")" "$dir/initrd"
    mke2fs -q -t ext4 -d "$dir/root" "$dir/disk" 6G >/dev/null
    echo "$recipe" >"$dir/recipe"
}
