"""--free against a real controller, on a cluster that has no plugin."""

import signal

import pytest
from harness.program import wait_until
from harness.sidecar import Sidecar, bearer
from harness.slurm import Cluster

LONG_NAME = "n" * 38 + "01"
CONF = f"""
NodeName={LONG_NAME} NodeAddr=127.0.0.1 Port=1 Gres=gpu:h100:2 State=DOWN Reason="no power"
PartitionName=long Nodes={LONG_NAME}
PartitionName=hidden Nodes=gpu03 Hidden=YES
""" + "".join(
    f"PartitionName=p{n} Nodes=gpu01\n" for n in range(7)
)


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf=CONF, shards=16, plugin=False) as cluster:
        yield cluster


def free(cluster, *filters, **options):
    (answer,) = cluster.report.json("--free", *filters, **options)["clusters"]
    assert (
        answer["free"] + answer["used"] + answer["unavailable"]
        == answer["total"]
        == sum(len(node["gpus"]) for node in answer["nodes"])
    )
    return answer


def node_in(cluster, name, **options):
    (node,) = free(cluster, "--node", name, **options)["nodes"]
    node["statuses"] = "".join(
        {"free": "-", "used": "*", "unavailable": "x"}[gpu["status"]] for gpu in node["gpus"]
    )
    return node


def test_an_idle_cluster_counts_each_node_once(cluster):
    answer = free(cluster)
    assert (answer["name"], answer["free"], answer["unavailable"]) == ("test", 19, 2)
    assert [node["name"] for node in answer["nodes"]] == ["gpu01", "gpu02", "gpu03", LONG_NAME]
    assert node_in(cluster, LONG_NAME)["reason"] == "down: no power"
    assert LONG_NAME in cluster.report.text("--free")


def test_exact_indices_holders_and_what_is_left(cluster):
    first = cluster.hold("--gres=gpu:v100:1")
    second = cluster.hold("--gres=gpu:v100:2,gpu:t4:1", "-c6", "--mem=28000", user=cluster.alice)
    cluster.run("scancel", first)
    wait_until(lambda: cluster.squeue("State", first) == "CANCELLED", "the first has gone")
    node = node_in(cluster, "gpu02")
    assert (node["statuses"], node["cpus_free"], node["memory_free_mib"]) == ("-**-----*---", 26, 100000)
    assert [gpu["index"] for gpu in node["gpus"] if gpu["index"] is not None] == [1, 2, 8]
    assert [(h["job"], h["user"]) for gpu in node["gpus"] for h in gpu["holders"]] == [
        (second, cluster.alice)
    ] * 3
    rows = [line.split() for line in cluster.report.text("--free").splitlines()]
    assert ["gpu02", "v100", "6/8", "?", "26", "97G", "gpu"] in rows
    assert [
        (row["type"], row["free_indices"]) for row in cluster.report.csv("--free", "--node", "gpu02")
    ] == [("v100", "?"), ("t4", "?")]


def test_a_gpu_with_one_shard_in_use_is_not_free(cluster):
    jobs = [cluster.hold("--gres=shard:1") for _ in range(2)]
    node = node_in(cluster, "gpu01")
    assert node["statuses"] == "*---"
    assert [holder["job"] for holder in node["gpus"][0]["holders"]] == jobs


@pytest.mark.parametrize("greed, reason", [("-c32", "no CPU left"), ("--mem=128000", "no memory left")])
def test_gpus_beside_a_greedy_job_are_unavailable(cluster, greed, reason):
    cluster.hold("-wgpu03", "--gres=gpu:1", greed)
    node = node_in(cluster, "gpu03")
    assert (node["statuses"], node["reason"]) == ("*xx", reason)
    assert reason in cluster.report.text("--free")


def test_a_draining_node(cluster):
    cluster.hold("-wgpu03", "--gres=gpu:1")
    cluster.update("NodeName=gpu03", "State=drain", "Reason=fan [3] State=IDLE")
    node = node_in(cluster, "gpu03")
    cluster.update("NodeName=gpu03", "State=undrain")
    assert (node["statuses"], node["reason"]) == ("*xx", "drained: fan [3] State=IDLE")


@pytest.mark.parametrize(
    "flags, reason", [("ignore_jobs", "reserved"), ("maint,ignore_jobs", "in maintenance")]
)
def test_a_reserved_node(cluster, flags, reason):
    cluster.hold("-wgpu03", "--gres=gpu:1")
    cluster.run(
        "scontrol",
        "create",
        "reservationname=r",
        "start=now",
        "duration=60",
        "nodes=gpu03",
        f"users={cluster.bob}",
        f"flags={flags}",
    )
    node = node_in(cluster, "gpu03", user=cluster.alice)
    cluster.run("scontrol", "delete", "reservationname=r")
    assert node["statuses"] == "*xx" and node["reason"].startswith(reason)


