"""What a fit request says and why, checked against the real scheduler."""

import signal
import subprocess
import time

import pytest
from harness.program import epoch, wait_until
from harness.scheduler import ask_fit, check_options_start, starts_at_once
from harness.slurm import Cluster, slurm_release


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(
        conf="SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,bf_resolution=1"
    ) as cluster:
        yield cluster


def test_it_prints_sbatch_options_that_work(cluster):
    text = cluster.report.text(
        "--free", "--gpus", "4", "--type", "a100", "--cpus", "32", "--mem", "100G", "--time", "8h"
    )
    options = "--partition=gpu --nodes=1 --gres=gpu:a100:4 --cpus-per-task=32 --mem=100G --time=08:00:00"
    assert f"sbatch {options}\n" in text and "limits were not checked" in text
    assert cluster.squeue("NodeList", cluster.hold(*options.split())) == "gpu01"
    assert [
        option["type"]
        for option in ask_fit(cluster, None, "--gpus", "4", "--type", "a100,t4,v100")["options"]
    ] == ["t4", "v100"]


def test_when_nothing_fits_it_says_why_when_and_what_is_waiting(cluster):
    cluster.hold("-wgpu01", "--gres=gpu:1", "-t", "1:00:00")
    last = cluster.hold("-wgpu01", "--gres=gpu:1", "-t", "3:00:00")
    cluster.hold("-wgpu01", "--gres=gpu:1", "-t", "5:00:00")
    cluster.hold("-wgpu03", "--gres=gpu:1", "-t", "9:00:00")
    cluster.hold("--gres=gpu:v100:8", "-t", "9:00:00")
    cluster.sbatch("--array=1-9:2", "--gres=gpu:v100:2")
    cluster.sbatch("--gpus=v100:3")
    cluster.sbatch("--hold", "--gres=gpu:v100:8")
    answer = ask_fit(cluster, None, "--gpus", "3", "--type", "a100")
    assert answer["reasons"] == [{"partition": "gpu", "reason": "2 nodes with too few GPUs free"}]
    assert (epoch(answer["earliest"]), answer["pending_gpus"]) == (int(cluster.squeue("EndTime", last)), 13)
    only_mine = ask_fit(cluster, cluster.alice, "--gpus", "3", "--type", "a100", "--only-mine")
    assert only_mine["earliest"] == answer["earliest"]
    text = cluster.report.text("--free", "--gpus", "3", "--type", "a100", code=1)
    assert "leave room by" in text and "ask for 13 GPUs" in text
    assert "Waiting will not help" in cluster.report.text("--free", "--gpus", "20", "--wait", code=1)


def test_a_node_held_for_a_pending_job_takes_only_a_job_that_ends_in_time(cluster):
    cluster.hold("-wgpu01", "--gres=gpu:1", "-t", "2:00:00")
    waiting = cluster.sbatch("-wgpu01", "--gres=gpu:4", "-c32", "-t", "1:00:00")
    wait_until(lambda: cluster.squeue("SchedNodes", waiting) == "gpu01", "backfill has planned it")
    assert (
        "held for a pending job"
        in ask_fit(cluster, None, "--node", "gpu01", "--time", "3h")["reasons"][0]["reason"]
    )
    too_long = cluster.sbatch("-wgpu01", "--gres=gpu:1", "-t", "3:00:00", script="sleep 100")
    (option,) = ask_fit(cluster, None, "--node", "gpu01", "--time", "1h", "--type", "a100")["options"]
    assert cluster.squeue("NodeList", cluster.hold(*option["sbatch"])) == "gpu01"
    assert cluster.squeue("State", too_long) == "PENDING"


