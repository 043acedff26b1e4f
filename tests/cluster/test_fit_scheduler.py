"""Over seeded states and requests: what is said to fit starts at once, and what is said not to does not."""

import os
import random
import signal
from collections import Counter

import pytest
from harness.program import PLUGIN, wait_until
from harness.scheduler import ask_fit, check_options_start, starts_at_once
from harness.slurm import NODES, Cluster, slurm_release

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
    ours, slurms = ["--gpus-per-node", gpus, "--nodes", nodes], [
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


# Sites that differ in the settings that keep jobs apart. GPU_REPORT_SITES=10-50 tries those seeds.
FIRST_SITE, LAST_SITE = map(int, os.environ.get("GPU_REPORT_SITES", "1-4").split("-"))
SITE_STATES, SITE_PARTITIONS = 4, ["p0", "p1", "p2"]
SITE_SETTINGS = [
    "",
    "MCSPlugin=mcs/user\nMCSParameters=enforced,select",
    "PrivateData=jobs",
    "MCSPlugin=mcs/user\nMCSParameters=ondemand,ondemandselect",
    "MCSPlugin=mcs/group\nMCSParameters=ondemand,select:{cluster.alice}|{cluster.bob}",
    "TopologyPlugin=topology/block" * (slurm_release() >= (24, 5)),
    "",
]
BLOCKS = "BlockName=b1 Nodes=gpu[01-02]\nBlockName=b2 Nodes=gpu03\nBlockSizes=1\n"


def partition_line(name, has_blocks, chance):
    settings = [
        "OverSubscribe=FORCE:1",
        "OverSubscribe=FORCE:2",
        "OverSubscribe=FORCE:4",
        "OverSubscribe=YES:2",
    ]
    settings += [
        "OverSubscribe=EXCLUSIVE",
        "ExclusiveUser=YES",
        "ReqResv=YES",
        "AllowGroups={cluster.bob}",
        "",
        "",
    ]
    settings += ["ExclusiveTopo=YES"] * (3 if has_blocks else slurm_release() >= (24, 5))
    limits = ["MaxCPUsPerNode=8", "MaxCPUsPerNode=16", "", "", ""]
    limits += ["MaxCPUsPerSocket=8"] * (slurm_release() >= (23, 2))
    nodes = ",".join(sorted(chance.sample(list(NODES), chance.randint(2, 3))))
    return f"PartitionName={name} Nodes={nodes} MaxTime=1-0 {chance.choice(settings)} {chance.choice(limits)}"


def give_nodes_sockets_and_threads(cluster):
    for daemon in "slurmctld", *NODES:
        cluster.kill(daemon, signal.SIGTERM)
    conf = cluster.dir / "slurm.conf"
    old, new = "Sockets=1 CoresPerSocket=32 ThreadsPerCore=1", "Sockets=2 CoresPerSocket=8 ThreadsPerCore=2"
    conf.write_text(conf.read_text().replace(old, new))
    cluster.up()


def reserve(cluster, name, chance):
    node = chance.choice(list(NODES))
    sizes = ["", "corecnt=4", "corecnt=8", "corecnt=14"]
    members = [
        f"users={cluster.alice}",
        f"users={cluster.bob}",
        f"users=-{cluster.bob}",
        f"groups={cluster.alice}",
    ]
    if slurm_release() >= (23, 11):
        sizes += [f"tres=gres/gpu:{NODES[node][-1]}=2,cpu=8", "tres=gres/gpu=1,cpu=4", "tres=gres/gpu=2"]
    if slurm_release() >= (25, 11):
        members += ["allowedpartitions=p0", f"allowedpartitions=p1,p2 users={cluster.alice}"]
    flags = chance.choice(["", "", "", "flags=overlap", "flags=maint", "flags=flex", "flags=ignore_jobs"])
    start = chance.choice(["now", "now", "now", "now+3hours"])
    words = f"start={start} duration=3-0 nodes={node} {chance.choice(sizes)} {chance.choice(members)} {flags}"
    cluster.run("scontrol", "create", f"reservationname={name}", *words.split(), check=False)


def fill_site(cluster, chance):
    """Returns its reservations, each with whether it has begun. What Slurm refuses is simply not there."""
    names = ["r0", "r1"][: chance.randint(0, 2)]
    for name in names:
        reserve(cluster, name, chance)
    for _ in range(chance.randint(3, 9)):
        options = [
            f"-p{chance.choice(['gpu', *SITE_PARTITIONS * 2])}",
            f"-c{chance.choice([1, 4, 8, 16, 32])}",
        ]
        options += ["--gres=gpu:1"] * (chance.random() < 0.6)
        options += [f"--reservation={chance.choice(names)}"] if names and chance.random() < 0.4 else []
        options += chance.choice(
            [[], [], [], [], ["--oversubscribe"], ["--exclusive=user"], ["--exclusive=mcs"]]
        )
        user = chance.choice(cluster.users[:2])
        cluster.run(
            "salloc", "--immediate", "--no-shell", "-t60", "--mem=1G", *options, user=user, check=False
        )
    lines = cluster.run("scontrol", "-o", "show", "res").splitlines()
    return {line.split()[0][16:]: "State=ACTIVE" in line for line in lines if "State=" in line}


def nodes_with_a_type_reserved(cluster):
    """Slurm gives those GPUs to any job that names no type. They are another's, and must not be offered."""
    lines = cluster.run("scontrol", "-o", "show", "res").splitlines()
    return {line.split(" Nodes=")[1].split()[0] for line in lines if "gres/gpu:" in line}


def disagreements(cluster, user, answer, flags, request, reservations, chance):
    """Puts one of each option's nodes to the scheduler, and all the nodes that are not offered."""
    offered = {}
    for option in answer["options"]:
        offered.setdefault((option["partition"], option["reservation"]), set()).update(option["nodes"])
        others = set(NODES) - {chance.choice(option["nodes"])}
        if not starts_at_once(cluster, options := [*option["sbatch"], "-x", ",".join(others)], user):
            yield f"does not start: {options}"
    loopholes = nodes_with_a_type_reserved(cluster)
    for partition in "gpu", *SITE_PARTITIONS:
        for reservation in None, *filter(reservations.get, reservations):
            nodes = offered.get((partition, reservation), set()) | loopholes
            options = [*request, "-p", partition, *[f"--reservation={reservation}"] * bool(reservation)]
            options += ["-x", ",".join(nodes)] * bool(nodes)
            if nodes != set(NODES) and (where := starts_at_once(cluster, options, user)):
                more = [
                    "-p",
                    partition,
                    "--node",
                    where[0],
                    *[f"--reservation={reservation}"] * bool(reservation),
                ]
                if not ask_fit(cluster, user, *flags, *more)["doubts"]:
                    yield f"starts on {where}: {options}"


@pytest.mark.parametrize("seed", range(FIRST_SITE, LAST_SITE + 1))
def test_the_scheduler_agrees_on_any_site(seed):
    chance = random.Random(seed)
    conf = [SITE_SETTINGS[seed % len(SITE_SETTINGS)]]
    has_blocks = "topology/block" in conf[0]
    conf += [partition_line(name, has_blocks, chance) for name in SITE_PARTITIONS]
    # Only with slurmdbd does Slurm show the GPUs of a reservation.
    has_database = slurm_release() >= (23, 11)
    conf += ["AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:t4"] * has_database
    seen = Counter()
    cluster = Cluster(conf="\n".join(conf), plugin=False, database="" if has_database else None)
    if has_blocks:
        (cluster.dir / "topology.conf").write_text(BLOCKS)
    with cluster:
        if seed % 2 == 0:
            give_nodes_sockets_and_threads(cluster)
        for _ in range(SITE_STATES):
            reservations = fill_site(cluster, chance)
            state = "".join(
                cluster.run("scontrol", "-d", "-o", "show", kind) for kind in ("res", "job", "node")
            )
            larger = (chance.choice([1, 2, 3]), chance.choice([2, 6, 12, 20]), chance.choice([1, 480]))
            for gpus, cpus, minutes in (1, 1, 1), larger:
                user = chance.choice(cluster.users[:2])
                flags = "--gpus", gpus, "--cpus", cpus, "--mem=1G", f"--time={minutes}min"
                answer = ask_fit(cluster, user, *flags)
                if cpus == 1:
                    (free,) = cluster.report.json("--free", user=user)["clusters"]
                    with_free = [
                        n["name"] for n in free["nodes"] if any(g["status"] == "free" for g in n["gpus"])
                    ]
                    assert with_free == answer["fits"], "\n".join([user, *conf, state])
                request = [f"--gres=gpu:{gpus}", f"-c{cpus}", "--mem=1G", f"-t{minutes}"]
                wrong = list(disagreements(cluster, user, answer, flags, request, reservations, chance))
                assert not wrong, "\n".join([user, *wrong, *conf, state])
                seen.update(answers=1, unknown=bool(answer["doubts"]), fit=bool(answer["fits"]))
            cluster.cancel_all()
            for name in reservations:
                cluster.run("scontrol", "delete", f"reservationname={name}")
    print(dict(seen))
    assert seen["fit"] > 0 and seen["unknown"] < seen["answers"] / 2
