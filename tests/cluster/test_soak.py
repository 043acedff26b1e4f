"""Jobs run while daemons are killed, the shared directory fails, and one node's clock is wrong.

The long version, from tests/:  SOAK_JOBS=2000 SOAK_SEED=1 pytest-3 -s cluster/test_soak.py
"""

import json
import os
import random
import re
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event

from harness.mounts import hanging, mounted, served_by_fuse
from harness.program import SKEWED_PLUGIN, epoch, gpu_seconds, wait_until
from harness.sidecar import Sidecar
from harness.slurm import NODES, Cluster

JOBS = int(os.environ.get("SOAK_JOBS", 150))
SEED = int(os.environ.get("SOAK_SEED", 1))
# A controller that crashes forgets its last seconds and gives out those job ids again. sacct is then wrong about
# them, and they cannot be compared. So by default it is ended with SIGTERM.
CRASH = "SOAK_CRASH" in os.environ
SHAPES = [["--gres=gpu:1"]] * 5 + [["--gres=gpu:2"], ["--gres=gpu:v100:1,gpu:t4:1"], ["-N2", "--gres=gpu:1"]]
CONF = "PrologFlags=Alloc\nAccountingStorageTRES=gres/gpu\nJobRequeue=0\nMinJobAge=20\nMessageTimeout=5\nBatchStartTimeout=5"


def resume_nodes(cluster):
    """Slurm drains a node for a launch that a crash has spoiled. The plugin must never be the cause."""
    drained = cluster.run("sinfo", "-hN", "-tdrain", "-o%N %E", check=False).splitlines()
    logs = {node: (cluster.dir / f"log/{node}.log").read_text() for node in NODES}
    assert not re.findall(r".*(?:pro|epi)log failed status.*", "".join(logs.values()))
    for line in drained:
        node, reason = line.split(maxsplit=1)
        if "log" in reason.lower():
            # A slurmd that is killed between a job's prolog and its launch waits in vain for another prolog.
            assert reason == "Prolog error" and "LAUNCH_PROLOG notification failed" in logs[node], line
        print("Slurm drained", line)
        cluster.run("scontrol", "update", f"NodeName={node}", "State=resume", check=False)


class Saboteur:
    """Does each kind of harm in turn, in a seeded order."""

    def __init__(self, cluster, file_server, sidecar):
        self.cluster, self.file_server, self.sidecar = cluster, file_server, sidecar
        self.chance, self.done, self.enough = random.Random(SEED), Counter(), Event()
        self.backing = cluster.dir / "backing"
        self.slurmd_kills = []

    def run(self):
        kinds = [self.slurmd, self.slurmctld, self.sync, self.serve, self.fill, self.hang, self.vanish]
        while not self.enough.is_set():
            for harm in self.chance.sample(kinds, len(kinds)):
                harm()
                self.done[harm.__name__] += 1
                self.pause(1)
                resume_nodes(self.cluster)

    def pause(self, most):
        time.sleep(self.chance.uniform(most / 4, most))

    def restart(self, daemon, number=signal.SIGKILL):
        self.cluster.kill(daemon, number)
        self.pause(1)
        self.cluster.up()

    def slurmd(self):
        node = self.chance.choice(list(NODES))
        self.slurmd_kills.append((node, time.time()))
        self.restart(node)

    def slurmctld(self):
        """Until a node has registered again, the controller would start jobs there that have no indices."""
        self.cluster.update("PartitionName=gpu", "State=down")
        self.restart("slurmctld", signal.SIGKILL if CRASH else signal.SIGTERM)
        wait_until(
            lambda: re.search(r"NODE_REGISTRATION.* count:([3-9]|\d\d)", self.cluster.run("sdiag")),
            "the nodes register",
        )
        self.cluster.update("PartitionName=gpu", "State=up")

    def sync(self):
        with self.cluster.start(self.cluster.report.program, "sync") as process:
            self.pause(0.4)
            process.kill()

    def serve(self):
        self.sidecar.process.kill()
        self.sidecar.process.wait()
        self.sidecar.start()

    def fill(self):
        with suppress(OSError), open(self.backing / "filler", "wb", buffering=0) as filler:
            while filler.write(bytes(1 << 20)):
                pass
        self.pause(4)
        (self.backing / "filler").unlink()

    def hang(self):
        with hanging(self.file_server):
            self.pause(4)

    def vanish(self):
        (self.backing / "state").rename(self.backing / "away")
        self.pause(4)
        (self.backing / "away").rename(self.backing / "state")


