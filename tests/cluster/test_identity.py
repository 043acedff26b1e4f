"""Under AutoDetect, which card each index is. Real slurmd orders what its fake_gpus.conf says that it has found."""

import pytest
from harness.program import BUILD, wait_until
from harness.sampler import BUSY, Sampler, measured
from harness.slurm import Cluster, bus_id_of, uuid_of
from harness.sysfs import amd_card, with_sysfs


def links(place, count):
    """How Slurm's plugins for NVML, RSMI and oneAPI tell their library's order."""
    return ",".join("-1" if other == place else "0" for other in range(count))


def site(gres, found, gres_conf=""):
    """`found` has the type, links, files and a name of each device. Jobs get the name in CUDA_VISIBLE_DEVICES."""
    cluster = Cluster(conf="PrologFlags=Alloc")
    cluster.settings["CLUSTER_NODES"] = f"gpu01 Gres={gres}"
    cluster.settings["CLUSTER_GRES"] = gres_conf.format(dir=cluster.dir) or "#"
    (cluster.dir / "files").mkdir()
    lines = []
    for kind, order, files, name in found:
        paths = [cluster.dir / "files" / file for file in files]
        for path in paths:
            path.exists() or path.symlink_to("/dev/null")
        lines.append(
            f"{kind}|1|(null)|{order or '(null)'}|{','.join(map(str, paths))}|{name}|nvidia_gpu_env\n"
        )
    (cluster.dir / "fake_gpus.conf").write_text("".join(lines))
    return cluster


def hold_each(cluster, autodetect, count):
    """Returns each job by the name of its device. Only the plugin sees AutoDetect, which needs a vendor's library."""
    conf = cluster.dir / "gres.conf"
    conf.write_text(f"AutoDetect={autodetect}\n{conf.read_text()}")
    script = f"echo -n $CUDA_VISIBLE_DEVICES >{cluster.out}/name.$SLURM_JOB_ID; sleep 900"
    jobs = [cluster.sbatch("--gres=gpu:1", script=script) for _ in range(count)]
    names = [
        wait_until(lambda: (file := cluster.out / f"name.{job}").exists() and file.read_text(), "it runs")
        for job in jobs
    ]
    cluster.wait_for_delivery()
    return dict(zip(names, jobs))


def device_of(cluster, job):
    (device,) = cluster.runs(job)[0]["nodes"][0]["devices"]
    return device["uuid"], device["bus_id"]


def use_cards(cluster, minors):
    for minor in range(12):
        card = cluster.dir / "driver" / bus_id_of(minor)
        text = (card / "information").read_text().replace("Simulated", "NVIDIA A100-SXM4-80GB")
        (card / "information").write_text(text) if minor in minors else (
            (card / "information").unlink(),
            card.rmdir(),
        )


@pytest.mark.parametrize(
    "gres_conf", ["", "Name=gpu Type=a100 File={dir}/files/nvidia[0,3]"], ids=["alone", "with files"]
)
def test_whole_cards_beside_mig(gres_conf):
    # The bus has the cards in the order 3, 2, 1, 0. Those in the middle are split.
    instances = [(2, 13), (2, 2), (1, 7)]
    found = [
        ("nvidia_a100-sxm4-80gb", links(3 - minor, 4), [f"nvidia{minor}"], f"card{minor}") for minor in (3, 0)
    ]
    found += [
        (
            "nvidia_a100_1g.10gb",
            "",
            [f"nvidia{minor}", f"nvidia-cap{minor * 135 + instance * 9 + 3}"],
            f"m{minor}g{instance:02}",
        )
        for minor, instance in instances
    ]
    cluster = site("gpu:a100:2,gpu:1g.10gb:3", found, gres_conf)
    use_cards(cluster, range(4))
    for minor, instance in instances:
        (cluster.dir / f"capabilities/gpu{minor}/mig/gi{instance}/ci0").mkdir(parents=True)
    with cluster:
        jobs = hold_each(cluster, "nvml", 5)
        expected = {f"card{minor}": (uuid_of(minor), bus_id_of(minor)) for minor in (0, 3)}
        sampler = Sampler(cluster)
        for place, (minor, instance) in enumerate(instances):
            expected[f"m{minor}g{instance:02}"] = f"MIG-{uuid_of(minor)}/{instance}/0", bus_id_of(minor)
            sampler.set(
                f"{uuid_of(minor)}+{place}", **BUSY, instance=instance, metric_1=instance, metric_2=place
            )
        assert {name: device_of(cluster, job) for name, job in jobs.items()} == expected
        with sampler:
            runs = {name: measured(cluster, job, 2) for name, job in jobs.items()}
    assert {name: run["utilisation"] for name, run in runs.items()} == {
        "card0": 80,
        "card3": 80,
        "m2g13": 13,
        "m2g02": 2,
        "m1g07": 7,
    }


def test_a_card_whose_type_is_not_in_its_name_comes_last():
    found = [
        ("nvidia_a100-sxm4-80gb", links(2 - minor, 3), [f"nvidia{minor}"], f"card{minor}")
        for minor in range(3)
    ]
    conf = "Name=gpu Type=a100 File={dir}/files/nvidia[0-1]\nName=gpu Type=big File={dir}/files/nvidia2"
    cluster = site("gpu:a100:2,gpu:big:1", found, conf)
    use_cards(cluster, range(3))
    with cluster:
        jobs = hold_each(cluster, "nvml", 3)
        uuids = {
            name if name.startswith("card") else "other": device_of(cluster, job)[0]
            for name, job in jobs.items()
        }
    assert uuids == {"card0": uuid_of(0), "card1": uuid_of(1), "other": uuid_of(2)}


BUSES = ["0000:c3:00.0", "0000:03:00.0", "0000:83:00.0"]


@pytest.mark.parametrize("release, order", [(7, [1, 2, 0]), (5, [0, 1, 2]), (6, None)])
def test_amd_cards_in_the_order_of_their_library(tmp_path, release, order):
    found = [
        ("mi210", links(place, 3), [f"renderD{128 + i}"], f"card{i}")
        for place, i in enumerate(order or range(3))
    ]
    cluster = site("gpu:mi210:3", found)
    (tmp_path / "rsmi_release").write_text(str(release))
    (tmp_path / "ld.so.conf").write_text(f"{BUILD}/simulated\ninclude /etc/ld.so.conf\n")
    setup = f"/sbin/ldconfig -X -f {tmp_path}/ld.so.conf -C {tmp_path}/cache && mount --bind {tmp_path}/cache /etc/ld.so.cache"
    cluster.launcher = with_sysfs(
        tmp_path, {f"renderD{128 + i}": amd_card(i, bus) for i, bus in enumerate(BUSES)}, setup
    )
    with cluster, Sampler(cluster, launcher=cluster.launcher) as sampler:
        jobs = hold_each(cluster, "rsmi", 3)
        if not order:
            wait_until(lambda: "nothing tells which card" in sampler.log, "it says why")
            assert {device_of(cluster, job) for job in jobs.values()} == {(None, None)}
            return
        for i, bus in enumerate(BUSES):
            assert device_of(cluster, jobs[f"card{i}"]) == (f"GPU-{0xABC0 + i:016x}", bus)
            assert measured(cluster, jobs[f"card{i}"], 1)["utilisation"] == 10 * (i + 1)
