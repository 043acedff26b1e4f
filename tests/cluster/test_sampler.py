import json
import re
import shutil
import signal
import struct
import time
from urllib.request import ProxyHandler, build_opener

import pytest
from harness.gpus import Gpus, install_tools
from harness.mounts import hanging, served_by_fuse
from harness.program import BUILD, wait_until
from harness.sampler import BUSY, IDLE, Sampler, hold_shards, measured, processes
from harness.sidecar import Sidecar
from harness.slurm import Cluster, uuid_of
from harness.sysfs import amd_card, with_sysfs

ON_GPU01 = ("-w", "gpu01")


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        yield cluster


def devices(run):
    return {gpu["index"]: gpu for node in run["nodes"] for gpu in node["devices"]}


def watts(run):
    return run["energy_kwh"] * 1000 / (run["gpu_hours"] * run["energy_measured_share"])


def test_a_job_of_half_a_minute_gets_figures_and_a_verdict_with_no_settings(cluster, tmp_path):
    with Sampler(cluster, config="") as sampler:
        sampler.set(0, **{**BUSY, "use": 0, "bursts": 40})
        sampler.set(1, 2, 3, **IDLE)
        job = cluster.sbatch(*ON_GPU01, "--gres=gpu:4", "-t10", script="sleep 30")
        assert not sampler.tcp_sockets()
        cluster.wait_for_queue()
        wait_until(lambda: cluster.records(job, "measure"), "its figures are in the ledger")
    shutil.rmtree(cluster.state / "live")
    (tmp_path / "conf").write_text("[energy]\nco2_kg_per_kwh = 0.5\n")
    (run,) = cluster.report.json("--job", job, "--config", tmp_path / "conf")["jobs"]
    assert [gpu["utilisation"] for gpu in devices(run).values()] == [40, 0, 0, 0]
    assert run["measured_share"] > 0.6 and watts(run) == pytest.approx(360, rel=0.02)
    assert run["co2_kg"] == pytest.approx(run["energy_kwh"] / 2)
    findings = {finding["kind"]: finding["text"] for finding in run["findings"]}
    assert findings["unused_gpus"].startswith("3 of its 4 GPUs were never used")
    assert findings["low_memory"] == "peak memory 9 of 80 GB: it would fit a t4, of which 4 are free"
    # The name a100 alone leaves open whether a card has 40G or 80G.
    assert cluster.report.json("--min-vram", "80G")["fits"] == ["gpu01"]
    assert re.match("used [56]% of its time limit", findings["time_limit"])
    assert re.search(r"Over time +\??[▁▂]{4}", cluster.report.text(job))
    assert sum(len(json.dumps(record, separators=",:")) for record in cluster.records(job, "measure")) < 2000
    (row,) = cluster.report.csv("--since", "1h")
    assert float(row["energy_kwh"]) == pytest.approx(run["energy_kwh"]) and row["co2_kg"] == ""


def test_live_readings_reach_the_map_idle_the_sidecar_and_prometheus(cluster):
    port = cluster.port + 8
    with Sampler(cluster, listen=f"127.0.0.1:{port}") as sampler:
        sampler.set("driver", version=615)
        sampler.set(1, **{**IDLE, "throttle": 8})
        job = cluster.hold(*ON_GPU01, "--gres=gpu:2", user=cluster.alice)
        measured(cluster, job, 4)
        report = cluster.report
        for flags in [], ["--for", "3s"], ["--user", cluster.alice]:
            (found,) = report.json("--idle", *flags)["idle_jobs"]
            assert (found["job"], [gpu["index"] for gpu in found["idle_gpus"]]) == (job, [1])
        assert not report.json("--idle", "--for", "2h")["idle_jobs"]
        assert (
            not report.json("--idle", "--me")["idle_jobs"]
            and report.json("--idle", "--me", user=cluster.alice)["idle_jobs"]
        )
        assert "30min" in report.error("--idle", "--for", "soon")
        assert "80" in report.text("--gpu-util", "-w", "gpu01")
        with Sidecar(report, "public = yes\ntelemetry = yes\n") as sidecar:
            wait_until(
                lambda: sidecar.get("idle", status=None).json.get("idle_jobs"), "the sidecar has readings"
            )
            assert (
                sidecar.get("idle", **{"for": "3s"}).json["idle_jobs"][0]["idle_gpus"][0]["idle_seconds"] >= 3
            )
        page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
        assert re.search(rf'throttled{{.*{uuid_of(1)}"}} 1\n', page) and re.search(
            rf'celsius{{.*{uuid_of(0)}"}} 61\n', page
        )
        assert "already running" in report.error("sample", "--node", "gpu01", "--listen", "none")

        assert sampler.tcp_sockets() and sampler.attached() == {uuid_of(0), uuid_of(1)}
        cluster.cancel_all()
        wait_until(lambda: not sampler.attached(), "it lets go of the GPUs")


