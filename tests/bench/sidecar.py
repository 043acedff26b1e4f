"""The sidecar under wrk at 1,000 nodes and 1,000,000 jobs, and the command line through it, beside sinfo.

Run from tests/, with a cluster from big-cluster up:  python3 -m bench.sidecar BIG_CLUSTER DIR
"""

import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.program import BUILD, PROGRAM, Reporter, wait_until
from harness.sidecar import Sidecar

from .live import SINFO, make_ledger
from .measure import compare, environment_from

JOBS = 1_000_000


def add_history(state, choose_user=lambda chance: int(chance.paretovariate(0.5)) % 500):
    chance, year = random.Random(1), int(time.time()) - 366 * 86400
    with subprocess.Popen(
        [BUILD / "bin/generate-ledger", state, "big"], stdin=subprocess.PIPE, text=True
    ) as writer:
        for job in range(JOBS):
            start, user = year + job * 31, choose_user(chance)
            writer.stdin.write(
                f"{100_000 + job} u{user} lab{user % 40} a100 {chance.randint(1, 1000)} 1 {1 << job % 8} 1 8 0 0 {start} {start + chance.randint(60, 20000)} 3\n"
            )
    assert writer.returncode == 0


def resident_mb(sidecar):
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{sidecar.process.pid}/status").read_text())[1]) // 1000
    )


def load(sidecar, title, route, seconds, options=()):
    """Returns the p99 in milliseconds."""
    command = [
        "wrk",
        "-t1",
        "-c200",
        f"-d{seconds}s",
        "--latency",
        "--timeout=20s",
        "-H",
        "Accept-Encoding: gzip",
        *options,
        f"{sidecar.url}/api/v1/{route}",
    ]
    memory = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        for _ in range(6):
            time.sleep(seconds / 6 - 0.1)
            memory.append(resident_mb(sidecar))
        output = wrk.stdout.read()
    value, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    p99 = float(value) * {"us": 0.001, "ms": 1, "s": 1000}[unit]
    errors = re.findall(r"Socket errors.*|Non-2xx.*", output) or "no errors"
    rate = re.search(r"Requests/sec:\s*(\d+)", output)[1]
    print(f"  {title:22} {rate}/s, p99 {p99:.1f} ms, {errors}, MB {memory}", flush=True)
    return p99


def main(script, cluster):
    env = environment_from(script, "env", cluster)
    with tempfile.TemporaryDirectory() as directory:
        state = Path(directory) / "state"
        make_ledger(state, env)
        add_history(state)
        subprocess.run([PROGRAM, "sync", "--state-dir", state], env=env, check=True)
        with Sidecar(
            Reporter(SLURM_CONF=env["SLURM_CONF"], GPU_REPORT_STATE_DIR=state), poll="15s"
        ) as sidecar:
            wait_until(
                lambda: "last_sync_timestamp_seconds 1" in sidecar.get("/metrics").text, "the first sync"
            )
            (Path(directory) / "conf").write_text(f"[general]\nsidecar = {sidecar.url}\n")
            commands = {
                "sinfo": ["sinfo"],
                "sinfo -N -O": SINFO,
                "--free through the sidecar": [PROGRAM, "--free", "--config", f"{directory}/conf"],
            }
            sinfo, _, ours = compare(commands, env, 100).values()
            print(f"  {sinfo.ms / ours.ms:.1f}x faster than plain sinfo")
            for route in "free", "free?summary=1":
                print(f"  {load(sidecar, route, route, 60) / sinfo.ms:.2f}x sinfo")


if __name__ == "__main__":
    main(*sys.argv[1:])