def submit_all(cluster, sabotage):
    """The jobs' ids."""
    chance, submitted = random.Random(SEED), set()
    for number in range(JOBS):
        script = f"srun --ntasks-per-node=1 {cluster.note_gpus()}; sleep {chance.choice([0, 0.3, 1, 2])}"
        shape, user = chance.choice(SHAPES), chance.choice(cluster.users)
        submit = partial(cluster.sbatch, "-t1", *shape, script=script, user=user, check=False)
        submitted.add(wait_until(submit, "a job is taken"))
        if number % 10 == 9:
            assert not sabotage.done(), sabotage.exception()
            wait_until(
                lambda: len(cluster.run("squeue", "-h", "-tPD", check=False).splitlines()) < 10,
                "the queue is short",
                300,
            )
    return submitted


def forgotten_jobs(cluster):
    """By the controller's own log: those that it took or started twice, or found only the files of."""
    log = (cluster.dir / "log/slurmctld.log").read_text()
    jobs = re.findall(r"(?:defunct batch|invalid) JobId=(\d+)", log)
    for event in "submit_batch_job:", "(?:Started|Allocate)":
        jobs += [job for job, count in Counter(re.findall(rf"{event} JobId=(\d+)", log)).items() if count > 1]
    return set(map(int, jobs))


def slurms_runs(cluster, submitted, left_out):
    """(user, GPU-seconds) by job. Nothing while slurmdbd has not caught up."""
    runs, awaited = defaultdict(list), set() if CRASH else set(submitted)
    for line in cluster.run(
        "sacct", "-aXDnP", "-Snow-1day", "-oJobIDRaw,User,Start,End,AllocTRES"
    ).splitlines():
        job, user, start, end, tres = line.split("|")
        gpus = re.search(r"gres/gpu=(\d+)", tres)
        awaited.discard(int(job))
        if int(job) in left_out:
            continue
        if not end.isdigit():
            return None
        if start.isdigit() and gpus:
            runs[int(job)].append((user, (int(end) - int(start)) * int(gpus[1])))
    return None if awaited else runs


def is_failed_launch(run, log):
    """Whether the controller's log has it as one, from its allocation until its GPUs were free again."""
    if not run["start"] or not run["end"]:
        return False
    events = re.findall(rf"\[(.{{19}})\.\d+\] .*(Started|Allocate|Requeuing) JobId={run['id']}\b", log)
    return any(
        event == "Requeuing"
        and abs(epoch(run["start"]) - epoch(f"{allocated}+00:00")) <= 1
        and epoch(run["end"]) <= epoch(f"{freed}+00:00")
        for (allocated, _), (freed, event) in zip(events, events[1:])
    )


def story_of(cluster, job):
    """All that the ledger and Slurm's logs say of it."""
    lines = [json.dumps(record) for record in cluster.records(job)]
    for log in sorted((cluster.dir / "log").glob("*.log")):
        lines += [
            f"{log.stem}: {line}"
            for line in log.read_text().splitlines()
            if re.search(rf"(Id=|job ){job}\b", line)
        ]
    return "\n".join(lines)


def check(cluster, submitted, slurmd_kills):
    left_out = forgotten_jobs(cluster) if CRASH else set()
    expected = wait_until(lambda: slurms_runs(cluster, submitted, left_out), "slurmdbd has every end", 120)
    cluster.report.run("sync")
    answer = cluster.report.json("--since", "1d", "--jobs")
    assert not any("damaged" in warning or "torn" in warning for warning in answer["warnings"])
    runs, totals = defaultdict(list), Counter({row["user"]: gpu_seconds(row) for row in answer["rows"]})
    # sacct can lack a launch that failed at once, though its prolog ran.
    surplus = Counter(run["id"] for run in answer["jobs"])
    surplus.subtract({job: len(rows) for job, rows in expected.items()})
    log, unaccounted = (cluster.dir / "log/slurmctld.log").read_text(), 0
    for run in answer["jobs"]:
        if run["id"] not in left_out and surplus[run["id"]] > 0 and is_failed_launch(run, log):
            surplus[run["id"]] -= 1
            unaccounted += 1
            totals[run["user"]] -= gpu_seconds(run)
        elif run["id"] not in left_out:
            runs[run["id"]].append((run["user"], gpu_seconds(run)))
        elif run["gpu_hours"]:
            totals[run["user"]] -= gpu_seconds(run)
    wrong = [job for job in {*runs, *expected} if runs.get(job) != expected.get(job)]
    assert (
        not wrong
    ), f"{wrong}: {runs.get(wrong[0])}, not {expected.get(wrong[0])}\n{story_of(cluster, wrong[0])}"
    for user, total in totals.items():
        assert total == sum(seconds for job in runs for owner, seconds in expected[job] if owner == user)
    assert unaccounted < 3 + JOBS / 200
    assert len(runs) > JOBS * (0.5 if CRASH else 0.9)
    if not CRASH:
        check_plugins_records(cluster, answer["jobs"], slurmd_kills)
    return (
        f"{len(runs)} jobs and {sum(totals.values()):.0f} GPU-seconds agree, "
        f"with {len(left_out)} ids and {unaccounted} failed launches left out"
    )


