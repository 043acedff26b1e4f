"""Times whole processes."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass


@dataclass
class Figures:
    ms: float
    mb: float

    def __str__(self):
        return f"{self.ms:10,.1f} ms {self.mb:7,.0f} MB"


def run_once(command, env, output=os.devnull):
    """Returns the milliseconds that the command took."""
    files = [
        (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    words = [str(word) for word in command]
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(words[0], words, env, file_actions=files), 0)
    took = (time.perf_counter() - began) * 1000
    assert status == 0, f"failed: {shlex.join(words)}"
    return took


def run_with_memory(command, env, output=os.devnull):
    with tempfile.NamedTemporaryFile("r") as peak:
        took = run_once(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command], env, output)
        return Figures(took, int(peak.read()) / 1000)


def compare(commands, env, rounds):
    """Runs the named commands in turn, prints each one's median time and peak memory, and returns them."""
    figures = {name: run_with_memory(command, env) for name, command in commands.items()}
    if rounds:
        times = [[run_once(command, env) for command in commands.values()] for _ in range(rounds)]
        for name, samples in zip(commands, zip(*times)):
            figures[name].ms = statistics.median(samples)
    for name, result in figures.items():
        print(f"  {name:52} {result}", flush=True)
    return figures


def environment_from(*command):
    """The variables that a cluster script's `env` prints, on top of ours."""
    words = shlex.split(subprocess.check_output(command, text=True))
    return {**os.environ, **dict(word.split("=", 1) for word in words if "=" in word)}
