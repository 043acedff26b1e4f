"""Generated sites and requests, with the real scheduler as the judge of each verdict, its printed lines and --free.

FIT_SITES=1-40 tries those seeds, with 125 requests each, and FIT_LINES=99 all the lines of an answer. The Slurm that is first in PATH is used.
"""

import itertools
import json
import os
import random
from collections import Counter

import pytest

from harness.scheduler import starts_at_once, submit
from harness.sites import ACCOUNTS, PARTITIONS, QOS, any_request, any_site, fill
from harness.slurm import QUICK_BACKFILL, Cluster

FIRST, LAST = map(int, os.environ.get("FIT_SITES", "1-3").split("-"))
STATES = 5 if "FIT_SITES" in os.environ else 3
REQUESTS = 25
LINES = int(os.environ.get("FIT_LINES", 1))  # of each answer
ONLY_IN_SCRIPTS = (
    "--requeue --gpu-bind --distribution --mail-type --hold --begin --licenses --switches --contiguous"
)
# Backfill starts some jobs that the first try does not, such as those for several partitions.
PATIENCE = 4


def is_slow(words):
    return any("time-min" in word or word.startswith("--partition") and "," in word for word in words)


class Judge:
    def __init__(self, cluster, chance):
        self.cluster, self.chance = cluster, chance
        self.script = cluster.out / "job.sh"
        self.wrong, self.counts = [], Counter()

    def ask(self, user, *arguments):
        result = self.cluster.report.run("--json", *arguments, user=user, code=None)
        answer = json.loads(result.stdout)
        assert result.returncode in ((2,) if "error" in answer else (0, 1, 2, 3)), result.stderr
        return result.returncode, answer.get("clusters", [{}])[0]

    def try_lines(self, user, answer, *more):
        lines = answer.get("options", []) + answer.get("alternatives", [])
        for line in random.Random(self.counts["lines"]).sample(lines, min(len(lines), LINES)):
            self.counts["lines"] += 1
            outcome = submit(self.cluster, [*line["sbatch"], *more], user, PATIENCE)
            if not outcome.nodes:
                self.wrong.append(f"{user}: the line {' '.join(line['sbatch'])} gives {outcome.why}")

    def try_request(self, user, words, by_flags):
        self.script.write_text("#!/bin/sh\n" + "".join(f"#SBATCH {word}\n" for word in words) + "sleep 9\n")
        before = len(self.wrong)
        code, answer = self.ask(user, "--fit", self.script)
        outcome = submit(self.cluster, [self.script], user, PATIENCE * (code == 0 or is_slow(words)))
        self.counts.update(["requests", "unknown" if code == 3 else "starts" if outcome.nodes else "waits"])
        if code != 3 and (code == 0) != bool(outcome.nodes):
            self.wrong.append(
                f"{user}: exit code {code}, {answer.get('explanation')}, but Slurm says {outcome.why}"
            )
        self.try_lines(user, answer if code != 0 or answer["options"][0]["sbatch"][1:] else {})
        flags = [word for word in words if word.split("=")[0] not in ONLY_IN_SCRIPTS.split()]
        # Without --nodes, our --gpus is for one node.
        flags = [word.replace("--gpus=", "--total-gpus=") for word in flags]
        if by_flags and "--exclusive=user" not in flags and any("gpu" in word for word in flags):
            code, answer = self.ask(user, "--free", *flags)
            if outcome.nodes and code in (1, 2):
                self.wrong.append(
                    f"{user}: as flags, exit code {code}, {answer.get('reasons')}, but it starts"
                )
            self.try_lines(user, answer, "--wrap=sleep 9")
        self.wrong[before:] = [f"{text}\n    for {' '.join(words)}" for text in self.wrong[before:]]

    def try_free(self):
        """A node has a free GPU if the smallest job starts there in any of the user's ways, and stops no other."""
        cluster, user = self.cluster, self.chance.choice(self.cluster.users)
        _, answer = self.ask(user, "--free")
        listed = cluster.run("sacctmgr", "-nP", "show", "assoc", f"user={user}", "format=account,qos")
        held = {account: qos.split(",") for account, qos in (line.split("|") for line in listed.split())}
        ways = [
            [f"-A{account}", f"-q{qos}", f"-p{partition}"]
            for account, qos, partition in itertools.product(ACCOUNTS, QOS, PARTITIONS)
            if qos in held.get(account, [])
        ]
        if "ReservationName" in cluster.run("scontrol", "show", "reservations"):
            ways += [[*way, "--reservation=r"] for way in ways]
        preempts = "PreemptType" in cluster.settings["CLUSTER_CONF"]
        on_node = "squeue", "-h", "-w"
        for node in answer["nodes"]:
            # Where jobs preempt, a try on a node without room would end another job.
            gpus = Counter(gpu["status"] for gpu in node["gpus"])
            if gpus["free"] == 0 and (
                gpus["unavailable"] == 0 or (preempts and cluster.run(*on_node, node["name"]))
            ):
                continue
            self.counts["nodes"] += 1
            sizes = [
                f"--gres=gpu:{kind}:{count}"
                for count in (1, 2)
                for kind in {gpu["type"] for gpu in node["gpus"]}
            ]
            is_safe = not preempts or not cluster.run(*on_node, node["name"])
            own = [way for way in ways if is_safe or ("-qowner" not in way and "-pcondo" not in way)]
            starts = any(
                starts_at_once(cluster, [*way, size, "-w", node["name"], "--mem=1", "-t1"], user)
                for size in sizes
                for way in own
            )
            if starts != (gpus["free"] > 0) and (starts or own == ways):
                self.wrong.append(f"{user}: --free says {node}, but the smallest job starts: {starts}")


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_each_answer_is_what_slurm_does(seed):
    chance = random.Random(seed)
    with any_site(chance) as cluster:
        judge = Judge(cluster, random.Random(seed))
        for _ in range(STATES):
            fill(cluster, judge.chance)
            judge.try_free()
            for number in range(REQUESTS):
                judge.try_request(*any_request(cluster, judge.chance), by_flags=number % 3 == 0)
    print(f"site {seed}: {dict(judge.counts)}, wrong {len(judge.wrong)}")
    assert not judge.wrong, "\n".join(judge.wrong)
    counts = judge.counts
    assert (
        counts["unknown"] <= counts["requests"] * 0.1
        and counts["starts"]
        and counts["waits"]
        and counts["lines"]
    )


