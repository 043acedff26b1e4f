import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.exporter import Exporters, exposition
from harness.program import ROOT, Reporter, wait_until
from harness.sidecar import Sidecar, bearer, secret_file
from harness.slurm import NODES, Cluster

TOKEN = "0123456789abcdef0123"


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        yield cluster


def wait_for_used(sidecar, count, headers=None):
    wait_until(
        lambda: sidecar.get("free", headers).json["clusters"][0]["used"] == count, "the poll sees the jobs"
    )


def test_live_routes_give_what_the_command_line_gives(cluster):
    cluster.hold("--gres=gpu:v100:3", user=cluster.alice)
    cluster.run(
        "scontrol",
        "create",
        "reservation",
        "reservation=course",
        "nodes=gpu03",
        "users=root",
        "start=now+1hour",
        "duration=60",
    )
    with Sidecar(cluster.report) as sidecar:
        wait_for_used(sidecar, 3)
        free = sidecar.get("free")
        assert free.json == cluster.report.json("--free") and int(free.headers["X-Data-Age"]) < 30
        (test,) = free.json["clusters"]
        assert [(entry["name"], entry["nodes"]) for entry in test["reservations"]] == [("course", "gpu03")]
        assert test["partitions"] == [{"name": "gpu", "types": test["types"]}]
        assert sidecar.get("map").json == cluster.report.json()
        assert sidecar.get("free", gpus=5, mem="4G").json == cluster.report.json("--gpus=5", "--mem=4G")
        assert "nodes" not in sidecar.get("free", summary=1).json["clusters"][0]
        assert "'a100'" in sidecar.get("free", type="a10", status=400).json["error"]

        no_slurm = {"PATH": "/nonexistent"}
        for flags, code in (["--free"], 0), (["-i"], 0), (["--gpus=99"], 1):
            asked = cluster.report.run(*flags, "--sidecar", sidecar.url, env=no_slurm, code=code)
            assert asked.stdout == cluster.report.text(*flags, code=code)
            assert re.search(r"snapshot, \d+s old", asked.stderr)
    cluster.run("scontrol", "delete", "reservation=course")


def test_viewers_cost_the_controller_nothing(cluster):
    def calls():
        return re.findall(r"REQUEST_(?:NODE|JOB)_INFO .*count:(\d+)", cluster.run("sdiag"))

    with Sidecar(cluster.report, poll="1h") as sidecar:
        wait_until(lambda: "last_sync_timestamp_seconds 1" in sidecar.get("/metrics").text, "the first sync")
        before = calls()
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda n: sidecar.get("free", gpus=n % 40 + 1), range(400)))
        assert before and calls() == before


def test_utilisation_is_recorded_for_each_job_and_gpu(cluster):
    with Exporters() as exporters:
        exporters.pages["gpu01"] = exposition("gpu01", {0: (80, 30000), 1: (0, 500), 2: (0, 0), 3: (0, 0)})
        job = cluster.hold("-w", "gpu01", "--gres=gpu:2", user=cluster.alice)
        blind = cluster.hold("-w", "gpu03", "--gres=gpu:1", user=cluster.bob)
        cluster.wait_for_delivery()
        config = f"telemetry = yes\n[telemetry]\nlag = 0\nurl = http://127.0.0.1:{exporters.port}/{{node}}\n"
        with Sidecar(cluster.report, config) as sidecar:
            wait_until(
                lambda: cluster.runs(job)[0]["utilisation"] is not None, "the first measure is written"
            )
            assert (
                'gpu_utilisation_ratio{cluster="test",node="gpu01",index="0",type="a100"} 0.8'
                in sidecar.get("/metrics").text
            )
    (run,) = cluster.runs(job)
    assert run["utilisation"] == 40 and run["idle_gpu_hours"] == pytest.approx(run["measured_gpu_hours"] / 2)
    assert 0 < run["measured_share"] <= 1
    assert [(gpu["utilisation"], gpu["peak_memory_mib"]) for gpu in run["nodes"][0]["devices"]] == [
        (80, 30000),
        (0, 500),
    ]
    assert (cluster.runs(blind)[0]["idle_gpu_hours"], cluster.runs(blind)[0]["measured_share"]) == (None, 0)