def of_last_launch(records):
    """Slurm requeues a job whose launch fails, and runs its epilog all the same."""
    starts = [record for record in records if record["kind"] == "start"]
    last = max(starts, key=lambda record: (record["restart"], -record["time"]), default={"time": 0})
    return [record for record in records if record["time"] >= last["time"]]


def check_plugins_records(cluster, runs, slurmd_kills):
    """sync could have taken every total from Slurm."""
    recorded = defaultdict(list)
    for record in cluster.records():
        if record["source"] == "plugin":
            recorded[record["job"], record["node"]].append(record)
    told_less = 0
    noted = {run["id"]: cluster.noted_gpus(run["id"]) for run in runs}
    for run in {run["id"]: run for run in runs}.values():
        for node, gpus in noted[run["id"]].items():
            records = of_last_launch(recorded[run["id"], node])
            kinds = sorted({record["id"]: record["kind"] for record in records}.values())
            reported = {place["name"]: place["gpus"] for place in run["nodes"]}[node]
            for record in records:
                indices = {gpu["index"] for gpu in record["gpus"]}
                assert indices == set(gpus) if record["complete"] else indices <= set(gpus), story_of(
                    cluster, run["id"]
                )
            # slurmd notes an epilog as done before it runs it, so one that is killed in between never does.
            if kinds == ["start"] and any(
                killed == node and -1 < when - epoch(run["end"]) < 5 for killed, when in slurmd_kills
            ):
                told_less += 1
                continue
            # Slurm runs no prolog on a node whose slurmd is down just then, and may not tell its epilog the GPUs.
            assert kinds in (["end", "start"], ["end"], []), story_of(cluster, run["id"])
            if "start" in kinds and all(record["complete"] for record in records):
                assert reported == gpus, story_of(cluster, run["id"])
            else:
                # A node with two types is also left guessing while the controller is down.
                told_less += 1
                assert reported in (gpus, None), story_of(cluster, run["id"])
    assert told_less < 4 + JOBS / 100
    assert sum(map(bool, noted.values())) > 0.8 * len(runs)
    assert any(
        record["time"] < record["slurm"]["start"] - 100
        for record in cluster.records(kind="start", node="gpu03")
        if "slurm" in record
    )


def test_no_record_is_lost_or_doubled_and_totals_equal_sacct():
    with Cluster(conf=CONF, database="", plugin=SKEWED_PLUGIN, state="shared/state") as cluster:
        conf = cluster.dir / "slurm.conf"
        conf.write_text(conf.read_text().replace("State=UP", "State=DOWN"))
        cluster.state.rmdir()
        (cluster.dir / "backing").mkdir()
        with mounted("-t", "tmpfs", "-o", "size=64m,mode=755", "tmpfs", cluster.dir / "backing"):
            (cluster.dir / "backing/state").mkdir()
            with served_by_fuse(cluster, place=cluster.state.parent) as file_server:
                with Sidecar(cluster.report, "sync_every = 3s\n") as sidecar, ThreadPoolExecutor() as pool:
                    saboteur = Saboteur(cluster, file_server, sidecar)
                    sabotage = pool.submit(saboteur.run)
                    try:
                        submitted = submit_all(cluster, sabotage)
                    finally:
                        saboteur.enough.set()
                    sabotage.result()
                    wait_until(
                        lambda: resume_nodes(cluster) or not cluster.run("squeue", "-h"),
                        "the queue is empty",
                        300,
                    )
                cluster.wait_for_delivery()
                outcome = check(cluster, submitted, saboteur.slurmd_kills)
    print(f"{outcome}, under {dict(saboteur.done)}")
