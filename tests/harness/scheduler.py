"""Puts what gpu-report says of a request to the real scheduler."""

import json
import subprocess
import time
from dataclasses import dataclass

from .program import wait_until


def starts_at_once(cluster, options, user):
    """Whether an allocation is granted. Slurm tries a new request at once, and --immediate takes its answer."""
    process = cluster.start("salloc", "--immediate", "--no-shell", *options, user=user)
    _, errors = process.communicate(timeout=60)
    if process.returncode != 0:
        return None
    job = errors.split("Granted job allocation ")[1].split()[0]
    nodes = cluster.run("scontrol", "show", "hostnames", cluster.squeue("NodeList", job)).split()
    cluster.run("scancel", job)
    cluster.wait_for_state(job, "CANCELLED")
    return nodes


@dataclass
class Outcome:
    nodes: list  # empty if the job did not start
    why: str


def submit(cluster, words, user, patience=0):
    """What becomes of a job that sbatch is given, which is then removed. Slurm's reason counts after `patience`."""
    process = cluster.start("sbatch", "--parsable", "-o/dev/null", *words, user=user)
    job, errors = process.communicate(timeout=60)
    if process.returncode != 0:
        return Outcome([], errors.strip())
    job, deadline = job.strip(), time.monotonic() + patience
    look = ["squeue", "-h", "-tall", "-j", job, "-o%T|%N|%r"]

    def outcome():
        tasks = [line.split("|") for line in cluster.run(*look).splitlines()]
        if started := [nodes for state, nodes, _ in tasks if state != "PENDING"]:
            return Outcome(cluster.run("scontrol", "show", "hostnames", started[0]).split(), "started")
        # A job that preempts waits for its victims to end.
        if tasks[0][2] != "None" and time.monotonic() > deadline:
            time.sleep(0.2)
            if "PENDING" in cluster.run(*look).split("|")[0] and not cluster.run("squeue", "-h", "-tCG"):
                return Outcome([], tasks[0][2])

    found = wait_until(outcome, f"Slurm has tried {words}")
    cluster.run("scancel", job)
    wait_until(lambda: "comp" not in cluster.run("sinfo", "-h", "-o%T"), "the job has left")
    return found


def ask_fit(cluster, user, *arguments):
    result = cluster.report.run("--free", "--json", *arguments, user=user, code=None)
    assert result.stdout, result.stderr
    whole = json.loads(result.stdout)
    answer = {**whole["clusters"][0], "warnings": whole["warnings"]}
    assert result.returncode == (0 if answer["fits"] else 3 if answer["doubts"] else 1)
    return answer


def check_options_start(cluster, answer, user):
    for option in answer["options"]:
        nodes = starts_at_once(cluster, option["sbatch"], user)
        assert nodes and set(nodes) <= set(option["nodes"]), (
            option,
            subprocess.getoutput(f"tail -5 {cluster.dir}/log/slurmctld.log"),
        )
