"""Every way to run a job, under each PrologFlags that changes what the plugin is told."""

import pwd
import subprocess

import pytest
from harness.program import PLUGIN, cpu_seconds, epoch, gpu_seconds, wait_until
from harness.slurm import Cluster, bus_id_of, slurm_release, uuid_of

PROLOG_FLAGS = {"default": "", "alloc": "PrologFlags=Alloc"}
# Earlier, slurmstepd crashes there on a job with GPUs on several nodes, also with no plugin.
if slurm_release() >= (25, 11):
    PROLOG_FLAGS["in_job"] = "PrologFlags=RunInJob"


@pytest.fixture(scope="module", params=PROLOG_FLAGS.values(), ids=PROLOG_FLAGS.keys())
def running_cluster(request):
    with Cluster(conf=request.param, shards=16) as cluster:
        cluster.has_alloc = bool(request.param)
        yield cluster


def indices(record):
    return [gpu["index"] for gpu in record["gpus"]]


def slurm_length(cluster, job):
    return int(cluster.squeue("EndTime", job)) - int(cluster.squeue("StartTime", job))


def test_only_the_spank_symbols_are_exported():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", PLUGIN], text=True).split()[2::3]
    assert sorted(symbols) == [
        "plugin_name",
        "plugin_type",
        "plugin_version",
        "slurm_spank_exit",
        "slurm_spank_init",
        "slurm_spank_job_epilog",
        "slurm_spank_job_prolog",
        "spank_plugin_version",
    ]


def test_batch_job_with_several_steps_has_one_start_and_one_end(cluster):
    name = 'tr"ain\n|x é'
    job = cluster.sbatch(
        "-wgpu03",
        "--gres=gpu:2",
        "-c4",
        "-Avision",
        "-J",
        name,
        script="srun true; srun sleep 2",
        user=cluster.alice,
    )
    cluster.settle()
    start, end = cluster.records(job)
    for record, kind in (start, "start"), (end, "end"):
        expected = {
            "v": 1,
            "kind": kind,
            "cluster": "test",
            "node": "gpu03",
            "restart": 0,
            "user": cluster.alice,
            "uid": pwd.getpwnam(cluster.alice).pw_uid,
            "account": "vision",
            "partition": "gpu",
            "name": name,
            "complete": True,
        }
        assert expected.items() <= record.items()
        assert record["slurm"]["cpus"] == 4
        assert [(gpu["index"], gpu["type"]) for gpu in record["gpus"]] == [(0, "a100"), (1, "a100")]
    assert end["start"] == start["time"] and end["id"] != start["id"]
    (run,) = cluster.runs(job)
    assert run["state"] == "COMPLETED"
    assert gpu_seconds(run) == 2 * slurm_length(cluster, job) >= 4
    assert cpu_seconds(run) == 4 * slurm_length(cluster, job)


def test_the_jobs_own_environment_counts_for_nothing(cluster):
    lies = {
        "SLURM_JOB_GPUS": "7",
        "CUDA_VISIBLE_DEVICES": "7",
        "SLURM_JOB_USER": "eve",
        "SLURM_CLUSTER_NAME": "x",
    }
    without = cluster.srun(env=lies, user=cluster.bob)
    job = cluster.srun("-wgpu03", "--gres=gpu:1", env=lies, user=cluster.bob)
    cluster.settle()
    assert cluster.records(without) == []
    assert [(r["cluster"], r["user"], indices(r)) for r in cluster.records(job)] == [
        ("test", cluster.bob, [0])
    ] * 2


def test_device_files_with_gaps_give_positions_and_the_right_uuids(cluster):
    cluster.hold("-wgpu03", "--gres=gpu:1")
    job = cluster.srun("-wgpu03", "--gres=gpu:2")
    wait_until(lambda: cluster.records(job, "end"), "the end is recorded")
    for record in cluster.records(job):
        assert [(gpu["index"], gpu["uuid"], gpu["bus_id"]) for gpu in record["gpus"]] == [
            (1, uuid_of(2), bus_id_of(2)),
            (2, uuid_of(5), bus_id_of(5)),
        ]
    holders = cluster.report.json("--who", uuid_of(5), "--since", "1h")["holders"]
    assert ("gpu03", 2, job) in [(holder["node"], holder["index"], holder["job"]) for holder in holders]


