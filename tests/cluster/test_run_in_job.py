"""PrologFlags=RunInJob, where it differs from a prolog. test_recording.py runs every kind of job under it."""

import signal

import pytest
from harness.program import wait_until
from harness.slurm import Cluster, has_run_in_job

pytestmark = pytest.mark.skipif(not has_run_in_job(), reason="RunInJob came with Slurm 24.05")


def finding(cluster, name):
    (check,) = [
        check for check in cluster.report.json("doctor", code=None)["checks"] if check["name"] == name
    ]
    return check


def test_a_job_outlives_its_slurmd_and_no_process_does():
    with Cluster(conf="PrologFlags=RunInJob") as cluster:
        job = cluster.hold("-wgpu02", "--gres=gpu:v100:1,gpu:t4:1")
        cluster.restart("gpu02")
        cluster.run("scontrol", "reconfigure")
        cluster.cancel_all()
        assert [record["kind"] for record in cluster.records(job)] == ["start", "end"]
        assert cluster.gpus_of(job) == {"gpu02": [0, 8]}
        wait_until(lambda: len(cluster.workers()) == 3, "each slurmd has one process that watches the spool")
        for node in "gpu01", "gpu02", "gpu03":
            cluster.kill(node, signal.SIGTERM)
        wait_until(lambda: not cluster.workers(), "they have gone with their slurmd")


def test_recording_goes_on_once_a_refused_spool_is_removed():
    cluster = Cluster(conf="PrologFlags=RunInJob")
    cluster.spool.mkdir()
    cluster.spool.chmod(0o777)
    with cluster:
        unrecorded = cluster.srun("--gres=gpu:1")
        cluster.wait_for_queue()
        cluster.spool.rmdir()
        job = cluster.srun("--gres=gpu:1")
        cluster.settle()
        assert cluster.squeue("State", unrecorded) == "COMPLETED"
        assert [(record["job"], record["kind"]) for record in cluster.records()] == [
            (job, "start"),
            (job, "end"),
        ]


def test_with_lookup_off_sync_records_the_indices_and_doctor_says_what_is_lost():
    with Cluster(conf="PrologFlags=RunInJob", options="lookup=no") as cluster:
        job = cluster.hold("-wgpu02", "--gres=gpu:t4:2")
        cluster.report.run("sync")
        cluster.cancel_all()
        cluster.report.run("sync")
        assert "plugin" not in {record["source"] for record in cluster.records()}
        assert cluster.gpus_of(job) == {"gpu02": [8, 9]}
        check = finding(cluster, "slurm.conf")
        assert check["status"] == "problem" and "lookup=no" in check["text"] and "UUIDs" in check["text"]