def test_a_counter_that_restarts_and_a_sampler_that_restarts_count_nothing_wrong(cluster):
    with Sampler(cluster) as sampler:
        job = cluster.hold(*ON_GPU01, "--gres=gpu:1")
        measured(cluster, job, 2)
        sampler.set(0, **BUSY, counted_from=time.monotonic())
        measured(cluster, job, 5)
        sampler.set(0, **BUSY, counted_from=-(10**9))
        sampler.stop()
        sampler.start()
        run = measured(cluster, job, 8)
    assert watts(run) == pytest.approx(360, rel=0.05) and run["measured_gpu_hours"] < run["gpu_hours"]


@pytest.mark.parametrize("version", [535, 580, 610, 615])
def test_each_driver_is_read_and_only_the_newest_lets_other_gpus_go(cluster, version):
    sampler = Sampler(cluster)
    sampler.set("driver", version=version)
    with sampler:
        assert measured(cluster, cluster.hold(*ON_GPU01, "--gres=gpu:1"), 1)["utilisation"] == 80
        assert len(sampler.attached()) == (1 if version > 610 else 12)


def test_a_driver_that_is_slow_to_start_does_not_hang(cluster):
    sampler = Sampler(cluster)
    sampler.set("driver", version=615, seconds=24)
    with sampler:
        measured(cluster, cluster.hold(*ON_GPU01, "--gres=gpu:1"), 1)
    assert "hangs" not in sampler.log


def test_the_pages_that_a_grace_hopper_keeps_are_not_the_jobs(cluster):
    sampler = Sampler(cluster)
    sampler.set(
        0,
        **{**BUSY, "memory": 70000},
        numa=1,
        **processes({"pid": 7, "memory": 900}, {"pid": 8, "memory": 100}),
    )
    sampler.set(1, **{**IDLE, "memory": 70000}, numa=9)
    with sampler:
        run = measured(cluster, cluster.hold(*ON_GPU01, "--gres=gpu:2"), 1)
    assert [gpu["peak_memory_mib"] for gpu in devices(run).values()] == [1000, 0]


def test_work_on_video_and_pictures_is_work(cluster):
    engines = [
        {"encoder": 60},
        {"decoder": 50},
        {"jpg": 40},
        {"ofa": 30},
        {"decoder": 0, "decoder_bursts": 20},
    ]
    engines += [{"use": 70, "encoder": 10}, {"encoder": 0}]
    sampler = Sampler(cluster, "gpu02")
    for minor, values in enumerate(engines):
        sampler.set(minor, **{**IDLE, **values})
    with sampler:
        run = measured(cluster, cluster.hold("-w", "gpu02", "--gres=gpu:v100:7"), 2)
        (idle,) = cluster.report.json("--idle")["idle_jobs"]
    assert [gpu["utilisation"] for gpu in devices(run).values()] == [60, 50, 40, 30, 20, 70, 0]
    assert [gpu["index"] for gpu in idle["idle_gpus"]] == [6]


def test_a_sampler_that_learns_late_of_a_jobs_end_gives_it_nothing_of_the_next(cluster):
    with Sampler(cluster) as sampler:
        first = cluster.hold(*ON_GPU01, "--gres=gpu:4")
        measured(cluster, first, 2)
        # The child that reads the GPUs goes on.
        sampler.process.send_signal(signal.SIGSTOP)
        try:
            cluster.cancel_all()
            second = cluster.hold(*ON_GPU01, "--gres=gpu:4")
            sampler.set(*range(4), **{**BUSY, "use": 10, "memory": 70000})
            time.sleep(2.5)
        finally:
            sampler.process.send_signal(signal.SIGCONT)
        wait_until(lambda: cluster.records(first, "measure"), "the first job's figures are written")
        runs = [measured(cluster, job, 2) for job in (second, first)]
    assert [(run["utilisation"], run["peak_memory_mib"]) for run in runs] == [(10, 70000), (80, 9000)]


def test_what_cannot_be_read_is_unknown(cluster):
    with Sampler(cluster) as sampler:
        sampler.set(1, memory=100, total=1000)
        (sampler.dir / uuid_of(2)).unlink()
        job = cluster.hold(*ON_GPU01, "--gres=gpu:3")
        run = measured(cluster, job, 1)
        assert [(gpu["utilisation"], gpu["peak_memory_mib"]) for gpu in devices(run).values()] == [
            (80, 9000),
            (None, 100),
            (None, None),
        ]
        assert f"the sampler: NVML does not find {uuid_of(2)}" in cluster.report.run("-gu").stderr
        checks = cluster.report.json("doctor", code=None)["checks"]
        assert any(uuid_of(2) in check["text"] for check in checks if check["name"] == "exporters")
        assert run["findings"] is None and not cluster.report.json("--idle", "--for", "1s")["idle_jobs"]
        assert f"does not find {uuid_of(2)}" in sampler.log


