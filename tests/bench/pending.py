"""--pending at 1,000 nodes with 10,000 pending jobs, beside one plain squeue.

Run from tests/, with a cluster from big-cluster up:  python3 -m bench.pending BIG_CLUSTER DIR
The first run fills that cluster and its queue, which takes ten minutes.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.program import BUILD, PROGRAM, Reporter, wait_until
from harness.sidecar import Sidecar

from .live import make_ledger
from .measure import compare, environment_from

PENDING, PAST = 10_000, 40_000
TYPES = ["a100", "v100", "h100"]


def output_of(env, *command):
    return subprocess.check_output(command, env=env, text=True)


def fill(env, users):
    """Leaves at most one GPU of a node free, so that the queue stays as it is with no slurmd."""
    chance = random.Random(1)
    for line in output_of(env, "scontrol", "-d", "-o", "show", "node").splitlines():
        node, used = line.split()[0][9:], int(re.search(r"GresUsed=gpu:\w+:(\d+)", line)[1])
        if used < 7:
            options = (
                f"-w{node} --gres=gpu:{chance.choice([7, 8]) - used} --mem=1G -t{chance.randint(7, 28)}-0"
            )
            command = ["salloc", "-Q", "--no-shell", "--immediate", f"--uid={chance.choice(users)}"]
            subprocess.run([*command, *options.split()], env=env, stderr=subprocess.DEVNULL)
    for _ in range(PENDING - len(output_of(env, "squeue", "-h", "-tPD", "-o%i").split())):
        gpus, kind = chance.choice([2, 2, 4, 4, 8]), chance.choice(["", *(f"{kind}:" for kind in TYPES)])
        options = f"--uid={chance.choice(users)} --gres=gpu:{kind}{gpus} -c{gpus * 4} --mem={gpus * 30}G"
        options += f" -t{chance.choice(['4:00:00', '1-0', '3-0'])} -N{chance.choice([1] * 19 + [2])}"
        output_of(env, "sbatch", "-o/dev/null", "--wrap=true", *options.split())


def past_jobs(users):
    """Two weeks of them, as generate-ledger reads them."""
    chance, now = random.Random(2), int(time.time())
    for job in range(PAST):
        start = now - 15 * 86400 + job * 14 * 86400 // PAST
        submit, end = start - chance.randint(0, 40_000), start + chance.randint(60, 80_000)
        place = f"{chance.choice(TYPES)} {chance.randint(1, 1000)} 1 3 2 8 0"
        yield f"{1_000_000 + job} {chance.choice(users)} lab {place} {submit} {start} {end} 3\n"


def main(script, cluster):
    env = environment_from(script, "env", cluster)
    users = sorted(set(output_of(env, "squeue", "-h", "-o%u").split()))
    fill(env, users)
    with tempfile.TemporaryDirectory() as directory:
        state, as_user = Path(directory) / "state", ["setpriv", f"--reuid={users[5]}"]
        Path(directory).chmod(0o755)
        make_ledger(state, env)
        generate = [BUILD / "bin/generate-ledger", state, "big"]
        subprocess.run(generate, input="".join(past_jobs(users)), text=True, check=True)
        output_of(env, PROGRAM, "sync", "--index-only", "--state-dir", state)
        mine = [*as_user, PROGRAM, "--pending", "--me"]
        jobs = json.loads(output_of(env, *mine, "--json", "--state-dir", state))["pending"]
        print(f"  {len(jobs)} jobs of one user, {sum(bool(job['likely_from']) for job in jobs)} with a range")
        commands = {
            "squeue": [*as_user, "squeue"],
            "--pending --me": [*mine, "--state-dir", state],
            "--pending --me, no ledger": mine,
            "--pending": [PROGRAM, "--pending", "--state-dir", state],
            "--free": [PROGRAM, "--free", "--state-dir", state],
        }
        squeue, *results = compare(commands, env, 30).values()
        for name, result in zip(list(commands)[1:], results):
            print(f"  {name:28} {result.ms / squeue.ms:.2f}x squeue")
        through_sidecar(state, env, as_user)


def through_sidecar(state, env, as_user):
    reporter = Reporter(SLURM_CONF=env["SLURM_CONF"], GPU_REPORT_STATE_DIR=state)
    with Sidecar(reporter, "login = munge\n", poll="5min") as sidecar:
        (state.parent / "conf").write_text(f"[general]\nsidecar = {sidecar.url}\n")
        ours = [*as_user, PROGRAM, "--config", state.parent / "conf"]
        wait_until(
            lambda: subprocess.run([*ours, "--free"], env=env, capture_output=True).returncode == 0,
            "it has polled",
        )
        questions = "--free", "--gpus 1 --type a100 --time 8h --mem 1G", "--pending --me"
        commands = {"squeue": [*as_user, "squeue"]} | {text: [*ours, *text.split()] for text in questions}
        squeue, *results = compare(commands, env, 30).values()
        for name, result in zip(questions, results):
            print(f"  {name:32} {result.ms / squeue.ms:.2f}x squeue, through the sidecar")


if __name__ == "__main__":
    main(*sys.argv[1:])
