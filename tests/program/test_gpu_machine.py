"""A machine with GPUs and no Slurm: doctor, and scripts/test-gpu, which is kept ready here on the stand-ins."""

import os
import shutil
import subprocess

import pytest
from harness.gpus import Gpus, install_tools
from harness.program import BUILD, CLEAN_ENV, PROGRAM, ROOT, Reporter
from harness.sampler import NvmlCards
from harness.slurm import bus_id_of, uuid_of
from harness.sysfs import amd_card, with_sysfs

RESTING = {"use": 0, "memory": 4, "total": 81920, "watts": 60, "limit": 400, "metric_2": 0}


class Machine:
    def __init__(self, directory, minors):
        self.smi, self.nvml = Gpus(directory / "smi", minors), NvmlCards(directory / "nvml")
        self.nvml.set(*minors, **RESTING)
        self.env = {
            "PATH": install_tools(directory / "tools"),
            "SIMULATED": str(self.smi.dir),
            "SLURM_CONF": str(directory / "none"),
            **self.nvml.env,
        }

    def doctor(self, code):
        return Reporter().json("doctor", env=self.env, code=code)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, range(3))


def texts(answer, status):
    return [check["text"] for check in answer["checks"] if check["status"] == status]


def test_doctor_checks_the_cards_with_no_slurm(machine):
    machine.smi.set(1, {"memory.used": 30000, "power.draw": 310})
    machine.nvml.set(1, **{**RESTING, "memory": 30010, "watts": 300, "metric_2": 55})
    answer = machine.doctor(code=0)
    assert [(gpu["uuid"], gpu["index"], gpu["driver"]) for gpu in answer["gpus"]] == [
        (uuid_of(2 - index), index, "550.54.15") for index in range(3)
    ]
    busy = answer["gpus"][1]
    assert (
        busy["sampler"]["sm_activity"],
        busy["sampler"]["memory_used_mib"],
        busy["tool"]["power_watts"],
    ) == (55, 30010, 310)
    assert all("nvidia-smi agrees" in text for text in texts(answer, "ok")) and len(texts(answer, "ok")) == 3


@pytest.mark.parametrize(
    "values, words",
    [
        ({"total": 40960}, "memory as 40,960 MiB, and nvidia-smi as 81,920 MiB"),
        ({"memory": 9000}, "memory in use as 9,000 MiB"),
        ({"watts": 300}, "power as 300 W, and nvidia-smi as 60 W"),
        ({"error": 15}, "NVML tells nothing of"),
    ],
)
def test_doctor_names_the_card_on_which_the_sampler_and_the_tool_differ(machine, values, words):
    machine.nvml.set(1, **{**RESTING, **values})
    (problem,) = texts(machine.doctor(code=1), "problem")
    assert words in problem and uuid_of(1) in problem


def test_doctor_says_why_nothing_can_be_read(machine):
    del machine.env["LD_LIBRARY_PATH"]
    problems = texts(machine.doctor(code=1), "problem")
    assert len(problems) == 3 and all("libnvidia-ml" in text for text in problems)


def test_doctor_reads_each_mig_instance(machine):
    listing = (machine.smi.dir / "list").read_text().splitlines(keepends=True)
    listing[1:1] = [f"  MIG 3g.40gb     Device  {i}: (UUID: MIG-{i})\n" for i in range(2)]
    machine.smi.write("list", "".join(listing))
    machine.nvml.set("MIG-0", "MIG-1", memory=10, total=40192)
    answer = machine.doctor(code=0)
    assert [gpu["uuid"] for gpu in answer["gpus"]] == [uuid_of(1), uuid_of(0), "MIG-0", "MIG-1"]
    assert len(texts(answer, "warning")) == 2 and "from Hopper on" in texts(answer, "warning")[0]


@pytest.mark.skipif(not shutil.which("rocm-smi"), reason="AMD's rocm-smi is not installed")
def test_amds_own_tool_reads_the_same_from_sysfs(tmp_path):
    cards = {
        f"renderD{128 + i}": amd_card(i, bus, mem_info_vram_used=(i + 1) << 30, watts=100 * (i + 1))
        for i, bus in enumerate(["0000:c3:00.0", "0000:03:00.0", "0000:83:00.0"])
    }
    # It looks for the driver in /sys/module, and keeps its locks in /dev/shm.
    setup = "mount -t tmpfs none /dev/shm; mount -t tmpfs none /sys/module; mkdir /sys/module/amdgpu"
    setup += "; echo live >/sys/module/amdgpu/initstate"
    launcher = with_sysfs(tmp_path, cards, setup)
    answer = Reporter(launcher[0]).json(*launcher[1:], PROGRAM, "doctor", env={"SLURM_CONF": "/none"})
    assert all("rocm-smi agrees" in text for text in texts(answer, "ok")), answer
    assert [
        (gpu["file"], gpu["tool"]["memory_used_mib"], gpu["tool"]["power_watts"]) for gpu in answer["gpus"]
    ] == [
        ("renderD129", 2048, 200),
        ("renderD130", 3072, 300),
        ("renderD128", 1024, 100),
    ]


LOAD = """
import signal, sys
from pathlib import Path
from harness.gpus import Gpus
from harness.sampler import NvmlCards

smi, nvml = Gpus.__new__(Gpus), NvmlCards(Path("{nvml}"))
smi.dir, smi.minors = Path("{smi}"), [0]
smi.heal()
smi.set(0, {{"utilization.gpu": 100, "memory.used": 1500, "power.draw": 300}})
nvml.set(0, use={use}, memory=1500, total=81920, watts=300, limit=400, metric_2=97)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready", flush=True)
signal.sigwait([signal.SIGTERM])
smi.heal()
nvml.set(0, **{resting})
"""


@pytest.mark.parametrize("use, failures", [(100, []), (50, ["utilisation: 50, and by nvidia-smi 100.0"])])
def test_the_script_for_a_real_gpu_runs_and_can_fail(tmp_path, use, failures):
    machine = Machine(tmp_path, [0])
    (tmp_path / "load.py").write_text(
        LOAD.format(smi=machine.smi.dir, nvml=machine.nvml.dir, use=use, resting=RESTING)
    )
    (tmp_path / "driver" / bus_id_of(0)).mkdir(parents=True)
    (tmp_path / "driver" / bus_id_of(0) / "information").write_text(
        f"GPU UUID: {uuid_of(0)}\nDevice Minor: 0\n"
    )
    result = subprocess.run(
        [
            ROOT / "scripts/test-gpu",
            tmp_path / "out",
            "--program",
            BUILD / "bin/gpu-report",
            "--seconds=2",
            "--every=1",
        ]
        + ["--load", f"python3 -B {tmp_path}/load.py", "--driver-dir", tmp_path / "driver"],
        env={**CLEAN_ENV, **machine.env, "PYTHONPATH": os.getcwd()},
        capture_output=True,
        text=True,
    )
    failed = [line[8:] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (failed, result.returncode) == (failures, len(failures)), result.stdout + result.stderr
    assert "--query-gpu=uuid,fabric.state" in (tmp_path / "out/nvidia-smi.txt").read_text()
