"""Activity, throttling and the findings that rest on them, from the stand-in for NVML to each report."""

import re
from urllib.request import ProxyHandler, build_opener

import pytest
from harness.exporter import Exporters, exposition
from harness.program import wait_until
from harness.sampler import BUSY, Sampler, measured
from harness.sidecar import Sidecar
from harness.slurm import Cluster, uuid_of

TRAINING = {
    **BUSY,
    "use": 100,
    "memory": 70000,
    "limit": 400,
    "metric_2": 80,
    "metric_5": 50,
    "metric_10": 40,
}
WAITING = {**TRAINING, "watts": 90, "metric_2": 12, "metric_5": 0, "metric_10": 0}
FIGURES = "sm_activity", "tensor_activity", "memory_activity", "power_share", "throttled_share"


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        yield cluster


def figures(row):
    return pytest.approx([float(row[name]) for name in FIGURES], abs=0.02)


def findings(run):
    return {finding["kind"]: finding["text"] for finding in run["findings"]}


def test_the_figures_reach_each_report(cluster):
    port, report = cluster.port + 8, cluster.report
    with Sampler(cluster, listen=f"127.0.0.1:{port}") as sampler:
        sampler.set(0, 1, **TRAINING)
        sampler.set(2, **{**TRAINING, "throttle": 0x4})
        sampler.set(3, **{**TRAINING, "throttle": 0x48, "metric_2": 40})
        job = cluster.hold("-w", "gpu01", "--gres=gpu:4")
        run = measured(cluster, job, 17)
        assert re.search(r"\[\* 100% sm 80%  \]\s*\[\* 100% sm 40% T\]", report.text("-gu", "-w", "gpu01"))
        assert "sm 40% tc 50% pw 90% T]" in report.text("-f", "-w", "gpu01")
        gpu = report.json("-gu", "-w", "gpu01")["clusters"][0]["nodes"][0]["gpus"][2]
        assert (gpu["sm_activity"], gpu["throttled"]) == (80, False)
        page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
        assert re.search(rf'sm_activity_ratio{{.*{uuid_of(3)}"}} 0.4\n', page)
        cluster.cancel_all()
        wait_until(lambda: cluster.records(job, "measure"), "its figures are in the ledger")
    assert findings(run).keys() == {"straggler", "throttled"}
    assert (
        "gpu01:3 was throttled for 100%" in findings(run)["throttled"]
        and "for heat;" in findings(run)["throttled"]
    )
    assert [gpu["power_capped_share"] for gpu in run["nodes"][0]["devices"]] == [0, 0, 1, 0]
    assert {value for value in run["use_over_time"]["gpus"][3]["sm_activity"] if value} == {40}
    for _ in "before", "after the index is built":
        (row,) = report.csv("--since", "1h")
        assert figures(run) == figures(row).expected == figures(report.json("--waste")["total"]).expected
        assert figures(row) == [70, 50, 40, 0.9, 0.25] and list(row)[-2] == "power_capped_share"
        report.run("sync")
    assert "SM activity 70%, tensor activity 50%" in report.text("--waste")


def test_a_job_that_hangs_is_told_so_and_is_never_idle(cluster, tmp_path):
    (tmp_path / "conf").write_text("[waste]\nwarn_after = 2s\ncancel_after = 2s\n")
    with Sampler(cluster) as sampler:
        sampler.set(0, 1, **TRAINING)
        job = cluster.hold("-w", "gpu01", "--gres=gpu:2")
        assert not findings(measured(cluster, job, 16))
        sampler.set(0, 1, **WAITING)
        found = wait_until(lambda: findings(cluster.runs(job)[0]).get("stalled"), "it has stalled")
        actions = cluster.report.json("enforce", "--dry-run", "--config", tmp_path / "conf")["actions"]
        assert [action["action"] for action in actions] == ["tell"]
    assert found.endswith(
        "2 of its 2 GPUs looked busy, but drew a flat 90 W against 360 W before, and activity fell from 80% to 12%"
    )


@pytest.mark.parametrize("has_sampler", [False, True])
def test_an_a100_gets_its_activity_from_the_exporter(cluster, tmp_path, has_sampler):
    page = exposition("gpu01", dict.fromkeys(range(4), (97, 9000)))
    for name, value in ("PROF_SM_ACTIVE", 0.05), ("PROF_PIPE_TENSOR_ACTIVE", 0.01), ("DEV_POWER_USAGE", 120):
        page += "".join(f"DCGM_FI_{name}{labels} {value}\n" for labels in re.findall(r"GPU_UTIL({.*})", page))
    sampler = Sampler(cluster).start() if has_sampler else None
    with Exporters() as exporters:
        exporters.pages["gpu01"] = page
        config = f"public = yes\ntelemetry = yes\n[telemetry]\nlag = 1s\nurl = http://127.0.0.1:{exporters.port}/{{node}}\n"
        try:
            with Sidecar(cluster.report, config):
                job = cluster.hold("-w", "gpu01", "--gres=gpu:1")
                run = wait_until(
                    lambda: (run := cluster.runs(job)[0])["findings"]
                    and "light_use" in findings(run)
                    and run,
                    "it is judged",
                )
        finally:
            sampler and sampler.stop()
    assert (run["utilisation"], run["sm_activity"], run["tensor_activity"]) == (
        80 if has_sampler else 97,
        5,
        1,
    )
    assert run["measured_share"] <= 1 and run["memory_activity"] is None
