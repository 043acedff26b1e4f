"""Over seeded states and requests: what is said to fit starts at once, and what is said not to does not."""

import random

import pytest
from harness.program import PLUGIN, wait_until
from harness.scheduler import ask_fit, check_options_start, starts_at_once
from harness.slurm import NODES, Cluster

STATES, REQUESTS = 12, 10
PARTITIONS = """
PartitionName=short Nodes=gpu[02-03] MaxTime=2:00:00 MaxNodes=1 DefCpuPerGPU=4 MaxMemPerNode=64000
PartitionName=club Nodes=gpu[01-02] MaxTime=1-0 AllowGroups={cluster.alice} MaxMemPerCPU=4000
PartitionName=whole Nodes=gpu03 MaxTime=1-0 OverSubscribe=EXCLUSIVE DenyAccounts=art
PartitionName=paid Nodes=gpu01 AllowAccounts=vision
"""
FEATURES = {"gpu01": "nvlink,ib", "gpu02": "ib", "gpu03": "nvlink"}


def make_state(cluster, chance):
    for _ in range(chance.randint(1, 6)):
        node = chance.choice(list(NODES))
        gres = f"--gres=gpu:{chance.choice(NODES[node])}:{chance.randint(1, 3)}"
        size = [f"-c{chance.choice([1, 4, 12, 24])}", f"--mem={chance.choice([2, 16, 60, 100])}G"]
        cluster.run(
            "salloc",
            "--immediate",
            "--no-shell",
            "-w",
            node,
            "-t",
            "20:00:00",
            *size,
            *[gres] * (chance.random() < 0.8),
            check=False,
        )
    if chance.random() < 0.25:
        cluster.update(f"NodeName={chance.choice(list(NODES))}", "State=drain", "Reason=test")
    if chance.random() < 0.2:
        cluster.update(f"PartitionName={chance.choice(['gpu', 'short'])}", "State=down")
    if chance.random() < 0.6:
        cluster.run(
            "scontrol",
            "create",
            "reservationname=r",
            f"start={chance.choice(['now', 'now', 'now+3hours'])}",
            "duration=3-0",
            f"nodes={chance.choice(list(NODES))}",
            f"users={chance.choice(cluster.users[:2])}",
            "flags=ignore_jobs",
        )


def clear_state(cluster):
    cluster.cancel_all()
    cluster.run("scontrol", "delete", "reservationname=r", check=False)
    for node in cluster.run("sinfo", "-h", "-N", "-pgpu", "-t", "drain", "-o", "%N").split():
        cluster.update(f"NodeName={node}", "State=undrain")
    for partition in "gpu", "short":
        cluster.update(f"PartitionName={partition}", "State=up")
    # An undrained node counts as not responding until the next ping.
    wait_until(
        lambda: cluster.run("sinfo", "-h", "-pgpu", "-o", "%T").split() == ["idle"], "all nodes are idle"
    )


def make_request(chance):
    """Returns gpu-report's flags, and the same as sbatch's options, written independently."""
    gpus, kind, nodes = (
        chance.choice([1, 1, 2, 3, 4, 6, 9]),
        chance.choice([None, "a100", "a100", "v100", "t4"]),
        chance.choice([1, 1, 1, 2]),
    )
    ours, slurms = ["--gpus", gpus, "--nodes", nodes], [
        f"--gres=gpu:{kind + ':' if kind else ''}{gpus}",
        f"-N{nodes}",
    ]
    ours += ["--type", kind] if kind else []
    for flag, option, values in [
        ("--cpus", "-c", [1, 4, 8, 20, 32]),
        ("--mem", "--mem", ["4G", "24G", "70G", "120G"]),
        ("--time", "-t", ["1:00:00", "8:00:00", "2-0"]),
        ("--constraint", "-C", ["nvlink", "nvlink&ib", "nvlink|ib"]),
        ("--account", "-A", ["vision", "art"]),
    ]:
        if chance.random() < (0.25 if flag == "--constraint" else 0.6):
            value = chance.choice(values)
            ours, slurms = [*ours, flag, value], [*slurms, option, value]
    return ours, slurms


@pytest.mark.parametrize("seed", [1, 2])
def test_the_scheduler_agrees(seed):
    chance = random.Random(seed)
    with Cluster(conf=PARTITIONS, plugin=seed == 1 and PLUGIN) as cluster:
        for node, features in FEATURES.items():
            cluster.update(f"NodeName={node}", f"AvailableFeatures={features}", f"ActiveFeatures={features}")
        verdicts = []
        for _ in range(STATES):
            make_state(cluster, chance)
            for _ in range(REQUESTS):
                user = chance.choice(cluster.users[:2])
                ours, slurms = make_request(chance)
                answer = ask_fit(cluster, user, *ours)
                verdicts.append(bool(answer["fits"]))
                check_options_start(cluster, answer, user)
                offered = {(option["partition"], option["reservation"]) for option in answer["options"]}
                for partition in "gpu", "short", "club", "whole", "paid":
                    for reservation in None, "r":
                        if (partition, reservation) not in offered:
                            options = [*slurms, "-p", partition, *["--reservation=r"] * bool(reservation)]
                            assert not starts_at_once(cluster, options, user), f"{user} {options}\n{answer}"
            clear_state(cluster)
        assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