@pytest.mark.parametrize(
    "gres, expected",
    [
        ("gpu:v100:1,gpu:t4:2", {0: "v100", 8: "t4", 9: "t4"}),
        ("gpu:10", {**dict.fromkeys(range(8), "v100"), 8: "t4", 9: "t4"}),
    ],
)
def test_two_gpu_types_in_one_job(cluster, gres, expected):
    job = cluster.srun("-wgpu02", f"--gres={gres}")
    cluster.settle()
    records = cluster.records(job)
    assert [{gpu["index"]: gpu["type"] for gpu in record["gpus"]} for record in records] == [expected] * 2
    assert all(record["complete"] for record in records)


def test_shards_are_a_fraction_of_their_gpu(cluster):
    shards = cluster.sbatch("-wgpu01", "--gres=shard:3", script="sleep 2")
    whole = cluster.sbatch("-wgpu01", "--gres=gpu:1", script="sleep 2")
    cluster.settle()
    assert [[gpu["share"] for gpu in record["gpus"]] for record in cluster.records(shards)] == [[0.75]] * 2
    assert gpu_seconds(cluster.runs(shards)[0]) == 0.75 * slurm_length(cluster, shards)
    assert gpu_seconds(cluster.runs(whole)[0]) == slurm_length(cluster, whole)


def test_several_nodes(cluster):
    job = cluster.sbatch("-N3", "--gres=gpu:2", script=f"srun {cluster.note_gpus()}; sleep 1")
    cluster.settle()
    assert len(cluster.records(job)) == 6
    assert cluster.gpus_of(job) == cluster.noted_gpus(job)
    assert gpu_seconds(cluster.runs(job)[0]) == 6 * slurm_length(cluster, job)


def test_a_plain_node_that_runs_no_step_is_exact(cluster):
    job = cluster.sbatch("-wgpu[02-03]", "-N2", "--gres=gpu:2", script="sleep 2")
    cluster.settle()
    assert [r["kind"] for r in cluster.records(job, node="gpu03")] == (
        ["start", "end"] if cluster.has_alloc else ["end"]
    )
    assert cluster.gpus_of(job)["gpu03"] == [0, 1]
    assert gpu_seconds(cluster.runs(job)[0]) == 4 * slurm_length(cluster, job)


def test_a_mixed_node_that_runs_no_step_is_exact_or_says_that_it_is_not(cluster):
    job = int(
        cluster.run("salloc", "-Q", "--gres=gpu:v100:1,gpu:t4:2", "sh", "-c", "echo $SLURM_JOB_ID; sleep 2")
    )
    cluster.settle()
    (end,) = cluster.records(job, "end")
    assert end["complete"] == cluster.has_alloc
    assert set(indices(end)) <= {0, 8, 9}
    assert cluster.gpus_of(job) == {"gpu02": [0, 8, 9] if cluster.has_alloc else None}
    (run,) = cluster.runs(job)
    assert gpu_seconds(run) == 3 * slurm_length(cluster, job)
    assert sorted(run["nodes"][0]["types"]) == ["t4", "v100"]


def test_a_shard_job_that_runs_no_step_is_never_taken_for_a_whole_gpu(cluster):
    job = int(cluster.run("salloc", "-Q", "--gres=shard:1", "sh", "-c", "echo $SLURM_JOB_ID; sleep 2"))
    cluster.settle()
    (run,) = cluster.runs(job)
    if cluster.has_alloc:
        assert gpu_seconds(run) == 0.25 * slurm_length(cluster, job)
    else:
        assert (run["gpu_hours"], run["lower_bound"], run["nodes"][0]["gpus"]) == (None, True, None)


