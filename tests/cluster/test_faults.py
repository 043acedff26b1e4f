"""Whatever fails around it, the plugin costs no job anything and loses no record."""

import fcntl
import os
import shutil
import signal
import subprocess
import time

import pytest
from harness.mounts import hanging, mounted, served_by_fuse, unkillable
from harness.program import gpu_seconds, wait_until
from harness.slurm import Cluster


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def run_jobs(cluster):
    jobs = [
        cluster.srun("-wgpu01", "--gres=gpu:1"),
        cluster.srun("--gres=gpu:v100:1,gpu:t4:1"),
        cluster.srun("-wgpu01", "--gres=gpu:4"),
    ]
    cluster.wait_for_queue()
    assert [cluster.squeue("State", job) for job in jobs] == ["COMPLETED"] * 3
    assert cluster.run("sinfo", "-h", "-o", "%T").split() == ["idle"]
    return jobs


def assert_delivered(cluster, jobs):
    cluster.wait_for_delivery()
    for job in jobs:
        kinds = {r["id"]: r["kind"] for r in cluster.records(job) if r["source"] == "plugin"}
        assert sorted(kinds.values()) == ["end", "start"]
    answer = cluster.report.json("--since", "1h")
    assert answer["total"]["jobs"] == len(jobs) and not answer["total"]["provisional"]
    assert not any("damaged" in warning or "torn" in warning for warning in answer["warnings"])
    wait_until(lambda: not cluster.workers(), "the worker has gone")
    assert not (cluster.spool / "problem").exists()


def wait_for_problem(cluster, words):
    problem = cluster.spool / "problem"
    wait_until(lambda: problem.exists() and words in problem.read_text(), f"the spool says '{words}'")


def test_state_directory_missing(cluster):
    cluster.state.rmdir()
    jobs = run_jobs(cluster)
    wait_for_problem(cluster, "No such file")
    assert not cluster.state.exists()
    cluster.state.mkdir()
    assert_delivered(cluster, jobs)


def test_state_directory_read_only(cluster):
    with mounted("--bind", "-o", "ro", cluster.state, cluster.state):
        jobs = run_jobs(cluster)
        wait_for_problem(cluster, "Read-only")
    assert_delivered(cluster, jobs)


def test_state_directory_filling_up_in_the_middle_of_a_line(cluster):
    with mounted("-t", "tmpfs", "-o", "size=8k,mode=755", "tmpfs", cluster.state):
        jobs = [job for _ in range(3) for job in run_jobs(cluster)]
        wait_for_problem(cluster, "No space left")
        assert cluster.records()
        subprocess.run(["mount", "-o", "remount,size=1m", cluster.state], check=True)
        assert_delivered(cluster, jobs)


def test_state_directory_hanging(cluster):
    with served_by_fuse(cluster) as server:
        with hanging(server):
            jobs = run_jobs(cluster) + run_jobs(cluster)
            wait_for_problem(cluster, "does not answer")
            wait_until(lambda: len(cluster.workers()) == 2, "there is one worker, with one delivery", 15)
        assert_delivered(cluster, jobs)
        assert all(record["name"] == "printenv" for job in jobs for record in cluster.records(job))


def test_a_delivery_that_cannot_be_killed_stalls_no_later_one(cluster):
    with unkillable(cluster):
        jobs = run_jobs(cluster)
        wait_for_problem(cluster, "does not answer")
        subprocess.run(["umount", "--lazy", "--no-canonicalize", cluster.state], check=True)
        jobs.append(cluster.srun("-wgpu01", "--gres=gpu:1"))
        cluster.settle()
        with open(cluster.spool / "delivery-1.lock") as slot, pytest.raises(BlockingIOError):
            fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert {path.name for path in cluster.state.glob("ledger/*/*/*")} == {
            "gpu01@2.jsonl",
            "gpu02@2.jsonl",
        }
    assert_delivered(cluster, jobs)


def test_state_directory_closed_to_root():
    """FUSE without allow_other refuses even root, as NFS with root_squash does."""
    with Cluster(options="user={cluster.carol}") as cluster:
        as_carol = ["setpriv", f"--reuid={cluster.carol}", f"--regid={cluster.carol}", "--clear-groups"]
        as_carol += [f"--{which}-caps=+sys_admin,+dac_override" for which in ("inh", "ambient")]
        backing = cluster.dir / "backing"
        backing.mkdir()
        shutil.chown(backing, cluster.carol, cluster.carol)
        with served_by_fuse(cluster, [*as_carol, "bindfs", "--no-allow-other"]):
            with pytest.raises(PermissionError):
                os.listdir(cluster.state)
            jobs = run_jobs(cluster)
            cluster.wait_for_delivery()
            assert cluster.report.json("--since", "1h", user=cluster.carol)["total"]["jobs"] == len(jobs)
            assert {path.owner() for path in backing.rglob("*")} == {cluster.carol}