def test_wait_returns_once_the_request_fits_and_outlives_the_controller(cluster):
    job = cluster.hold("--gres=gpu:t4:4")
    command = [cluster.report.program, "--free", "--gpus", "2", "--type", "t4", "--wait"]
    with subprocess.Popen(
        command, env=cluster.report.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as waiting:
        try:
            assert "waiting" in waiting.stderr.readline()
            cluster.kill("slurmctld", signal.SIGTERM)
            time.sleep(4)
            cluster.up()
            assert waiting.poll() is None
            cluster.run("scancel", job)
            assert "can start now" in waiting.communicate(timeout=90)[0] and waiting.returncode == 0
        finally:
            waiting.kill()


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--mem lots", "200G"),
        ("--time soon", "8h"),
        ("--constraint [a*2", "join features"),
        ("--gpus 0", "above 0"),
        ("--min-vram 40", "40G"),
        ("--gpus 1 --account a,b", "only one"),
        ("--gpus 1 --since 1d", "does not go with"),
    ],
)
def test_bad_requests(cluster, arguments, words):
    assert words in cluster.report.error("--free", *arguments.split())


def test_a_powered_down_node_is_usable_and_marked():
    power = "SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=100000\nSuspendTimeout=1\nPrivateData=cloud"
    with Cluster(conf=power) as cluster:
        cluster.kill("gpu01", signal.SIGTERM)
        cluster.update("NodeName=gpu01", "State=power_down")
        wait_until(lambda: "POWERED_DOWN" in cluster.run("scontrol", "show", "node", "gpu01"), "it is off")
        assert "powered down: gpu01" in cluster.report.text("--free", "--gpus", "4", "--type", "a100")
        (option,) = ask_fit(cluster, None, "--gpus", "4", "--type", "a100")["options"]
        assert option["needs_boot"]
        cluster.wait_for_state(cluster.sbatch(*option["sbatch"]), "CONFIGURING")
        cluster.up()


def test_a_cloud_node_is_named_while_it_is_hidden_and_takes_jobs_while_it_boots():
    conf = """SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=100000\nResumeTimeout=900
NodeName=cloud1 NodeAddr=127.0.0.1 Port=1 Gres=gpu:h100:2 State=CLOUD\nPartitionName=burst Nodes=cloud1"""
    with Cluster(conf=conf, plugin=False) as cluster:
        if slurm_release() < (23, 2):
            assert "cloud1 are left out" in cluster.report.run("--free").stderr
            assert "cloud1 are left out" in cluster.report.error("--free", "--type", "h100")
        cluster.sbatch("-pburst", "--gres=gpu:1")
        wait_until(lambda: "POWERING_UP" in cluster.run("scontrol", "show", "node"), "it boots")
        assert "(booting)" in cluster.report.text("--free", "-p", "burst")
        answer = ask_fit(cluster, None, "-p", "burst", "--gpus", "1")
        (option,) = answer["options"]
        assert (answer["free"], option["needs_boot"], answer["warnings"]) == (1, True, [])
        cluster.wait_for_state(cluster.sbatch(*option["sbatch"]), "CONFIGURING")


@pytest.mark.skipif(slurm_release() < (25, 11), reason="older releases lack some of these")
def test_relative_limits_and_reservations_by_qos():
    conf = (
        "AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=limits,qos\nPartitionName=half Nodes=gpu02"
    )
    with Cluster(conf=conf, database="", plugin=False) as cluster:
        alice, bob, _ = cluster.users
        for command in [
            "add qos half Flags=Relative MaxTRESPerJob=gres/gpu=45",
            "add qos fifth Flags=Relative MaxTRESPerUser=gres/gpu=20",
            "add qos urgent",
            "add account lab",
            f"add user {alice} account=lab QOS=normal,fifth,urgent",
            f"add user {bob} account=lab",
        ]:
            cluster.run("sacctmgr", "-i", *command.split())
        wait_until(lambda: starts_at_once(cluster, ["-t1"], bob), "the controller knows the users")
        cluster.update("PartitionName=half", "QOS=half")
        for options, most in (["-p", "half"], 5), (["-p", "gpu", "--qos", "fifth"], 3):
            for gpus in most, most + 1:
                fits = ask_fit(cluster, alice, *options, "--gpus", gpus)["fits"]
                starts = starts_at_once(cluster, [*options, f"--gres=gpu:{gpus}"], alice)
                assert bool(fits) == bool(starts) == (gpus == most)

        cluster.run(*"scontrol create reservationname=r start=now duration=60 nodes=gpu03 qos=urgent".split())
        for user, free in (alice, 3), (bob, 0):
            assert cluster.report.json("--free", "--node", "gpu03", user=user)["clusters"][0]["free"] == free
        answer = ask_fit(cluster, alice, "--node", "gpu03", "--qos", "urgent")
        assert (
            answer["fits"] == ["gpu03"]
            and not ask_fit(cluster, alice, "--node", "gpu03", "--gpus", 1)["fits"]
        )
        check_options_start(cluster, answer, alice)