@pytest.mark.parametrize(
    "values, use",
    [
        ({"instance": 3, "metric_1": 25}, 25),
        ({"instance": 3, "metric_1": 0, "metric_30": 2, "metric_33": 60}, 60),
        ({}, None),
    ],
    ids=["hopper", "decoding", "ampere"],
)
def test_a_mig_instance_gets_nothing_of_its_whole_cards(cluster, values, use):
    job, instance = cluster.hold(*ON_GPU01, "--gres=gpu:1"), "MIG" + uuid_of(0)[3:]
    wait_until(lambda: cluster.records(job, "start"), "it is recorded")
    (start,) = (cluster.spool / "open").glob("gpu01*")
    start.write_text(start.read_text().replace(uuid_of(0), instance))
    sampler = Sampler(cluster)
    sampler.set(instance, **BUSY, **values)
    with sampler:
        run = wait_until(lambda: (run := cluster.runs(job)[0])["peak_memory_mib"] and run, "it is read")
    assert (run["utilisation"], run["peak_memory_mib"], run["energy_kwh"]) == (use, 9000, None)


def test_a_hung_call_blocks_only_a_child_and_is_told_to_the_checker(cluster, tmp_path):
    gpus = Gpus(tmp_path / "gpus", range(4))
    env = {
        "PATH": install_tools(tmp_path / "tools") + ":" + cluster.env["PATH"],
        "SIMULATED": str(gpus.dir),
        "SLURMD_NODENAME": "gpu01",
        "HOME": str(tmp_path),
    }
    (tmp_path / "conf").write_text("[misc]\ntimeout_s = 10\n")
    with Sampler(cluster) as sampler:
        job = cluster.hold(*ON_GPU01, "--gres=gpu:2")
        measured(cluster, job, 1)
        sampler.set(1, hang=1)
        wait_until(
            lambda: "hangs" in (cluster.state / "live/test/gpu01.jsonl").read_text(), "the hang is published"
        )
        (node,) = cluster.report.json("check", "--local", "--config", tmp_path / "conf", env=env, code=1)[
            "nodes"
        ]
        assert [(fault["kind"], fault["uuid"]) for fault in node["faults"]] == [("driver_hung", uuid_of(1))]
        before = cluster.runs(job)[0]["measured_gpu_hours"]
        wait_until(lambda: cluster.runs(job)[0]["measured_gpu_hours"] > before, "the other GPU is read again")
    shutil.rmtree(cluster.state / "health")


def test_figures_outlast_a_hanging_directory():
    with Cluster() as cluster, served_by_fuse(cluster) as server, Sampler(cluster):
        with hanging(server):
            job = cluster.srun(*ON_GPU01, "--gres=gpu:1", "sh", "-c", 'sleep 5; "$@"', "sh")
            wait_until(
                lambda: any(
                    b'"measure"' in path.read_bytes() for path in (cluster.spool / "ready").glob("[0-9]*")
                ),
                "they are in the spool",
            )
        wait_until(lambda: cluster.records(job, "measure"), "they are delivered")
        cluster.settle()
        assert cluster.runs(job)[0]["utilisation"] == 80


@pytest.mark.parametrize("library", ["simulated", "simulated/early-535"])
def test_jobs_that_share_a_card_get_their_own_use_and_their_share_of_its_energy(library):
    with Cluster(shards=16) as cluster:
        cluster.hold(*ON_GPU01, "--gres=gpu:3")
        jobs = hold_shards(cluster, 4)
        work = [{"use": 70}, {"use": 10}, {"use": 0, "encoder": 5}, {}]
        own = [{"pid": pid, "memory": 500 + i, **work[i]} for i, pid in enumerate(jobs.values())]
        sampler = Sampler(cluster)
        sampler.env["LD_LIBRARY_PATH"] = str(BUILD / library)
        sampler.set(3, **BUSY, **processes(*own), mps_clients=0, metric_2=50)
        with sampler:
            runs = [measured(cluster, job, 4) for job in jobs]
            card = cluster.report.json("--since", "1h", "--by", "gpu")["rows"][3]
    assert [(run["utilisation"], run["peak_memory_mib"]) for run in runs] == [
        (100, 500),
        (40, 501),
        (20, 502),
        (0, 503),
    ]
    assert [run["sm_activity"] for run in runs] == [None] * 4
    assert card["utilisation"] == pytest.approx(80, abs=0.1)
    assert runs[0]["gpu_hours"] * 3600 < 30 and watts(runs[0]) == pytest.approx(360, rel=0.05)


AMD = {"gpu_busy_percent": 3, "hwmon/hwmon3/power1_average": 250 * 10**6}


