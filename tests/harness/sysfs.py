"""What the kernel would say of AMD's and Intel's cards below /sys/class."""


def amd_card(number, bus_id, watts=250, **files):
    return {
        "vendor": "0x1002",
        "device": "0x740f",
        "vbios_version": "113-D67301-063",
        "unique_id": f"{0xABC0 + number:016x}",
        "uevent": f"DRIVER=amdgpu\nPCI_SLOT_NAME={bus_id}",
        "gpu_busy_percent": 10 * (number + 1),
        "vcn_busy_percent": 0,
        "mem_info_vram_used": 2**30,
        "mem_info_vram_total": 64 * 2**30,
        "hwmon/hwmon3/name": "amdgpu",
        "hwmon/hwmon3/in0_label": "vddgfx",
        "hwmon/hwmon3/power1_average": watts * 10**6,
        "hwmon/hwmon3/power1_cap": 500 * 10**6 if watts else 0,
        **files,
    }


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())


def link_as_the_kernel_does(classes, card, bus_id):
    """Gives the card a directory on the bus, its second file, and a node in KFD's topology."""
    minor = int(card.removeprefix("renderD"))
    device = classes / "devices" / bus_id
    for name in card, f"card{minor - 128}":
        (device / "drm" / name).mkdir(parents=True)
        (device / "drm" / name / "device").symlink_to(f"../../../{bus_id}")
        (classes / "drm").mkdir(exist_ok=True)
        (classes / "drm" / name).symlink_to(f"../devices/{bus_id}/drm/{name}")
    node = classes / f"kfd/kfd/topology/nodes/{minor - 128}"
    write(node / "gpu_id", minor)
    write(node / "name", "aldebaran")
    facts = {"location_id": int(bus_id[5:7], 16) << 8, "domain": 0, "drm_render_minor": minor, "hive_id": 0}
    facts.update(simd_arrays_per_engine=1, array_count=8, cu_per_simd_array=13)
    write(node / "properties", "\n".join(f"{key} {value}" for key, value in facts.items()))
    (node / "io_links").mkdir()


def with_sysfs(directory, cards, setup="true"):
    """A launcher under which these are the files of each card."""
    for card, files in cards.items():
        if "uevent" in files:
            link_as_the_kernel_does(directory, card, files["uevent"].rpartition("=")[2])
        for name, value in files.items():
            write(directory / "drm" / card / "device" / name, value)
    return ["unshare", "-m", "sh", "-c", f'{setup} && mount --bind {directory} /sys/class && exec "$@"', "sh"]
