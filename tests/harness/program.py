"""Runs the built gpu-report, and waits for things."""

import contextlib
import csv
import fcntl
import io
import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import termios
import time
from datetime import datetime
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPU_REPORT_BUILD", ROOT / "build"))
PROGRAM = Path(os.environ.get("GPU_REPORT_PROGRAM", BUILD / "bin/gpu-report"))
PLUGIN = BUILD / "lib/spank_gpu_report.so"
SKEWED_PLUGIN = BUILD / "lib/spank_gpu_report_skewed.so"
# The tests run the Slurm that is first on their caller's PATH.
SLURM_PATH = [os.path.dirname(path) for path in map(shutil.which, ("scontrol", "slurmd")) if path]
CLEAN_ENV = {
    "PATH": ":".join(dict.fromkeys([*SLURM_PATH, "/usr/bin", "/bin", "/usr/sbin", "/usr/local/bin"])),
    "HOME": "/nonexistent",
    "TZ": "UTC",
    "LANG": "C.UTF-8",
    # The sidecar ends without joining its threads.
    "TSAN_OPTIONS": "halt_on_error=1 report_thread_leaks=0",
}


def public_data(name):
    path = ROOT.parent / "shared/public-data" / name
    if not path.exists():
        pytest.skip(f"{name} is not in ../shared/public-data")
    return path


def without_guessed_indices(answer):
    """Only the plugin's record tells the index of an idle GPU on gpu02, which has two types."""
    for node in (node for cluster in answer.get("clusters", []) for node in cluster.get("nodes", [])):
        for gpu in node["gpus"] if node["name"] == "gpu02" else []:
            gpu["index"] = gpu["index"] if gpu["status"] == "used" else None
    return answer


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return value


def epoch(iso):
    return int(datetime.fromisoformat(iso).timestamp())


def gpu_seconds(figures):
    return round(figures["gpu_hours"] * 3600, 3)


def cpu_seconds(figures):
    return round(figures["cpu_hours"] * 3600, 3)


class Reporter:
    stop_signal = signal.SIGTERM

    def __init__(self, program=PROGRAM, **env):
        self.program = program
        self.env = {**CLEAN_ENV, **{name: str(value) for name, value in env.items()}}

    def run(self, *arguments, code=0, env=None, user=None, **options):
        command = [str(word) for word in (self.program, *arguments)]
        if user:
            command = ["runuser", "-u", user, "--", *command]
        options.setdefault("cwd", "/")
        result = subprocess.run(
            command, env={**self.env, **(env or {})}, capture_output=True, text=True, timeout=120, **options
        )
        assert (
            code is None or result.returncode == code
        ), f"{result.returncode}: {result.stdout}{result.stderr}"
        return result

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def on_terminal(self, *arguments, columns=80):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        command = [str(word) for word in (self.program, *arguments)]
        output = b""
        with subprocess.Popen(command, env={**self.env, "NO_COLOR": "1"}, stdout=theirs), open(
            ours, "rb", 0
        ) as screen:
            os.close(theirs)
            # Linux tells of the other side's end with an error.
            with contextlib.suppress(OSError):
                while piece := screen.read(4096):
                    output += piece
        return output.decode()

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def csv(self, *arguments, **options):
        return list(csv.DictReader(io.StringIO(self.text(*arguments, "--csv", **options))))

    def error(self, *arguments, code=2, **options):
        result = self.run(*arguments, code=code, **options)
        if "--json" in arguments:
            assert json.loads(result.stdout)["error"]
        else:
            assert result.stdout == ""
        return result.stderr
