import json
import os
import re
import signal
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest
from harness.exporter import Exporters, exposition
from harness.mounts import hanging_state, mounted
from harness.program import SKEWED_PLUGIN, wait_until
from harness.slurm import Cluster


def doctor(cluster, *flags, code=None, **options):
    """What is not ok, by check. Whatever is wrong has a fix."""
    found = {}
    for check in cluster.report.json("doctor", *flags, code=code, **options)["checks"]:
        assert bool(check["fix"]) == (check["status"] in ("warning", "problem"))
        if check["status"] != "ok":
            found[check["name"]] = (
                found.get(check["name"], "") + f"{check['status']}: {check['text']} {check['fix']}"
            )
    return found


def wait_for_finding(cluster, name, status="problem"):
    return wait_until(
        lambda: (text := doctor(cluster).get(name, "")).startswith(status) and text, f"doctor finds {name}"
    )


@contextmanager
def changed(path, old, new):
    original = path.read_bytes()
    assert old in original
    # A new file, because slurmd has the plugin mapped.
    path.unlink()
    path.write_bytes(original.replace(old, new))
    try:
        yield
    finally:
        path.unlink()
        path.write_bytes(original)


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf="PrologFlags=Alloc", options="user={cluster.carol}") as cluster:
        subprocess.run(["chown", cluster.carol, cluster.state], check=True)
        cluster.report.run("sync", user=cluster.carol)
        yield cluster


def test_a_sound_site_passes_every_check(cluster, tmp_path):
    cluster.srun("-N3", "--gres=gpu:1")
    cluster.hold("--gres=gpu:v100:1,gpu:t4:2")
    with Exporters() as exporters, changed(
        cluster.dir / "gres.conf", b"NodeName=gpu01", b"AutoDetect=nvml\nNodeName=gpu01"
    ):
        for node, minors in {"gpu01": range(4), "gpu02": range(12), "gpu03": (0, 2, 5)}.items():
            exporters.pages[node] = exposition(node, dict.fromkeys(minors, (0, 0)))
        (tmp_path / "conf").write_text(f"[telemetry]\nurl = http://127.0.0.1:{exporters.port}/{{node}}\n")
        wait_until(lambda: doctor(cluster, "--config", tmp_path / "conf", code=0) == {}, "nothing is skipped")
    found = doctor(cluster, code=0)
    assert "AutoDetect" in found["gres.conf"] and "dcgm-exporter" in found["exporters"]
    assert "0 problems and 2 warnings" in cluster.report.text("doctor", "--strict", code=3)
    assert doctor(cluster, user=cluster.alice, code=0)["spool"].startswith("skipped")


@pytest.mark.parametrize(
    "old, new, check, words",
    [
        (b"optional", b"# ", "plugin", "does not load it"),
        (b"optional", b"required", "plugin", "not optional"),
        (b"report.so", b"report.so.1", "plugin", "cannot be read"),
        (b"spool_dir", b"spooldir", "plugin", "ignoring"),
        (b"/state ", b"/gone ", "state", "No such file"),
        (b"user=carol", b"user=bob", "state", "chown -R bob"),
    ],
)
def test_a_wrong_plugstack_line(cluster, old, new, check, words):
    with changed(cluster.dir / "plugstack.conf", old, new):
        assert words in doctor(cluster, code=1)[check]


def test_slurm_conf_is_found_under_the_prefix_of_the_slurm_on_path(cluster, tmp_path):
    for folder in "bin", "etc":
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/scontrol").touch()
    (tmp_path / "etc/slurm.conf").symlink_to(cluster.dir / "slurm.conf")
    found = doctor(cluster, code=1, env={"SLURM_CONF": "", "PATH": str(tmp_path / "bin")})
    assert "slurm" in found and not {"plugin", "state"} & found.keys()


def test_wrong_modes_and_links_in_the_state_directory(cluster):
    cluster.state.chmod(0o777)
    (cluster.state / "link").symlink_to("/etc")
    text = doctor(cluster, code=1)["state"]
    cluster.state.chmod(0o755)
    (cluster.state / "link").unlink()
    assert "chmod go-w" in text and "symbolic link" in text