def test_requests_that_slurm_treats_in_a_way_of_its_own():
    conf = [
        "AccountingStorageTRES=gres/gpu,gres/gpu:a100",
        "AccountingStorageEnforce=limits,qos",
        QUICK_BACKFILL,
        "PartitionName=first Nodes=gpu03 DefMemPerGPU=1000",
    ]
    cluster = Cluster(conf="\n".join(conf), database="", plugin=False)
    nodes = [("gpu01", "a100", 4, "old"), ("gpu02", "v100", 4, "old"), ("gpu03", "a100", 3, "new")]
    cluster.settings["CLUSTER_NODES"] = "\n".join(
        f"{name} Gres=gpu:{kind}:{count} Features={feature}" for name, kind, count, feature in nodes
    )
    cluster.settings["CLUSTER_GRES"] = "\n".join(
        f"NodeName={name} Name=gpu Type={kind} File={cluster.dir}/dev/nvidia[0-{count - 1}]"
        for name, kind, count, _ in nodes
    )
    with cluster:
        cluster.manage(
            "add account lab",
            "add qos two MaxTRESPerJob=gres/gpu=2",
            "add qos few MaxTRESPerJob=gres/gpu:a100=2",
            "add qos one MaxTRESPerJob=gres/gpu=1",
            f"add user {cluster.alice} account=lab qos=normal,two,one,few defaultqos=normal",
        )
        judge = Judge(cluster, random.Random(0))

        def ask(words):
            judge.try_request(cluster.alice, [*words.split(), "--time=10"], by_flags=True)

        ask("--qos=two --ntasks=1 --gpus-per-task=v100:1 --cpus-per-gpu=3 --mem=1G")
        ask("--qos=normal --ntasks=1 --gpus-per-task=v100:1 --cpus-per-gpu=3 --mem=1G")
        ask("--gpus=a100:6 --gpus-per-node=a100:3 --nodelist=gpu01,gpu03 --mem=1G")
        ask("--nodes=1-2 --ntasks-per-node=1 --gpus=a100:6 --mem=1G")
        ask("--qos=one --gpus=a100:1 --constraint=[old*1&new*1] --mem=1G")
        # The node that passes is neither the one with the most GPUs nor the one with the fewest.
        ask("--qos=few --nodes=1-2 --ntasks=2 --gpus-per-task=1 --exclusive --mem=1G")
        assert judge.ask(cluster.alice, "--fit", judge.script)[0] == 3
        for node, gpus in ("gpu01", 1), ("gpu02", 1), ("gpu03", 3):
            cluster.run("salloc", "--no-shell", f"-w{node}", f"--gres=gpu:{gpus}", "--mem=1G")
        ask("--partition=first,gpu --gres=gpu:1")
    assert not judge.wrong, "\n".join(judge.wrong)
    assert judge.counts["starts"] and judge.counts["lines"]
