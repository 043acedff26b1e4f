"""Readings from simulated exporters, directly and through a real Prometheus."""

import subprocess

import pytest
from harness.exporter import Exporters, exposition
from harness.program import wait_until
from harness.slurm import Cluster

# By device minor. The exporter's order is the reverse.
GPU01 = {0: (0, 20480), 1: (97, 61440), 2: (0, 0), 3: (55, 2048)}
GPU03 = {0: (10, 0), 2: (20, 0), 5: (30, 0)}


@pytest.fixture(scope="module")
def cluster():
    with Cluster(options="job_map_dir={cluster.dir}/map-%n") as cluster, Exporters() as exporters:
        cluster.job = cluster.hold("-wgpu01", "--gres=gpu:2", user=cluster.alice)
        cluster.wait_for_delivery()
        exporters.pages = {
            "gpu01": exposition("gpu01", GPU01),
            "gpu02": None,
            "gpu03": exposition("gpu03", GPU03, 40960, has_new_names=True),
        }
        exporters.pages["metrics"] = exporters.pages["gpu01"]
        cluster.exporters = exporters
        yield cluster


def configured(cluster, text):
    path = cluster.dir / "telemetry.conf"
    path.write_text(text)
    return ["--config", path]


@pytest.fixture
def direct(cluster):
    return configured(
        cluster,
        f"[telemetry]\nport = {cluster.exporters.port}\nurl = http://{{address}}:{{port}}/{{node}}\ntimeout = 4s\n",
    )


def readings(answer):
    return {
        node["name"]: [(gpu["utilisation"], gpu["matched_by"]) for gpu in node["gpus"]]
        for node in answer["clusters"][0]["nodes"]
    }


def check_readings(answer):
    """No job has run on gpu03, so the plugin has not recorded its UUIDs."""
    assert readings(answer) == {
        "gpu01": [(0, "id"), (97, "id"), (0, "id"), (55, "id")],
        "gpu02": [(None, None)] * 12,
        "gpu03": [(None, None)] * 3,
    }
    assert [gpu["memory_total_mib"] for gpu in answer["clusters"][0]["nodes"][2]["gpus"]] == [40960] * 3
    assert [gpu["idle"] for gpu in answer["clusters"][0]["nodes"][0]["gpus"]] == [True, False, True, False]
    assert sorted(text.split(":")[0] for text in answer["warnings"]) == [
        "no telemetry for gpu02",
        "no telemetry for gpu03",
    ]


def test_readings_follow_the_uuid_and_a_hanging_exporter_costs_only_its_node(cluster, direct):
    check_readings(cluster.report.json("-f", *direct))
    text = cluster.report.text("-f", *direct)
    assert "[ 1* 60/80G  97%]" in text and "[ ?-      ?    ?]" in text


def test_by_default_the_exporter_is_at_the_nodes_address(cluster):
    config = configured(cluster, f"[telemetry]\nport = {cluster.exporters.port}\n")
    answer = cluster.report.json("-gu", "--node", "gpu01", *config, env={"http_proxy": "http://127.0.0.1:1"})
    assert readings(answer)["gpu01"][1] == (97, "id")


def test_idle(cluster, direct):
    answer = cluster.report.json("--idle", "--node", "gpu[01-02]", *direct)
    (job,) = answer["idle_jobs"]
    assert (job["job"], job["gpus_held"], [gpu["index"] for gpu in job["idle_gpus"]]) == (cluster.job, 2, [0])
    assert [(gpu["node"], gpu["index"]) for gpu in answer["busy_without_job"]] == [("gpu01", 3)]
    assert answer["unmeasured_gpus"] == 12
    for flag, count in ("--name=*", 1), ("--name=other", 0), ("--account=other", 0):
        assert len(cluster.report.json("--idle", flag, *direct)["idle_jobs"]) == count
    assert "1/2     20G  gpu01:0" in cluster.report.text("--idle", "--node", "gpu01", *direct)
    assert "dcgm-exporter" in cluster.report.error(
        "--idle", *configured(cluster, f"[telemetry]\nport = {cluster.port + 9}\n"), code=3
    )


def test_min_vram_from_telemetry_or_the_config(cluster, direct):
    answer = cluster.report.json("--free", "--min-vram", "80G", *direct)
    assert answer["fits"] == ["gpu01"]
    options = answer["clusters"][0]["options"][0]["sbatch"]
    assert "--exclude=gpu03" in options
    config = configured(cluster, f"[telemetry]\nport = {cluster.port + 9}\n[vram]\nV100 = 32GB\nt4 = 16G\n")
    assert cluster.report.json("--free", "--min-vram", "24G", *config)["fits"] == ["gpu01", "gpu02", "gpu03"]
    assert cluster.report.json("--free", "--min-vram", "40G", *config)["fits"] == ["gpu01", "gpu03"]
    assert "memory of its GPUs is unknown" in " ".join(
        cluster.report.text("--min-vram", "80G", *config, code=3).split()
    )
    assert "too little GPU memory" in cluster.report.text("--min-vram", "86G", *direct, code=1)


def test_through_a_real_prometheus(cluster):
    target = f"127.0.0.1:{cluster.exporters.port}"
    jobs = [
        f"{{job_name: {node}, metrics_path: /{node}, static_configs: [{{targets: ['{target}']}}]}}"
        for node in ("gpu01", "gpu03")
    ]
    (cluster.dir / "prometheus.yml").write_text(
        f"global: {{scrape_interval: 1s}}\nscrape_configs: [{', '.join(jobs)}]\n"
    )
    address = f"127.0.0.1:{cluster.port + 6}"
    config = configured(cluster, f"[telemetry]\nprometheus = http://{address}/\ntimeout = 10s\n")
    assert "Prometheus: Could" in cluster.report.json("-f", *config)["warnings"][0]
    command = [
        "prometheus",
        f"--config.file={cluster.dir}/prometheus.yml",
        f"--storage.tsdb.path={cluster.dir}/tsdb",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(
                lambda: "no telemetry for gpu02:" in str(cluster.report.json("-f", *config)["warnings"]),
                "both nodes are scraped",
            )
            check_readings(cluster.report.json("-f", *config))
        finally:
            server.terminate()


def test_the_job_mapping_directory_uses_the_exporters_numbers(cluster):
    def mapping():
        return {path.name: path.read_text() for path in (cluster.dir / "map-gpu01").iterdir()}

    # The simulated driver lists twelve cards, with minor 0 last.
    held = {"11": f"{cluster.job}\n", "10": f"{cluster.job}\n"}
    other = cluster.hold("-wgpu01", "--gres=gpu:1")
    wait_until(lambda: mapping() == {**held, "9": f"{other}\n"}, "the new job is mapped")
    cluster.run("scancel", other)
    wait_until(lambda: mapping() == {**held, "9": ""}, "its file is empty")
    assert {path.stat().st_mode & 0o777 for path in (cluster.dir / "map-gpu01").iterdir()} == {0o644}
