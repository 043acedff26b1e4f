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

section log kernel_log 'NVRM: (Xid|GPU |The NVIDIA GPU |fallen off)'
section gpus nvidia_query gpu "$health_fields"
section list watched nvidia-smi -L
section remapping nvidia_remapping
section recovery nvidia_query gpu "$recovery_fields"
section slowdown nvidia_query gpu "$slowdown_fields"
section pcie nvidia_query gpu "$pcie_fields"
section nvlink watched nvidia-smi nvlink --status
# After nvidia-smi, which makes the device files if it may.
section hidden nvidia_hidden_devices
