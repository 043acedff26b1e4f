"""--free, the map and telemetry at 1,000 nodes, beside sinfo and squeue.

Run from tests/, with a cluster from big-cluster up:  python3 -m bench.live BIG_CLUSTER DIR
"""

import asyncio
import json
import multiprocessing
import re
import resource
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.exporter import exposition
from harness.program import BUILD, PROGRAM
from harness.slurm import indices_in

from .measure import compare, environment_from

SINFO = ["sinfo", "-N", "-O", "NodeList,StateComplete,CPUsState,Memory,AllocMem,Gres:40,GresUsed:60"]
SQUEUE = ["squeue", "-O", "JobID,UserName,Name,State,NodeList,tres-alloc:60"]
DEADLINE = 2


def make_ledger(state, env):
    """The start records of the running jobs."""
    rows = []
    for line in subprocess.check_output(
        ["scontrol", "-d", "-o", "show", "job"], env={**env, "SLURM_TIME_FORMAT": "%s"}, text=True
    ).splitlines():
        if gres := re.search(r" Nodes=gpu\[?(\d+).*GRES=gpu:(\w+):\d+\(IDX:([^)]+)\)", line):
            job, user, start, nodes, cpus = (
                re.search(rf"\b{key}=(\w+)", line)[1]
                for key in ("JobId", "UserId", "StartTime", "NumNodes", "NumCPUs")
            )
            indices = indices_in(gres[3])
            mask = sum(1 << index for index in indices)
            rows.append(
                f"{job} {user} lab {gres[2]} {int(gres[1])} {nodes} {mask} {len(indices) * int(nodes)} {cpus} 0 0 {start} 0 3\n"
            )
    state.mkdir()
    subprocess.run([BUILD / "bin/generate-ledger", state, "big"], input="".join(rows), text=True, check=True)


def serve_exporters(listener):
    """Every tenth node's hangs. The others send 30 kB, as a real exporter with eight GPUs does."""
    page = exposition("node", dict.fromkeys(range(8), (50, 1000)))
    page += "".join(page.replace("DCGM_FI_DEV_", f"DCGM_FI_OTHER{n}_") for n in range(6))
    reply = f"HTTP/1.1 200 OK\r\nContent-Length: {len(page)}\r\n\r\n{page}".encode()

    async def answer(reader, writer):
        if b"0 HTTP" in await reader.readuntil(b"\r\n\r\n"):
            await reader.read()
        else:
            writer.write(reply)
        writer.close()

    async def serve():
        await (await asyncio.start_server(answer, sock=listener, backlog=2048)).serve_forever()

    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    asyncio.run(serve())


def telemetry(work, state, env):
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    server = multiprocessing.Process(target=serve_exporters, args=[listener], daemon=True)
    server.start()
    config = work / "conf"
    config.write_text(
        f"[telemetry]\nurl = http://{{address}}:{listener.getsockname()[1]}/{{node}}\ntimeout = {DEADLINE}s\n"
    )
    command = [PROGRAM, "--full", "--config", config, "--state-dir", state]
    (result,) = compare({"map --full, a tenth of the exporters hanging": command}, env, 5).values()
    nodes = json.loads(subprocess.check_output([*command, "--json"], env=env, stderr=subprocess.DEVNULL))[
        "clusters"
    ][0]["nodes"]
    read = sum(node["gpus"][0]["memory_total_mib"] is not None for node in nodes)
    print(f"  {result.ms / 1000 / DEADLINE:.2f}x the deadline; {read} of {len(nodes)} nodes read")
    server.kill()


def main(script, cluster):
    env = environment_from(script, "env", cluster)
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        indexed, unindexed = work / "indexed", work / "unindexed"
        for state in indexed, unindexed:
            make_ledger(state, env)
        subprocess.run(
            [PROGRAM, "sync", "--index-only", "--state-dir", indexed], check=True, stdout=subprocess.DEVNULL
        )
        ours = {
            "--free": ["--free"],
            "--free --json": ["--free", "--json"],
            "map": [],
            "fit": ["--gpus", "4", "--type", "a100", "--time", "8h"],
        }
        commands = {
            "sinfo": SINFO,
            "squeue": SQUEUE,
            "squeue, only the pending ids": ["squeue", "-h", "-tPD", "-o%i"],
            "scontrol -d show job": ["scontrol", "-d", "-o", "show", "job"],
        }
        commands.update({name: [PROGRAM, *flags, "--state-dir", indexed] for name, flags in ours.items()})
        commands.update(
            {"map, ledger with no index": [PROGRAM, "--state-dir", unindexed], "map, no ledger": [PROGRAM]}
        )
        sinfo, squeue, *results = compare(commands, env, 40).values()
        for name, result in zip(list(commands)[2:], results):
            print(
                f"  {name:28} {result.ms / (sinfo.ms + squeue.ms):.2f}x both in turn, {result.ms / max(sinfo.ms, squeue.ms):.2f}x the slower"
            )
        telemetry(work, indexed, env)


if __name__ == "__main__":
    main(*sys.argv[1:])
