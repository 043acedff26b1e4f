# shellcheck shell=sh disable=SC2154,SC2317
# One probe of a node's GPUs. It changes nothing. probe.cpp puts `patience`, `say`, `section` and `probe_vendors`
# in front. The vendors' scripts may call `watched`, `kernel_log` and `pci_devices`.
PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
export LC_ALL=C
exec 3>&2

# Runs a command that can hang on a sick GPU. The hang is reported from here, so that a slow login or a cut
# network is never taken for one.
watched() {
    (sleep "$patience" 3>&- && say hung >&3 && kill -s KILL 0) >/dev/null 2>&1 &
    watchdog=$!
    "$@" 3>&-
    status=$?
    kill -s KILL "$watchdog"
    return "$status"
}

# The last lines that match an extended regular expression. Fails if the log cannot be read, but not if it was cleared.
kernel_log() {
    { { dmesg && echo; } || journalctl -q -k -b -o short-monotonic --no-pager; } 2>/dev/null | awk -v pattern="$1" -v most=5000 '
        $0 ~ pattern { kept[count++ % most] = $0 }
        END {
            for (i = count > most ? count - most : 0; i < count; i++) print kept[i % most]
            exit NR == 0
        }'
}

# Where there is no lspci, sysfs gives its numbers.
pci_devices() {
    lspci -nn 2>/dev/null || cat /sys/bus/pci/devices/*/uevent | awk -F = '
        $1 == "PCI_CLASS" { class = substr("000000" $2, length($2) + 1, 4) }
        $1 == "PCI_ID" { id = $2 }
        $1 == "PCI_SLOT_NAME" { print $2 " [" class "]: [" id "]" }'
}

section cgroup cat /proc/self/cgroup
section boot cat /proc/sys/kernel/random/boot_id /proc/uptime
probe_vendors
section pci pci_devices
section end true

# Ends the watchdogs' sleeps. The process group is this script's own.
trap '' TERM
kill 0