def test_a_private_state_directory_gives_private_files(cluster):
    subprocess.run(["chown", f"{cluster.alice}:{cluster.bob}", cluster.state], check=True)
    cluster.state.chmod(0o750)
    assert_delivered(cluster, run_jobs(cluster))
    cluster.report.run("sync", user=cluster.alice)
    made = [path for path in cluster.state.rglob("*") if path.name != "lock"]
    assert {path.stat().st_mode & 0o777 for path in made} <= {0o750, 0o640, 0o700, 0o600}
    assert {path.group() for path in cluster.state.glob("ledger/*/*/gpu*")} == {cluster.bob}
    assert "Permission denied" in cluster.report.error("--me", code=3, user=cluster.carol)


def test_a_planted_link_is_not_followed(cluster):
    elsewhere = cluster.dir / "elsewhere"
    elsewhere.mkdir()
    (cluster.state / "ledger").symlink_to(elsewhere)
    jobs = run_jobs(cluster)
    wait_for_problem(cluster, "ledger")
    assert list(elsewhere.iterdir()) == []
    (cluster.state / "ledger").unlink()
    assert_delivered(cluster, jobs)


@pytest.mark.parametrize("plant", [os.link, os.symlink])
def test_a_link_planted_as_a_ledger_file_is_neither_written_nor_copied(cluster, plant):
    victim = cluster.dir / "victim"
    victim.write_text("secret\n")
    planted = cluster.state / time.strftime("ledger/test/%Y-%m/gpu01.jsonl", time.gmtime())
    planted.parent.mkdir(parents=True)
    plant(victim, planted)
    job = cluster.srun("-wgpu01", "--gres=gpu:1")
    wait_for_problem(cluster, "gpu01.jsonl")
    assert victim.read_text() == "secret\n" and planted.samefile(victim)
    planted.unlink()
    cluster.wait_for_queue()
    assert_delivered(cluster, [job])


def test_backups_made_with_hard_links_stop_nothing_and_stay_as_they_were(cluster):
    def contents(directory):
        return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}

    jobs, backups = [], {}
    for day in range(3):
        jobs.append(cluster.srun("-wgpu01", "--gres=gpu:1"))
        cluster.settle()
        cluster.report.run("sync")
        assert_delivered(cluster, jobs)
        backup = cluster.dir / f"backup{day}"
        backup.mkdir()
        subprocess.run(["cp", "-al", cluster.state, cluster.spool, backup], check=True)
        backups[backup] = contents(backup)
    assert {backup: contents(backup) for backup in backups} == backups
    synced = {record["job"] for record in cluster.records(kind="run")}
    assert synced == set(jobs)


def test_an_unusable_spool_costs_no_job(cluster):
    wait_until(lambda: not cluster.workers(), "the workers from slurmd's start have gone")
    cluster.spool.chmod(0o777)
    run_jobs(cluster)
    assert cluster.records() == []
    assert "refusing the directory" in (cluster.dir / "log/gpu01.log").read_text()


def test_controller_stopped_during_prolog_and_epilog(cluster):
    """The step on gpu02 is the job's first there, so that its prolog runs while the controller is frozen."""
    freeze, resume = (f"kill -{name} {cluster.pid('slurmctld')}" for name in ("STOP", "CONT"))
    hook = cluster.dir / "freeze"
    hook.write_text(f"#!/bin/sh\n[ $SLURM_JOB_ID = 1 ] && {freeze}\nexit 0\n")
    hook.chmod(0o755)
    # srun runs its own prolog once the controller has made the step, and before it launches it.
    job = cluster.sbatch(
        "-wgpu[01-02]",
        "-N2",
        "--gres=gpu:2",
        script=f"srun --prolog={hook} -N1 -n1 -wgpu02 touch {cluster.out}/ran",
    )
    try:
        wait_until((cluster.out / "ran").exists, "the step has run")
        (start,) = wait_until(lambda: cluster.records(job, "start", "gpu02"), "the start is delivered")
        assert not start["complete"]
    finally:
        subprocess.run(resume, shell=True, check=True)
    cluster.settle()
    assert cluster.squeue("State", job) == "COMPLETED"
    assert len(cluster.records(job)) == 4
    assert cluster.gpus_of(job) == {"gpu01": [0, 1], "gpu02": None}