def test_metrics_and_what_is_shipped_for_them_pass_promtool(cluster, tmp_path):
    job = cluster.hold("-w", "gpu01", "--gres=gpu:1", "-A", 'a"b\\c', user=cluster.alice)
    with Sidecar(cluster.report, "sync_every = 1s\n") as sidecar:
        page = wait_until(
            lambda: (text := sidecar.get("/metrics").text)
            and f'job_id="{job}"' in text
            and 'gpu_seconds{cluster="test"' in text
            and text,
            "the job shows",
        )
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    assert sum(int(count) for count in re.findall(r"^gpu_report_gpus{.*} (\d+)$", page, re.M)) == sum(
        map(len, NODES.values())
    )
    assert f'node="gpu01",index="0",type="a100",user="{cluster.alice}",account="a\\"b\\\\c"' in page

    alerts = ROOT / "conf/prometheus-alerts.yml"
    panels = json.loads((ROOT / "conf/grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__range", "1d") for panel in panels for target in panel["targets"]]
    (tmp_path / "rules.yml").write_text(
        json.dumps(
            {
                "groups": [
                    {
                        "name": "panels",
                        "rules": [{"record": f"q{n}", "expr": query} for n, query in enumerate(queries)],
                    }
                ]
            }
        )
    )
    subprocess.run(["promtool", "check", "rules", alerts, tmp_path / "rules.yml"], check=True)
    used = set(re.findall(r"gpu_report_\w+", alerts.read_text() + " ".join(queries)))
    assert used and used <= set(re.findall(r"# TYPE (\w+)", page))


def test_a_cluster_can_be_another_sidecar(cluster, tmp_path):
    job = cluster.hold("--gres=gpu:t4:2", user=cluster.bob)
    cluster.wait_for_delivery()
    with Sidecar(cluster.report, "login = munge\n", tokens=TOKEN) as south:
        wait_for_used(south, 2, bearer(TOKEN))
        peer = f"[cluster south]\nurl = {south.url}\ntoken_file = {secret_file(tmp_path / 'token', TOKEN)}\n"
        (tmp_path / "conf").write_text(peer + f"[cluster west]\nurl = {south.url}\ntoken = {TOKEN[::-1]}\n")
        laptop, flags = Reporter(PATH="/nonexistent"), ("--config", tmp_path / "conf")
        for question in ["--free"], ["-i"], ["--gpus=3"], ["--gpus=4", "--type=t4"]:
            there, here = laptop.json(*flags, *question, "-M", "south", code=None), cluster.report.json(
                *question, code=None
            )
            # The two are asked at different moments.
            there, here = (re.sub(r"\(in [^)]*\)", "", json.dumps(one["clusters"])) for one in (there, here))
            assert there == here.replace('"test"', '"south"')
        assert "token is not in" in laptop.json(*flags, "--free", "-M", "all")["clusters"][1]["error"]
        assert laptop.json(*flags, "-M", "south", "--job", job)["jobs"][0]["user"] == cluster.bob
        with Sidecar(laptop, peer) as hub:
            assert hub.get("free", cluster="all").json["clusters"][0]["used"] == 2
            assert cluster.bob in hub.get("names", cluster="south").json["users"]
            assert hub.get("usage", cluster="south").json["total"]["jobs"] > 0


def test_with_slurm_down_the_last_data_is_served_as_stale(cluster):
    with Sidecar(cluster.report, "[general]\nslurm_timeout = 2\n") as sidecar:
        wait_until(lambda: sidecar.get("/healthz").json["status"] == "ok", "all is well")
        cluster.kill("slurmctld", 15)
        try:
            stale = wait_until(
                lambda: (free := sidecar.get("free").json)["clusters"][0]["stale"] and free, "it is stale"
            )
            assert stale["clusters"][0]["free"] == 19 and "stale data" in stale["warnings"][0]
            assert "STALE" in cluster.report.text("--free", "--sidecar", sidecar.url)
            metrics = sidecar.get("/metrics").text
            assert 'cluster_up{cluster="test"} 0' in metrics and "gpu_report_gpus{" not in metrics
            assert sidecar.get("/healthz").json["slurm"] is False
        finally:
            cluster.up()
        wait_until(lambda: not sidecar.get("free").json["clusters"][0]["stale"], "it is fresh again")
