# shellcheck shell=sh disable=SC2154
# NVIDIA's part of a node's probe. faults.cpp puts the fields in front, and reads the sections.
PATH=$PATH:/usr/local/nvidia/bin:/cm/local/apps/cuda/libs/current/bin

nvidia_query() { watched nvidia-smi "--query-$1=$2" --format=csv,noheader,nounits; }

# Older drivers have a query of its own for this.
nvidia_remapping() { nvidia_query gpu "$remapping_fields" || nvidia_query remapped-rows "gpu_$remapping_fields"; }

# The driver's devices that this login cannot open, be it for a cgroup, a container or a file's mode.
# A container's runtime mounts those that it lets in, and may trim the driver's list to them.
nvidia_hidden_devices() {
    awk '$2 ~ "^/(dev|proc/driver)/nvidia" { print "container"; exit }' /proc/self/mounts
    driver=/proc/driver/nvidia
    cat $driver/gpus/*/information $driver/capabilities/gpu*/mig/gi*/ci*/access 2>/dev/null | awk '
        /^Device Minor:/ { print "/dev/nvidia" $3; if (!cards++) print "/dev/nvidiactl" }
        /^DeviceFileMinor:/ { print "/dev/nvidia-caps/nvidia-cap" $2 }' |
        while read -r device; do
            [ -r "$device" ] || echo "$device"
        done
}

# The folders in /proc of a daemon, whose name the kernel cuts to 15 letters. One that a user runs is not it.
nvidia_daemon() {
    grep -lx "$1" /proc/[0-9]*/comm 2>/dev/null | while read -r file; do
        awk -v folder="${file%/*}" '$1 == "Uid:" && $2 < 1000 { print folder }' "${file%/*}/status" 2>/dev/null
    done
}

# Fails unless a daemon keeps the cards ready.
nvidia_persistence() {
    for folder in $(nvidia_daemon nvidia-persiste); do
        grep -qa -e --no-persistence-mode "$folder/cmdline" || return 0
    done
    return 1
}

# Says nothing where there is no NVSwitch to manage.
nvidia_fabric_manager() {
    pci_devices | grep -qi '\[0680\].*\[10de:' || return 0
    ! grep -qs '^NvLinkDisable: 1' /proc/driver/nvidia/params || return 0
    if [ -n "$(nvidia_daemon nv-fabricmanage)" ] || systemctl is-active --quiet nvidia-fabricmanager 2>/dev/null; then
        echo running
    elif [ -r /proc/1/comm ]; then
        echo absent
    else
        echo unknown
    fi
}

section log kernel_log 'NVRM: (Xid|GPU |The NVIDIA GPU |fallen off)|: SXid '
section persistence nvidia_persistence
section gpus nvidia_query gpu "$health_fields"
section list watched nvidia-smi -L
section remapping nvidia_remapping
section recovery nvidia_query gpu "$recovery_fields"
section slowdown nvidia_query gpu "$slowdown_fields"
section pcie nvidia_query gpu "$pcie_fields"
section nvlink watched nvidia-smi nvlink --status
section fabric nvidia_query gpu "$fabric_fields"
section manager nvidia_fabric_manager
# After nvidia-smi, which makes the device files if it may.
section hidden nvidia_hidden_devices
