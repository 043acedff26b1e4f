"""Where Slurm's way of picking nodes and cores decides, and not only what is free."""

import pytest
from harness.scheduler import ask_fit, check_options_start, starts_at_once, submit
from harness.slurm import QUICK_BACKFILL, Cluster

CONF = f"""{QUICK_BACKFILL}
PrivateData=reservations
PartitionName=lean Nodes=big DefMemPerGPU=12000
"""
NODES = {
    "big": ("Sockets=1 CoresPerSocket=8 Weight=5", 8),
    "small": ("Sockets=2 CoresPerSocket=16 Weight=1", 2),
}


@pytest.fixture(scope="module")
def running_cluster():
    cluster = Cluster(conf=CONF, plugin=False)
    cluster.settings["CLUSTER_NODES"] = "\n".join(
        f"{name} {cpus} ThreadsPerCore=1 RealMemory=128000 Gres=gpu:v100:{gpus}"
        for name, (cpus, gpus) in NODES.items()
    )
    cluster.settings["CLUSTER_GRES"] = "\n".join(
        f"NodeName={name} Name=gpu Type=v100 File={cluster.dir}/dev/nvidia[0-{gpus - 1}]"
        for name, (_, gpus) in NODES.items()
    )
    with cluster:
        yield cluster


def script_with(cluster, options):
    script = cluster.out / "job.sh"
    script.write_text(f"#!/bin/sh\n#SBATCH {options}\nsleep 9\n")
    return script


@pytest.mark.parametrize(
    "gpus, memory, starts", [(2, "--mem=1G", True), (3, "--mem=1G", False), (3, "--mem-per-gpu=1G", True)]
)
def test_a_node_must_have_the_default_memory_of_each_gpu_free(cluster, gpus, memory, starts):
    cluster.hold("-wbig", "--mem=100000")
    options = ["-plean", f"--gres=gpu:{gpus}", memory]
    assert bool(starts_at_once(cluster, options, cluster.alice)) == starts
    assert bool(ask_fit(cluster, cluster.alice, *options)["fits"]) == starts


def test_a_line_for_a_total_of_gpus_on_one_node_starts_beside_nodes_that_have_fewer(cluster):
    answer = ask_fit(cluster, cluster.alice, "-N1", "-n2", "--gpus=4", "-pgpu")
    assert answer["fits"] == ["big"]
    check_options_start(cluster, answer, cluster.alice)
    script = script_with(cluster, "-N1 -n2 --gpus=4")
    starts = bool(submit(cluster, [script], cluster.alice).nodes)
    assert bool(ask_fit(cluster, cluster.alice, "--fit", script)["fits"]) == starts


@pytest.mark.parametrize("option", ["--sockets-per-node=2", "--sockets-per-node=3", "-N2 --contiguous"])
def test_sbatchs_test_settles_options_on_nodes_and_cores(cluster, option):
    script = script_with(cluster, f"--gres=gpu:1 -n2 {option}")
    answer = ask_fit(cluster, cluster.alice, "--fit", script)
    assert not answer["doubts"]
    assert (
        bool(answer["fits"]) == bool(submit(cluster, [script], cluster.alice).nodes) == ("=3" not in option)
    )


def test_a_hidden_reservation_keeps_a_script_from_fitting_even_behind_other_jobs(cluster):
    cluster.sbatch("--hold", "--gres=gpu:1", user=cluster.bob)
    words = "reservationname=later start=now+2hours duration=60 nodes=ALL users=root flags=maint"
    cluster.run("scontrol", "create", *words.split())
    try:
        for minutes, starts in (60, True), (300, False):
            script = script_with(cluster, f"--gres=gpu:1 -t{minutes}")
            assert bool(ask_fit(cluster, cluster.alice, "--fit", script)["fits"]) == starts
            assert bool(submit(cluster, [script], cluster.alice).nodes) == starts
        assert "hides" in ask_fit(cluster, cluster.alice, "--gpus=1", "-t300")["note"]
    finally:
        cluster.run("scontrol", "delete", "reservationname=later")
