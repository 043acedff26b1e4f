"""What a real Slurm tells of memory and of failed launches, and the mail about budgets."""

import time

import pytest
from harness.mail import mailbox
from harness.program import wait_until
from harness.slurm import Cluster


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    prolog = tmp_path_factory.mktemp("prolog") / "prolog"
    prolog.write_text('#!/bin/sh\n[ "$SLURMD_NODENAME" != gpu03 ] || { sleep 2; exit 1; }\n')
    prolog.chmod(0o755)
    with Cluster(conf=f"Prolog={prolog}", database="") as cluster:
        yield cluster


def test_memory_is_billed_a_failed_launch_is_not_and_each_threshold_is_mailed_once(running_cluster, tmp_path):
    cluster, config = running_cluster, tmp_path / "conf"
    failed = cluster.sbatch("-w", "gpu03", "--gres=gpu:1", "--mem=1G")
    job = cluster.srun("-w", "gpu01", "--gres=gpu:1", "--mem=3G", "sh", "-c", 'sleep 2; "$@"', "sh")
    wait_until(lambda: cluster.records(failed, "end") and cluster.records(job, "end"), "both have ended")
    with mailbox(cluster.port + 9) as mails:
        config.write_text(
            "[prices]\ncurrency = EUR\n* = 3600\nmemory_gib = 3600\n[budget account root]\n2001..2099 = 1 EUR\n"
            "[billing]\nwarn_at = 100%, 80%\n[account root]\nmail = alice@example.org\n"
            f"[email]\nfrom = bills@example.org\nsendmail = {mails.sendmail}\n"
        )
        for _ in range(2):
            cluster.report.run("sync", "--config", config)
    assert [mail["Subject"] for mail in mails] == ["root has used 100% of its budget for 2001..2099"]
    period = f"{time.gmtime().tm_year - 1}..{time.gmtime().tm_year}"
    (statement,) = cluster.report.json("bill", "--period", period, "--config", config)["statements"]
    seconds = round(cluster.runs(job)[0]["gpu_hours"] * 3600)
    assert [line["amount"] for line in statement["lines"]] == [seconds, 3 * seconds]
    assert [(item["reason"], item["amount"] >= 4) for item in statement["not_charged"]] == [
        ("failed launch", True)
    ]


def test_without_slurmdbd_a_preempted_run_is_not_charged_and_one_that_its_owner_requeued_is(tmp_path):
    preemption = "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
    with Cluster(
        conf=preemption + "PartitionName=hi Nodes=gpu0[2-3] PriorityTier=9 PreemptMode=off"
    ) as cluster:
        jobs = {
            "alone": cluster.hold("-Aalone", "-wgpu03", "--gres=gpu:1"),
            "spread": cluster.hold("-Aspread", "-wgpu01,gpu03", "-N2", "--gres=gpu:2"),
            "own": cluster.hold("-Aown", "-wgpu01", "--gres=gpu:1"),
        }
        time.sleep(2)
        cluster.run("scontrol", "requeue", jobs["own"])
        cluster.srun("-phi", "-wgpu03", "--gres=gpu:3")
        wait_until(lambda: all(cluster.records(job, "end") for job in jobs.values()), "all have ended")
        cluster.report.run("sync")
        (tmp_path / "conf").write_text("[prices]\n* = 3600\nnot_charged = NODE_FAIL, PREEMPTED\n")
        bill = cluster.report.json("bill", "--period", "2001..2099", "--config", tmp_path / "conf")
        found = {
            one["account"]: (
                one["total"] > 0,
                [item["reason"] for item in one["not_charged"]],
                one["estimate"],
            )
            for one in bill["statements"]
            if one["account"] in jobs
        }
        spared = (False, ["PREEMPTED"], False)
        assert found == {"alone": spared, "spread": spared, "own": (True, [], False)}