def test_a_late_lookup_does_not_take_a_steps_nodes_for_the_jobs(tmp_path):
    """A prolog that a step sets off is told the step's nodes. While a job completes, the controller has no list."""
    epilog = tmp_path / "epilog"
    epilog.write_text(f"#!/bin/sh\nwhile [ $SLURM_JOB_ID = 1 -a ! -e {tmp_path}/go ]; do sleep 0.1; done\n")
    epilog.chmod(0o755)
    with Cluster(conf=f"Epilog={epilog}", shards=16) as cluster:
        wait_until(lambda: not cluster.workers(), "the workers from slurmd's start have gone")
        with open(cluster.spool / "worker.pid", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            script = "sleep 1; srun -N1 -n1 -wgpu03 true"
            cluster.run("salloc", "-N2", "-wgpu01,gpu03", "--gres=gpu:1", "sh", "-c", script)
            wait_until(lambda: len(cluster.waiting_records()) == 3, "one prolog and two epilogs have run")
        cluster.srun("-wgpu02", "--gres=gpu:1")
        cluster.wait_for_delivery()
        (tmp_path / "go").touch()
        cluster.settle()
        assert {record["slurm"].get("nodes") for record in cluster.records(1)} == {None, "gpu[01,03]"}
        length = int(cluster.squeue("EndTime", 1)) - int(cluster.squeue("StartTime", 1))
        assert [gpu_seconds(run) for run in cluster.runs(1)] == [2 * length]


def test_controller_down_while_a_job_ends(cluster):
    job = cluster.sbatch(
        "--gres=gpu:a100:1", script=f"touch {cluster.out}/began; sleep 2; touch {cluster.out}/ended"
    )
    wait_until((cluster.out / "began").exists, "it runs")
    cluster.kill("slurmctld", signal.SIGTERM)
    wait_until((cluster.out / "ended").exists, "it has ended")
    cluster.up()
    cluster.wait_for_queue(120)
    assert_delivered(cluster, [job])


def test_slurmd_and_the_worker_killed_mid_job(cluster):
    cluster.state.rmdir()
    job = cluster.hold("-wgpu02", "--gres=gpu:v100:1,gpu:t4:1")
    wait_for_problem(cluster, "No such file")
    cluster.kill("gpu02")
    os.kill(int((cluster.spool / "worker.pid").read_text()), signal.SIGKILL)
    wait_until(lambda: not cluster.workers(), "the worker is dead")
    cluster.state.mkdir()
    cluster.up()
    wait_until(lambda: cluster.records(job), "slurmd's start has woken a worker")
    assert cluster.squeue("State", job) == "RUNNING"
    cluster.cancel_all()
    assert_delivered(cluster, [job])
    assert cluster.gpus_of(job) == {"gpu02": [0, 8]}


def test_a_lost_epilog_is_bounded_by_the_next_job_on_that_gpu(cluster):
    lost = cluster.hold("-wgpu01", "--gres=gpu:1")
    cluster.wait_for_delivery()
    (cluster.dir / "plugstack.conf").write_text("")
    cluster.cancel_all()
    (cluster.dir / "plugstack.conf").write_text(cluster.plugstack + "\n")
    assert cluster.runs(lost)[0]["end"] is None
    following = cluster.srun("-wgpu01", "--gres=gpu:1")
    cluster.settle()
    assert cluster.runs(lost)[0]["end_estimated"]
    assert cluster.records(lost, "end")[0]["time"] == cluster.records(following, "start")[0]["time"]


def test_an_end_is_kept_while_the_worker_has_not_come_to_its_start(cluster):
    """It waits for a controller that is down. Once that is back, the epilog is not told the job's GPUs."""
    cluster.srun("--gres=gpu:1")
    cluster.settle()
    over = cluster.dir / "over"
    with open(cluster.spool / "worker.pid") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        job = cluster.sbatch("-wgpu02", "--gres=gpu:1", script=f"until [ -e {over} ]; do sleep 0.1; done")
        wait_until(cluster.waiting_records, "the prolog has run")
        cluster.wait_for_state(job, "RUNNING")
        cluster.kill("slurmctld", signal.SIGTERM)
        over.touch()
        cluster.up()
        cluster.wait_for_queue()
    cluster.srun("-wgpu01", "--gres=gpu:1")
    cluster.wait_for_delivery()
    start, end = cluster.records(job)
    assert (start["kind"], end["kind"]) == ("start", "end") and end["gpus"] == start["gpus"]