def test_the_limits_of_qos_and_association():
    conf = "AccountingStorageTRES=gres/gpu,gres/gpu:a100\nAccountingStorageEnforce=limits,qos\nPartitionName=capped Nodes=gpu02 AllowAccounts=science"
    with Cluster(conf=conf, database="") as cluster:
        alice, bob, carol = cluster.users
        for command in [
            "add qos tiny MaxTRESPerJob=gres/gpu=1",
            "add qos long MaxWall=2-0 MaxTRESPerUser=gres/gpu:a100=2",
            "add account science GrpTRES=gres/gpu=7",
            "add account vision parent=science",
            f"add user {alice} account=vision MaxWall=4:00:00 MaxTRES=gres/gpu=3 QOS=normal,long",
            f"add user {bob} account=science",
        ]:
            cluster.run("sacctmgr", "-i", *command.split())
        wait_until(lambda: starts_at_once(cluster, ["-t1"], bob), "the controller knows the users")
        cluster.update("PartitionName=capped", "QOS=tiny")
        cluster.hold("--gres=gpu:v100:2", user=bob)
        cluster.hold("--gres=gpu:a100:1", "-qlong", user=alice)

        def check(user, partition, gres, words, *more):
            kind, count = gres.split(":")
            more += () if "--qos" in more else ("--qos", "normal")
            answer = ask_fit(cluster, user, "-p", partition, "--type", kind, "--gpus", count, *more)
            assert answer["limits_checked"]
            assert words in answer["reasons"][0]["reason"] if words else answer["fits"], answer["reasons"]
            assert bool(starts_at_once(cluster, ["-p", partition, f"--gres=gpu:{gres}", *more], user)) == (
                not words
            )
            check_options_start(cluster, answer, user)

        (option,) = ask_fit(cluster, alice, "-pgpu", "--type=v100", "--time=5:00:00")["options"]
        assert "--qos=long" in option["sbatch"]
        check(alice, "gpu", "v100:3", None)
        check(alice, "gpu", "v100:4", "your association allows 3 GPUs a job")
        check(alice, "gpu", "v100:1", "your association allows at most 4h", "--time", "5:00:00")
        check(alice, "gpu", "v100:1", None, "--time", "5:00:00", "--qos", "long")
        check(alice, "gpu", "v100:1", "the QOS long allows at most 2d", "--time", "3-0", "--qos", "long")
        check(alice, "gpu", "a100:1", None, "--qos", "long")
        check(alice, "gpu", "a100:2", "allows 2 a100 GPUs a user, with 1 in use", "--qos", "long")
        check(alice, "gpu", "v100:1", "may not use the account", "--account", "science")
        check(bob, "gpu", "v100:4", None)
        check(bob, "gpu", "v100:5", "the account science allows 7 GPUs in all, with 3 in use")
        check(bob, "gpu", "v100:1", "may not use the QOS long", "--qos", "long")
        check(bob, "capped", "v100:1", None)
        check(bob, "capped", "v100:2", "the QOS tiny allows 1 GPU a job")
        covers_sub_accounts = cluster.run("sinfo", "--version").split()[1] >= "23.02"
        check(alice, "capped", "v100:1", None if covers_sub_accounts else "it is for the accounts science")
        check(carol, "gpu", "v100:1", "no Slurm account")

        cluster.cancel_all()
        cluster.kill("slurmdbd", signal.SIGTERM)
        result = cluster.report.run("--free", "--gpus", "4", user=alice, code=3)
        assert "limits were not checked" in result.stdout and "slurmdbd" in result.stderr
