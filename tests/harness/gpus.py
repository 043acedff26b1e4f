"""The simulated GPUs of one machine: what its nvidia-smi, dmesg and lspci say."""

import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .slurm import bus_id_of, uuid_of

HEALTHY = {
    "name": "NVIDIA A100-SXM4-80GB",
    "memory.total": 81920,
    "memory.used": 4,
    "utilization.gpu": 0,
    "utilization.encoder": 0,
    "utilization.decoder": 0,
    "power.draw": 60.0,
    "driver_version": "550.54.15",
    "fabric.state": "[N/A]",
    "fabric.status": "[N/A]",
    "pstate": "P0",
    "temperature.gpu": 31,
    "ecc.errors.uncorrected.volatile.total": 0,
    "remapped_rows.failure": "No",
    "remapped_rows.pending": "No",
    "gpu_recovery_action": "None",
    "clocks_throttle_reasons.hw_slowdown": "Not Active",
    "clocks_throttle_reasons.hw_thermal_slowdown": "Not Active",
    "clocks_throttle_reasons.hw_power_brake_slowdown": "Not Active",
    "pcie.link.width.current": 16,
    "pcie.link.width.max": 16,
}
NVIDIA_CARD = "3D controller [0302]: NVIDIA Corporation GA100 [A100 SXM4 80GB] [10de:20b2] (rev a1)"
AMD_CARD = "Display controller [0380]: Advanced Micro Devices, Inc. [AMD/ATI] Aldebaran/MI200 [1002:740f]"
NVSWITCH = "Bridge [0680]: NVIDIA Corporation GA100 [A100 NVSwitch] [10de:1af1] (rev a1)"
INTEL_CARD = "Display controller [0380]: Intel Corporation Ponte Vecchio XT [8086:0bd5]"
NEWER_FIELDS = (
    "remapped_rows.failure",
    "remapped_rows.pending",
    "gpu_recovery_action",
    "fabric.state",
    "fabric.status",
)


def install_tools(directory):
    """Returns a PATH on which they come first."""
    directory.mkdir()
    shutil.copy(Path(__file__).with_name("nvidia-smi.sh"), directory / "nvidia-smi")
    (directory / "dmesg").write_text('#!/bin/sh\nexec cat "$SIMULATED/dmesg"\n')
    (directory / "journalctl").write_text("#!/bin/sh\n")
    (directory / "lspci").write_text('#!/bin/sh\nexec cat "$SIMULATED/lspci"\n')
    for tool in directory.iterdir():
        tool.chmod(0o755)
    return f"{directory}:/usr/bin:/bin"


class Gpus:
    """They are named by device minor. nvidia-smi numbers them in PCI order, which is the reverse."""

    def __init__(self, directory, minors):
        self.dir, self.minors = directory, sorted(minors, key=bus_id_of)
        directory.mkdir(parents=True)
        directory.chmod(0o777)
        self.heal()

    def heal(self):
        self.cards = {
            minor: {
                "index": index,
                "uuid": uuid_of(minor),
                "pci.bus_id": "0000" + bus_id_of(minor).upper(),
                **HEALTHY,
            }
            for index, minor in enumerate(self.minors)
        }
        self.is_old_driver = False
        self.write("dmesg", "[    0.000000] Linux version 6.1.0\n")
        self.write("calls", "")
        self.put_on_bus(*[NVIDIA_CARD] * len(self.minors))
        self.run_first("")
        self.processes()
        self.nvlinks({})
        self.save()

    def write(self, name, text):
        new = self.dir / f"{name}.new"
        new.write_text(text)
        new.chmod(0o666)
        new.rename(self.dir / name)

    def put_on_bus(self, *cards):
        board = "VGA compatible controller [0300]: ASPEED Technology, Inc. ASPEED Graphics Family [1a03:2000]"
        self.write(
            "lspci", "".join(f"{bus:02x}:00.0 {card}\n" for bus, card in enumerate([board, *cards], 3))
        )

    def table(self, name, fields, rows):
        self.write(name, "".join("\t".join(map(str, row)) + "\n" for row in [fields, *rows]))

    def save(self):
        cards = self.cards.values()
        fields = [
            field
            for field in ("index", "uuid", "pci.bus_id", *HEALTHY)
            if not (self.is_old_driver and field in NEWER_FIELDS)
        ]
        self.table("gpus", fields, [[card[field] for field in fields] for card in cards])
        self.table(
            "remapped",
            ["gpu_uuid", *NEWER_FIELDS[:2]],
            [[card["uuid"], *(int(card[field] == "Yes") for field in NEWER_FIELDS[:2])] for card in cards],
        )
        self.write(
            "list", "".join(f"GPU {card['index']}: {card['name']} (UUID: {card['uuid']})\n" for card in cards)
        )

    def set(self, minor, values):
        self.cards[minor].update(values)
        self.save()

    def remove(self, minor):
        del self.cards[minor]
        self.save()

    def processes(self, *rows):
        """Each is (minor, pid, name)."""
        self.table(
            "apps",
            ["gpu_uuid", "pid", "used_gpu_memory", "process_name"],
            [[uuid_of(minor), pid, 500, name] for minor, pid, name in rows],
        )

    def nvlinks(self, down):
        """Each card has four, of which `down` says how many are inactive."""
        self.write(
            "nvlink",
            "".join(
                f"GPU {card['index']}: {card['name']} (UUID: {card['uuid']})\n"
                + "".join(
                    f"\t Link {link}: {'<inactive>' if link < down.get(minor, 0) else '25 GB/s'}\n"
                    for link in range(4)
                )
                for minor, card in self.cards.items()
            ),
        )

    def run_first(self, code):
        self.write("before", code + "\n")

    def fail(self, message, status):
        self.run_first(f"printf '%s\\n' {shlex.quote(message)}; exit {status}")

    def log(self, message, seconds_ago=0):
        uptime = float(Path("/proc/uptime").read_text().split()[0])
        self.write("dmesg", (self.dir / "dmesg").read_text() + f"[{uptime - seconds_ago:12.6f}] {message}\n")

    def xid(self, minor, code, text="pid=77, name=python, details", **when):
        self.log(f"NVRM: Xid (PCI:{bus_id_of(minor)[:-2]}): {code}, {text}", **when)

    def looks(self):
        return (self.dir / "calls").read_text().count("-L\n")


@contextmanager
def daemon(directory, name, *arguments, user=None):
    """Every checker on this machine sees it, so of the tests only those of cluster/test_check.py may start one."""
    shutil.copy(shutil.which("sh"), directory / name)
    with subprocess.Popen([directory / name, "-c", "read _", *arguments], stdin=subprocess.PIPE, user=user):
        yield