def test_indices_that_differ_from_slurms(cluster):
    job = cluster.hold("-w", "gpu01", "--gres=gpu:1")
    cluster.wait_for_delivery()
    path, (record,) = max(cluster.state.glob("ledger/*/*/gpu01.jsonl")), cluster.records(job)
    line = next(line for line in path.read_bytes().splitlines() if record["id"].encode() in line)
    with changed(path, line, json.dumps({**record, "gpus": [{"index": 3}]}).encode()):
        assert f"job {job} on gpu01 has 3 in the ledger and 0 in Slurm" in doctor(cluster, code=1)["indices"]
    subprocess.run(["chown", cluster.carol, path], check=True)


def test_a_site_with_much_wrong():
    with Cluster(plugin=SKEWED_PLUGIN) as cluster:
        cluster.srun("-wgpu03", "--gres=gpu:1")
        assert re.search(r"gpu03 is (2m|1m 5\ds).* behind", wait_for_finding(cluster, "clocks"))
        found = doctor(cluster, code=1)
        assert (
            "gpu02" in found["slurm.conf"]
            and "PrologFlags=Alloc" in found["slurm.conf"]
            and "gpu-report-sync.timer" in found["index"]
        )

        with mounted("--bind", "-o", "ro", cluster.state, cluster.state):
            cluster.srun("-wgpu01", "--gres=gpu:1")
            assert "Read-only" in wait_for_finding(cluster, "spool")
            assert "gpu01 ran GPU jobs" in wait_for_finding(cluster, "recording")
        with mounted("-t", "tmpfs", "-o", "mode=700", "tmpfs", cluster.spool):
            assert "tmpfs" in doctor(cluster)["spool"]
        with hanging_state(cluster):
            assert "does not answer" in doctor(cluster, code=1)["state"]
        found = doctor(cluster, code=1, env={"PATH": "/nonexistent"})
        assert found["slurm"].startswith("problem") and found["recording"].startswith("skipped")


def for_another_release(plugin):
    """Changes the release that it says it was built for, which is all that Slurm looks at."""
    symbols = subprocess.check_output(["nm", "-D", plugin], text=True)
    place = int(re.search(r"(\w+) R plugin_version\n", symbols)[1], 16)
    content = bytearray(plugin.read_bytes())
    assert 20 <= content[place + 2] < 40
    struct.pack_into("<I", content, place, 21 << 16 | 8 << 8)
    plugin.with_name("new").write_bytes(content)
    os.replace(plugin.with_name("new"), plugin)


def test_a_plugin_for_another_release_costs_no_job_unless_it_is_required():
    with Cluster() as cluster:
        for_another_release(cluster.dir / "spank_gpu_report.so")
        # As between an upgrade of the packages and the restart, and then after it.
        jobs = [cluster.srun("-wgpu01", "--gres=gpu:1")]
        cluster.wait_for_queue()
        cluster.kill("gpu01", signal.SIGTERM)
        time.sleep(1)
        cluster.up()
        time.sleep(1)
        jobs.append(cluster.srun("-wgpu01", "--gres=gpu:1", "--mem=1G"))
        cluster.wait_for_queue()
        assert [cluster.squeue("State", job) for job in jobs] == ["COMPLETED"] * 2
        assert cluster.run("sinfo", "-h", "-o", "%T").split() == ["idle"] and cluster.records() == []
        assert (
            "gpu01" in wait_for_finding(cluster, "recording")
            and "built for Slurm 21.08" in doctor(cluster)["plugin"]
        )
        cluster.report.run("sync")
        assert [cluster.gpus_of(job) for job in jobs] == [{"gpu01": None}] * 2
        with changed(cluster.dir / "plugstack.conf", b"optional", b"required"):
            assert cluster.run("srun", "echo", "ran", check=False) == ""
