import time

import pytest
from harness.exporter import Exporters, exposition
from harness.gpus import Gpus, install_tools
from harness.program import wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster

TARIFF = """
[prices]
currency = EUR
* = 900
a100 = 3600
[prices from 2026-03-02]
a100 = 7200
[budget account science]
2026..2035 = 100
"""
OLD_JOBS = """JobID|User|Account|State|Start|End|NodeList|AllocTRES|JobName
900|alice|vision|REQUEUED|2026-03-01T22:00:00|2026-03-02T01:00:00|gpu[01,03]|cpu=8,gres/gpu=4,gres/gpu:a100=4|old
900|alice|vision|COMPLETED|2026-03-02T02:00:00|2026-03-02T03:00:00|gpu01|cpu=8,gres/gpu=4,gres/gpu:a100=4|old
910_3|bob|art|FAILED|2026-03-05T10:00:00|2026-03-05T10:30:00|gpu02|cpu=2,gres/gpu=1|=a,"b"
"""


def run_jobs(cluster):
    cluster.run("sacctmgr", "-i", "add", "account", "science,art")
    cluster.run("sacctmgr", "-i", "add", "account", "vision", "parent=science")
    for user, account in zip(cluster.users, ["vision", "science", "art"]):
        cluster.run("sacctmgr", "-i", "add", "user", user, f"account={account}")
    wait_until(lambda: cluster.carol in cluster.run("scontrol", "show", "assoc_mgr"), "the users are known")
    cluster.report.run("sync")
    cluster.report.run("import", "-", input=OLD_JOBS)
    cluster.srun("-N3", "--gres=gpu:1", user=cluster.bob)
    cluster.sbatch("--array=1-2", "--gres=gpu:t4:2", script="sleep 1", user=cluster.carol)
    cluster.run("srun", "--gres=gpu:a100:1", ":", "--gres=gpu:v100:2", "sleep", "1", user=cluster.bob)
    cluster.settle()


@pytest.fixture(scope="module")
def site():
    """A cluster with a past, a running job that idles, a sick GPU, a reservation and a sidecar."""
    tres = "AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100,gres/gpu:t4"
    with Cluster(conf=tres, database="") as cluster, Exporters() as exporters:
        run_jobs(cluster)
        measured = cluster.hold("-wgpu01", "--gres=gpu:2", user=cluster.alice)
        exporters.pages["gpu01"] = exposition("gpu01", {0: (0, 20480), 1: (2, 0), 2: (0, 0), 3: (55, 2048)})
        config = f"[telemetry]\nlag = 0\nport = {exporters.port}\nurl = http://{{address}}:{{port}}/{{node}}\n{TARIFF}"
        (cluster.dir / "site.conf").write_text(config)
        gpus = Gpus(cluster.dir / "gpus", (0, 2, 5))
        gpus.set(5, {"ecc.errors.uncorrected.volatile.total": 3})
        path = f"{install_tools(cluster.dir / 'tools')}:{cluster.env['PATH']}"
        cluster.on_sick_node = {
            "PATH": path,
            "SIMULATED": str(gpus.dir),
            "SLURMD_NODENAME": "gpu03",
            "HOME": str(cluster.dir),
        }
        (cluster.dir / "check.ini").write_text("[nodes]\ninclude_nodes = gpu03\n")
        cluster.check = ["check", "--local", "--config", cluster.dir / "check.ini"]
        cluster.report.run(*cluster.check, env=cluster.on_sick_node, code=1)
        reservation = [
            "ReservationName=course",
            "StartTime=now+2days",
            "Duration=60",
            "Nodes=gpu02",
            "Users=root",
        ]
        cluster.run("scontrol", "create", "reservation", *reservation)
        with Sidecar(cluster.report, "telemetry = yes\nsync_every = 2s\n" + config) as sidecar:
            wait_until(lambda: sidecar.get("idle").json["idle_jobs"], "the sidecar sees the job")
            # A figure needs several readings.
            time.sleep(4)
            cluster.cancel_all()
            wait_until(lambda: cluster.records(measured, "measure"), "its utilisation is recorded")
            cluster.measured, cluster.sidecar = measured, sidecar
            cluster.running = cluster.hold("-wgpu01", "--gres=gpu:2", user=cluster.alice)
            cluster.wait_for_delivery()
            wait_until(lambda: sidecar.get("idle").json["idle_jobs"], "the sidecar sees the running job")
            yield cluster