@pytest.mark.parametrize(
    "files, more, cause",
    [
        ("", {}, "nothing tells which card"),
        ("File=/dev/dri/renderD[129-131]", {"current_compute_partition": "CPX"}, "only of the whole card"),
    ],
    ids=["no files", "partitions"],
)
def test_a_card_that_may_be_another_is_not_read(cluster, tmp_path, files, more, cause):
    card = {"vendor": "0x1002", "gpu_busy_percent": 0, **more}
    launcher = with_sysfs(tmp_path, {f"renderD{number}": card for number in (129, 130, 131)})
    conf = cluster.dir / "gres.conf"
    original = conf.read_text()
    conf.write_text(re.sub(r"File=\S*nvidia\[0,2,5\]", files, original))
    try:
        with Sampler(cluster, "gpu03", launcher=launcher) as sampler:
            job = cluster.hold("-w", "gpu03", "--gres=gpu:3")
            wait_until(lambda: cause in sampler.log, "it says why")
    finally:
        conf.write_text(original)
    assert cluster.runs(job)[0]["utilisation"] is None


@pytest.mark.parametrize(
    "vendor, files, use",
    [
        (
            "0x1002",
            {
                "gpu_busy_percent": 3,
                "vcn_busy_percent": 55,
                "mem_info_vram_used": 2**30,
                "hwmon/hwmon3/power1_average": 250 * 10**6,
            },
            55,
        ),
        ("0x1002", {**AMD, "gpu_metrics": struct.pack("<HBB9H", 120, 1, 3, *[40] * 6, 3, 9, 61)}, 61),
        (
            "0x1002",
            {**AMD, "gpu_metrics": struct.pack("<HBB10H", 288, 1, 4, *[40] * 6, 0, 0xFFFF, 12, 7)},
            12,
        ),
        ("0x1002", {**AMD, "gpu_metrics": struct.pack("<HBB10H", 999, 1, 7, *[0] * 10)}, None),
        ("0x8086", {"hwmon/hwmon3/power1_input": 250 * 10**6}, None),
        (
            "0x8086",
            {
                "hwmon/hwmon10/name": "i915_gt0",
                "hwmon/hwmon10/power1_input": 90 * 10**6,
                "hwmon/hwmon9/name": "i915",
                "hwmon/hwmon9/power1_input": 250 * 10**6,
            },
            None,
        ),
    ],
    ids=[
        "amd",
        "amd with metrics 1.3",
        "amd with metrics 1.4",
        "amd with unknown video",
        "intel",
        "intel with tiles",
    ],
)
def test_cards_of_other_makes_are_read_through_sysfs(tmp_path, vendor, files, use):
    launcher = with_sysfs(tmp_path, {"renderD129": {"vendor": vendor, **files}})
    with Cluster() as cluster:
        # Slurm has read the file, so only the plugin and the sampler see the change.
        conf = cluster.dir / "gres.conf"
        conf.write_text(conf.read_text().replace("nvidia[0,2,5]", "renderD[129-131]"))
        with Sampler(cluster, "gpu03", launcher=launcher):
            job = cluster.hold("-w", "gpu03", "--gres=gpu:1")
            run = wait_until(
                lambda: (run := cluster.runs(job)[0])["energy_kwh"] and run, "its energy is known"
            )
    assert run["utilisation"] == use and watts(run) == pytest.approx(250, rel=0.02)


@pytest.mark.parametrize("serials", [True, False])
def test_the_two_dies_of_an_mi250_have_an_energy_only_in_one_job(tmp_path, serials):
    cards = {
        f"renderD{128 + i}": amd_card(
            i,
            f"0000:c{i}:00.0",
            [400, 0, 200, 0][i],
            device="0x7408",
            serial_number=i // 2 if serials else "",
        )
        for i in range(4)
    }
    launcher = with_sysfs(tmp_path, cards)
    with Cluster() as cluster:
        conf = cluster.dir / "gres.conf"
        conf.write_text(conf.read_text().replace("nvidia[0-3]", "renderD[128-131]"))
        with Sampler(cluster, launcher=launcher):
            jobs = [cluster.hold(*ON_GPU01, f"--gres=gpu:{count}") for count in (2, 1, 1)]
            pair, *single = [measured(cluster, job, 2) for job in jobs]
            cluster.cancel_all()
            whole = measured(cluster, cluster.hold(*ON_GPU01, "--gres=gpu:4"), 2)
    assert [(run["energy_kwh"], run["power_share"]) for run in single] == [(None, None)] * 2
    assert (
        (watts(pair), pair["power_share"]) == pytest.approx((200, 0.8), rel=0.02)
        if serials
        else pair["energy_kwh"] is None
    )
    assert watts(whole) == pytest.approx(150, rel=0.02)
