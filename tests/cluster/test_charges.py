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