def test_ones_own_reservation_is_free_in_every_view(cluster):
    when = ["start=now", "duration=60"]
    cluster.run("scontrol", "create", "reservationname=r", *when, "nodes=gpu03", f"users={cluster.bob}")
    try:
        node = node_in(cluster, "gpu03", user=cluster.bob)
        assert (node["statuses"], node["reservation"], node["reason"]) == ("---", "r", None)
        for view in ["--free"], []:
            assert "--reservation=r" in cluster.report.text(*view, "--node", "gpu03", user=cluster.bob)
        tokens = "\n".join(f"{user * 3} {user}" for user in cluster.users)
        # The replies are of one poll, so a reply that was cached for another user would show.
        with Sidecar(cluster.report, tokens=tokens, poll="60s") as sidecar:
            for user, count in (cluster.bob, 3), (cluster.alice, 0):
                for route in "free", "map":
                    assert (
                        sidecar.get(route, bearer(user * 3), node="gpu03").json["clusters"][0]["free"]
                        == count
                    )
    finally:
        cluster.run("scontrol", "delete", "reservationname=r")


def test_no_field_of_an_ordinary_site_gives_a_caveat(cluster):
    cluster.update("NodeName=gpu01", "Comment=rack=7 row=2")
    cluster.hold("-wgpu01", "--gres=gpu:1")
    for question in [], ["--free"], ["--free", "--gpus", "1"]:
        assert not [text for text in cluster.report.json(*question)["warnings"] if "may be free" in text]


def test_a_partition_that_is_down(cluster):
    cluster.update("PartitionName=gpu", "State=down")
    nodes = {name: node_in(cluster, name)["reason"] for name in ("gpu01", "gpu02")}
    in_gpu = free(cluster, "--partition", "gpu")["free"]
    cluster.update("PartitionName=gpu", "State=up")
    assert nodes == {"gpu01": None, "gpu02": "partition gpu is down"}
    assert in_gpu == 0


def test_filters(cluster):
    assert free(cluster, "--type", "T4,a100")["total"] == 11
    assert free(cluster, "--partition", "p3")["total"] == 4
    assert free(cluster, "--node", "gpu[02-09]", "--type", "a100")["total"] == 3
    assert "Did you mean 'a100'?" in cluster.report.error("--free", "--type", "a1000")
    assert "no partition 'nope'" in cluster.report.error("--free", "--partition", "nope")
    assert "no GPU node 'gpu77'" in cluster.report.error("--free", "--node", "gpu77")


def test_the_callers_slurm_variables_change_nothing(cluster):
    cluster.hold("--gres=gpu:t4:2", user=cluster.alice)
    variables = {
        "SINFO_PARTITION": "p1",
        "SINFO_FORMAT": "%n",
        "SQUEUE_USERS": "root",
        "SQUEUE_FORMAT2": "name",
        "SQUEUE_STATES": "PD",
        "SQUEUE_PARTITION": "p1",
        "SLURM_TIME_FORMAT": "relative",
        "SLURM_CLUSTERS": "other",
        "SCONTROL_FUTURE": "1",
    }
    assert free(cluster, env=variables) == free(cluster)


def test_no_job_can_forge_a_holder(cluster):
    victim = cluster.hold("-wgpu03", "--gres=gpu:1", user=cluster.alice)
    times = (
        f"SubmitTime={cluster.squeue('SubmitTime', victim)} StartTime={cluster.squeue('StartTime', victim)}"
    )
    forgery = f"x|y\nJobId={victim} JobName=x UserId=root(0) {times} NodeList=gpu03 JOB_GRES=gpu:1 Nodes=gpu03 GRES=gpu:1(IDX:1) MinCPUsNode=1\n\x1b[2J"
    forger = cluster.hold("-wgpu03", "--gres=gpu:1", "-J", forgery, "--comment", forgery, user=cluster.bob)
    holders = [[(h["job"], h["user"]) for h in gpu["holders"]] for gpu in node_in(cluster, "gpu03")["gpus"]]
    assert holders == [[(victim, cluster.alice)], [(forger, cluster.bob)], []]


def test_an_unreadable_ledger_does_not_stop_the_answer(cluster):
    job = cluster.hold("-wgpu03", "--gres=gpu:1")
    answer = cluster.report.json("--free", "--node", "gpu03", "--state-dir", "/nonexistent")
    assert answer["clusters"][0]["nodes"][0]["gpus"][0]["holders"][0]["job"] == job
    assert "without the ledger" in answer["warnings"][0]


def test_a_controller_that_is_frozen_or_gone(tmp_path):
    config = tmp_path / "conf"
    config.write_text("slurm_timeout = 2s\n")
    with Cluster(plugin=False, conf="MessageTimeout=1") as cluster:
        cluster.run("kill", "-STOP", cluster.pid("slurmctld"))
        assert "scontrol ping" in cluster.report.error("--free", "--config", config, code=3)
        cluster.kill("slurmctld", signal.SIGKILL)
        assert "Unable to contact slurm controller" in cluster.report.error("--free", "--json", code=3)
        assert "not installed" in cluster.report.error("--free", code=3, env={"PATH": "/nonexistent"})


def test_a_node_that_stops_responding():
    with Cluster(plugin=False, conf="SlurmdTimeout=6") as cluster:
        cluster.kill("gpu01")
        wait_until(lambda: node_in(cluster, "gpu01")["statuses"] == "xxxx", "Slurm notices")
        assert "responding" in node_in(cluster, "gpu01")["reason"].lower()
