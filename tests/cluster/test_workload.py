"""A seeded random workload, in which each job writes down the GPUs that it was given."""

import random
import time

import pytest
from harness.program import gpu_seconds, wait_until
from harness.slurm import NODES, Cluster

JOBS = 220
SHAPES = [
    ["--gres=gpu:1"],
    ["--gres=gpu:1"],
    ["--gres=gpu:2"],
    ["--gres=gpu:3"],
    ["--gres=gpu:a100:1"],
    ["--gres=gpu:t4:2"],
    ["--gres=gpu:v100:2"],
    ["--gres=gpu:v100:1,gpu:t4:1"],
    ["--gpus=2", "-N1"],
    ["-N2", "--gres=gpu:1"],
]
LARGE_SHAPES = [["--gres=gpu:9"], ["-N3", "--gres=gpu:2"]]


def check_free(cluster):
    """Compares --free with scontrol. False if the cluster changed meanwhile."""
    before = cluster.run("squeue", "-h", "-o", "%A %T"), cluster.allocated_indices()
    answer = cluster.report.json("--free")["clusters"][0]
    if (
        before != (cluster.run("squeue", "-h", "-o", "%A %T"), cluster.allocated_indices())
        or "COMPLETING" in before[0]
    ):
        return False
    for node in answer["nodes"]:
        used = before[1][node["name"]]
        # Backfill sets and clears its mark within moments, so only the answer itself can tell.
        idle = "unavailable" if "planned" in node["state"] or "completing" in node["state"] else "free"
        assert [(gpu["index"], gpu["type"], gpu["status"]) for gpu in node["gpus"]] == [
            (index, kind, "used" if index in used else idle) for index, kind in enumerate(NODES[node["name"]])
        ]
        for gpu in node["gpus"]:
            assert len(gpu["holders"]) == (gpu["status"] == "used")
            cluster.claims += [(holder["job"], node["name"], gpu["index"]) for holder in gpu["holders"]]
    assert (answer["used"], answer["total"]) == (sum(map(len, before[1].values())), 19)
    return True


@pytest.mark.parametrize("conf, seed", [("", 1), ("PrologFlags=Alloc", 2)])
def test_the_ledger_and_free_agree_with_what_jobs_were_given(conf, seed):
    chance = random.Random(seed)
    with Cluster(conf=conf) as cluster:
        cluster.claims = []
        jobs = {}
        for number in range(JOBS):
            user = chance.choice(cluster.users)
            shape = chance.choice(LARGE_SHAPES if chance.random() < 0.03 else SHAPES)
            step = f"srun --ntasks-per-node=1 {cluster.note_gpus()}"
            # Slurm 22.05's srun gives up if another takes its port between its bind() and its listen().
            lost_its_port = "grep -q 'cannot establish listening port' said.$SLURM_JOB_ID"
            script = f"{step} || {{ {lost_its_port} && {step}; }}; sleep {chance.choice([0, 0, 0.3, 1, 2])}"
            jobs[cluster.sbatch(*shape, "-t2", "-o", "said.%j", script=script, user=user)] = user
            if number % 11 == 10:
                wait_until(
                    lambda: len(cluster.run("squeue", "-h", "-t", "PD").splitlines()) < 4,
                    "the queue is short",
                )
                wait_until(lambda: check_free(cluster), "the cluster holds still")
                time.sleep(chance.random() / 2)
        cluster.wait_for_queue(120)
        cluster.wait_for_delivery()

        answer = cluster.report.json("--since", "1h", "--jobs")
        assert {run["id"]: run["user"] for run in answer["jobs"]} == jobs
        times = {
            line.split()[0]: line.split()[1:]
            for line in cluster.run("squeue", "-h", "-t", "all", "-o", "%A %S %e").splitlines()
        }
        expected = dict.fromkeys(cluster.users, 0)
        for run in answer["jobs"]:
            noted = cluster.noted_gpus(run["id"])
            said = (cluster.out / f"said.{run['id']}").read_text()
            assert {node["name"]: node["gpus"] for node in run["nodes"]} == noted, said
            start, end = map(int, times[str(run["id"])])
            expected[run["user"]] += (end - start) * sum(map(len, noted.values()))
        assert {row["user"]: gpu_seconds(row) for row in answer["rows"]} == expected
        for record in cluster.records():
            assert [gpu["index"] for gpu in record["gpus"]] == cluster.noted_gpus(record["job"])[
                record["node"]
            ]
        assert len(cluster.records()) == 2 * len(list(cluster.out.glob("gpus.*")))
        assert len(cluster.claims) > 20
        assert all(index in cluster.noted_gpus(job)[node] for job, node, index in cluster.claims)
