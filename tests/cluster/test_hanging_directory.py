"""A state directory that hangs, as a hard NFS mount does, must not take the live view with it."""

import subprocess
from pathlib import Path

import pytest
from harness.exporter import Exporters, exposition
from harness.mounts import hanging, served_by_fuse
from harness.program import wait_until, without_guessed_indices
from harness.sidecar import Sidecar
from harness.slurm import Cluster


@pytest.fixture(scope="module")
def running_cluster():
    # With its locks forwarded, bindfs is asked at each close, as a network file system's client is.
    bindfs = ("bindfs", "--multithreaded", "--enable-lock-forwarding")
    with Cluster() as cluster, served_by_fuse(cluster, bindfs) as cluster.file_server:
        yield cluster


def test_the_command_line_answers_from_slurm_and_says_why_it_has_no_history(cluster):
    cluster.hold("-wgpu02", "--gres=gpu:t4:2", user=cluster.alice)
    cluster.wait_for_delivery()
    before = without_guessed_indices(cluster.report.json())
    with hanging(cluster.file_server):
        during = cluster.report.json()
        assert during["clusters"] == before["clusters"] and cluster.alice in str(during["clusters"])
        assert any("without the ledger" in warning for warning in during["warnings"])
        assert "--gres=gpu:v100:8" in cluster.report.text("--gpus=8")
        assert f"{cluster.state} does not answer" in cluster.report.error("--me", code=3)


def test_the_sidecar_keeps_polling_and_records_afterwards_what_it_measured(cluster):
    def used():
        return sidecar.get("free").json["clusters"][0]["used"]

    def threads():
        return len(list(Path(f"/proc/{sidecar.process.pid}/task").iterdir()))

    with Exporters() as exporters:
        exporters.pages["gpu01"] = exposition("gpu01", dict.fromkeys(range(4), (80, 1000)))
        config = f"sync_every = 1s\ntelemetry = yes\n[telemetry]\nlag = 0\nurl = http://127.0.0.1:{exporters.port}/{{node}}\n"
        with Sidecar(cluster.report, config) as sidecar:
            wait_until(
                lambda: "last_sync_timestamp_seconds 1" in sidecar.get("/metrics").text, "it has synced"
            )
            cluster.srun("-wgpu01", "--gres=gpu:1")
            wait_until(lambda: "gpu_utilisation_ratio{" in sidecar.get("/metrics").text, "it knows the cards")
            cluster.settle()
            with hanging(cluster.file_server):
                job = cluster.hold("-wgpu01", "--gres=gpu:2")
                wait_until(lambda: used() == 2, "the poll sees the job")
                assert "does not answer" in sidecar.get("usage", status=503).json["error"]
                assert sidecar.get("session").json["admitted"]
                assert 'status="used"} 2' in sidecar.get("/metrics").text
                wait_until(lambda: not sidecar.get("/healthz").json["recording"], "its health tells")
                cluster.run("scancel", job)
                wait_until(lambda: used() == 0, "the poll sees it end")
                wait_until(lambda: "too many" in str(sidecar.get("free").json["warnings"]), "it stops trying")
                assert threads() < 30
            wait_until(lambda: sidecar.get("/healthz").json["status"] == "ok", "it recovers")
            cluster.wait_for_delivery()
            assert cluster.runs(job)[0]["utilisation"] == 80


def test_a_hang_that_catches_the_sidecar_with_a_file_open_does_not_stop_its_polls(cluster):
    cluster.report.run("sync")
    holder = ["flock", cluster.state / "sync/lock", "sh", "-c", "echo held; cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other_sync:
        assert other_sync.stdout.readline() == b"held\n"
        with Sidecar(cluster.report) as sidecar:
            wait_until(lambda: "waiting for another sync" in sidecar.log, "it has the lock file open")
            with hanging(cluster.file_server):
                cluster.hold("-wgpu01", "--gres=gpu:3")
                wait_until(lambda: sidecar.get("free").json["clusters"][0]["used"] == 3, "the poll sees it")
            other_sync.stdin.close()