def test_salloc_counts_from_the_allocation_not_from_its_first_step(cluster):
    script = "sleep 3; srun -N1 -n1 -wgpu03 printenv SLURM_JOB_ID"
    job = int(
        cluster.run("salloc", "-Q", "-N2", "-wgpu01,gpu03", "--gres=gpu:1", "-Jlate", "sh", "-c", script)
    )
    cluster.settle()
    (run,) = cluster.runs(job)
    assert run["name"] == "late"
    assert gpu_seconds(run) == 2 * slurm_length(cluster, job) >= 6


def test_array(cluster):
    array = cluster.sbatch("--array=3-6", "--gres=gpu:t4:1", script=f"srun {cluster.note_gpus()}")
    cluster.settle()
    runs = cluster.runs(array)
    assert sorted(run["display_id"] for run in runs) == [f"{array}_{task}" for task in range(3, 7)]
    for run in runs:
        assert cluster.gpus_of(run["display_id"]) == cluster.noted_gpus(run["id"])
        assert [record["array_job"] for record in cluster.records(run["id"])] == [array] * 2


def test_heterogeneous_job(cluster):
    cluster.run("srun", "-Jhet", "-wgpu03", "--gres=gpu:1", ":", "-Jhet", "--gres=gpu:t4:2", "true")
    cluster.settle()
    leader = next(record["het_job"] for record in cluster.records() if record.get("name") == "het")
    assert len(cluster.runs(leader)) == 2
    assert cluster.gpus_of(f"{leader}+0") == {"gpu03": [0]}
    assert cluster.gpus_of(f"{leader}+1") == {"gpu02": [8, 9]}


def test_requeue_gives_two_runs_of_one_job(cluster):
    job = cluster.hold("-wgpu03", "--gres=gpu:1", user=cluster.carol)
    cluster.run("scontrol", "requeue", job)
    cluster.wait_for_state(job, "PENDING")
    cluster.hold("-wgpu03", "--gres=gpu:1")
    cluster.restart_at_once(job)
    wait_until(lambda: len(cluster.records(job)) == 3, "its second start is recorded")
    cluster.cancel_all()
    assert [(r["kind"], r["restart"], indices(r)) for r in cluster.records(job)] == [
        ("start", 0, [0]),
        ("end", 0, [0]),
        ("start", 1, [1]),
        ("end", 1, [1]),
    ]
    first, second = cluster.runs(job)
    assert (first["state"], second["state"]) == ("REQUEUED", "CANCELLED")
    assert epoch(first["end"]) <= epoch(second["start"])
    assert cluster.report.json("--user", cluster.carol)["total"]["jobs"] == 1


@pytest.mark.parametrize("state", ["CANCELLED", "TIMEOUT"])
def test_jobs_that_are_ended_for_them(cluster, state):
    job = cluster.hold("--gres=gpu:a100:2", "-t5")
    cluster.wait_for_delivery()
    assert cluster.runs(job)[0]["end"] is None
    if state == "CANCELLED":
        cluster.run("scancel", job)
    else:
        cluster.time_out(job)
    cluster.wait_for_queue(120)
    cluster.wait_for_delivery()
    (run,) = cluster.runs(job)
    assert run["state"] == state
    assert gpu_seconds(run) == 2 * slurm_length(cluster, job)


def test_with_lookup_off_the_controller_is_never_asked():
    with Cluster(options="lookup=no") as cluster:
        plain = cluster.srun("-wgpu01", "--gres=gpu:2")
        mixed = cluster.srun("--gres=gpu:v100:1,gpu:t4:2")
        cluster.settle()
        assert "REQUEST_JOB_INFO_SINGLE" not in cluster.run("sdiag")
        assert cluster.gpus_of(plain) == {"gpu01": [0, 1]}
        assert cluster.runs(plain)[0]["cpu_hours"] is None
        assert cluster.gpus_of(mixed) == {"gpu02": None}
        assert "lower bound" in cluster.report.run("--since", "1h").stderr
