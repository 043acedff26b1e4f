"""The report on a job, for jobs that real Slurm has run, judged by sacct."""

import json
import os
import shutil
import time

import pytest
from harness.program import ROOT, Reporter, wait_until
from harness.sampler import BUSY, Sampler
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from harness.terminal import Terminal

CONF = """AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100,gres/gpu:t4
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
MailProg={cluster.dir}/mailprog
MinJobAge=20
PartitionName=short Nodes=gpu01 MaxTime=2"""
WORK = "/usr/bin/python3 -c 'import time; x = bytearray(300 << 20); end = time.time() + 3\nwhile time.time() < end: pass'"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 77.00 GiB"


@pytest.fixture(scope="module")
def running_cluster():
    cluster = Cluster(conf=CONF, database="")
    shutil.copy(ROOT / "conf/gpu-report-mail", cluster.dir)
    scripts = {
        "mailprog": f'GPU_REPORT_ENVIRONMENT={cluster.dir}/environment exec {cluster.dir}/gpu-report-mail "$@"',
        "mail": f'{{ printf "%s\\n" "$@"; cat; }} >{cluster.out}/new.$$; mv {cluster.out}/new.$$ {cluster.out}/mail.$$',
    }
    for name, line in scripts.items():
        (cluster.dir / name).write_text(f"#!/bin/sh\n{line}\n")
        (cluster.dir / name).chmod(0o755)
    with cluster:
        yield cluster


def finish(cluster, *options, **more):
    job = cluster.sbatch("--gres=gpu:1", *options, user=cluster.alice, **more)
    wait_until(lambda: sacct(cluster, job, "End")[0][0].isdigit(), "slurmdbd has its end")
    cluster.wait_for_queue()
    cluster.wait_for_delivery()
    return job


def sacct(cluster, job, columns):
    text = cluster.run("sacct", "-nP", "--noconvert", "-j", job, "-o", columns)
    return [line.split("|") for line in text.splitlines()] or [[""]]


def with_nothing_installed(cluster, tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "".join(line for line in open(cluster.env["SLURM_CONF"]) if not line.startswith("PlugStack"))
    )
    return Reporter(cluster.report.program, SLURM_CONF=tmp_path / "slurm.conf")


def seconds_in(text):
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def test_the_figures_are_seffs_with_a_ledger_and_without(cluster, tmp_path):
    job = finish(cluster, "-n2", "--mem=2G", "-t5", script=f"srun {WORK}; srun -n1 {WORK}; exit 3")
    rows = sacct(cluster, job, "TotalCPU,CPUTimeRAW,TRESUsageInTot")
    efficiency = seconds_in(rows[0][0]) / int(rows[0][1])
    peak = (
        max(int(dict(pair.split("=") for pair in row[2].split(","))["mem"]) for row in rows[1:] if row[2])
        / 2**20
    )
    assert efficiency > 0.02 and peak > 500

    def check(report, **more):
        (run,) = report.json(job, **more)["jobs"]
        keys = "cause", "exit_code", "signal", "time_limit_seconds", "host_memory_mib"
        assert [run[key] for key in keys] == ["error", 3, None, 300, 2048]
        assert run["cpu_efficiency"] == pytest.approx(efficiency, abs=0.001)
        assert run["peak_host_memory_mib"] == round(peak)

    bare = with_nothing_installed(cluster, tmp_path)
    check(bare)
    check(cluster.report)
    assert bare.json("last", "--user", cluster.alice)["jobs"][0]["id"] == job
    # sacct lists only the steps that lie in the window of which it is asked.
    since = int(sacct(cluster, f"{job}.1", "Start")[0][0]) + 1
    (tmp_path / "state").mkdir()
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))
    cluster.report.run("import", "--since", stamp, "--state-dir", tmp_path / "state")
    check(cluster.report, env={"PATH": "/nonexistent", "GPU_REPORT_STATE_DIR": str(tmp_path / "state")})
    cluster.report.run("sync")
    check(cluster.report, env={"PATH": "/nonexistent"})


@pytest.mark.parametrize("script, code, signal", [("exit 137", 137, None), ("kill -SEGV $$", 0, 11)])
def test_the_plugin_records_the_exit_status(cluster, script, code, signal):
    job = finish(cluster, script=script)
    for env in {"PATH": "/nonexistent"}, {}:
        (run,) = cluster.report.json(job, env=env)["jobs"]
        assert (run["exit_code"], run["signal"]) == (code, signal)


def test_only_the_owner_sees_the_last_error_and_it_leaves_the_machine_nowhere(cluster):
    script = cluster.out / "job.sh"
    script.write_text(
        "#!/bin/sh\n#SBATCH -J net -o %x-%4j.log --gres=gpu:t4:1 -t 5\n"
        f"seq 100000; printf '\\033]0;x\\007{OUT_OF_MEMORY}\\n'; exit 1\n"
    )
    job = int(cluster.run("sbatch", "--parsable", script, user=cluster.alice))
    text = cluster.report.text(job, "--wait", user=cluster.alice, code=1)
    assert "probably ran out of GPU memory" in text.splitlines()[0] and "\x1b" not in text
    assert f"net-{job:04}.log" in text and OUT_OF_MEMORY in text
    answer = cluster.report.json("last", user=cluster.alice)
    (run,) = answer["jobs"]
    assert answer["logs"][0]["error"] == run["cause"] == "gpu_memory"
    assert "--gres=gpu:a100:1" in run["next_time"] and run["next_time_checked"]
    cluster.run("sbatch", "--test-only", *run["next_time"].split(), "--wrap=true", user=cluster.alice)
    for user, more in (cluster.bob, []), (None, []), (cluster.alice, ["--no-log"]):
        assert "77.00" not in cluster.report.text(job, *more, user=user)
    cluster.report.run("sync")
    with Sidecar(cluster.report, "public = yes\npoll_every = 1h\n") as sidecar:
        assert "77.00" not in sidecar.get("job", job=job).text
        text = cluster.report.text(job, "--sidecar", sidecar.url, user=cluster.alice)
        assert "probably ran out of GPU memory" in text and OUT_OF_MEMORY in text
        sidecar.get("free")
        newer = cluster.sbatch("--gres=gpu:1", "--hold", user=cluster.alice)
        assert (
            cluster.report.json("last", "--sidecar", sidecar.url, user=cluster.alice)["pending"][0]["id"]
            == newer
        )
    assert not any(b"77.00" in path.read_bytes() for path in cluster.state.rglob("*") if path.is_file())

    wait_until(
        lambda: not cluster.run("squeue", "-h", "-tall", "-j", job, check=False), "it is forgotten", 120
    )
    assert OUT_OF_MEMORY in cluster.report.text(job, user=cluster.alice)
    os.utime(cluster.out / f"net-{job:04}.log", (0, time.time() + 3600))
    assert "77.00" not in cluster.report.text(job, user=cluster.alice)


def test_next_time_stays_within_what_slurm_allows(cluster):
    job = cluster.hold("-p", "short", "-t2", "--gres=gpu:1", user=cluster.alice)
    cluster.time_out(job)
    (run,) = cluster.report.json(job, "--wait", user=cluster.alice, code=1)["jobs"]
    assert run["cause"] == "time_limit" and run["next_time_checked"]
    assert run["next_time"].startswith("--partition=short") and run["next_time"].endswith("--time=00:02:00")


def test_an_admin_gets_the_advice_that_holds_for_the_owner(cluster):
    for name, group in ("closed", cluster.bob), ("open", cluster.alice):
        cluster.run("scontrol", "create", f"PartitionName={name}", "Nodes=gpu01", f"AllowGroups={group}")
    cluster.update("PartitionName=gpu", "MaxTime=1")
    try:
        job = cluster.hold("-t1", "--gres=gpu:a100:1", user=cluster.alice)
        cluster.update("PartitionName=short", "MaxTime=1")
        cluster.time_out(job)
        (run,) = cluster.report.json(job, "--wait", code=1)["jobs"]
        assert run["next_time"].startswith("--partition=open") and run["next_time_checked"]
    finally:
        cluster.run("scontrol", "reconfigure")


def test_wait_exits_with_0_only_if_all_completed(cluster, tmp_path):
    job = cluster.sbatch("--gres=gpu:1", "--begin=now+2", script="sleep 2")
    assert cluster.report.text(job, "--wait").startswith(f"Job {job} completed")
    job = cluster.sbatch("--gres=gpu:1", "--array=1-3%1", script="sleep 1; [ $SLURM_ARRAY_TASK_ID != 2 ]")
    text = with_nothing_installed(cluster, tmp_path).text(job, "--wait", code=1)
    assert text.startswith(f"Array {job}: 2 done; 1 failed with an error: task 2.")
    job = cluster.hold("--gres=gpu:1")
    waiting = cluster.start(cluster.report.program, job, "--wait", "--json")
    cluster.run("scontrol", "requeue", job)
    cluster.restart_at_once(job)
    assert waiting.poll() is None
    cluster.run("scancel", job)
    assert json.loads(waiting.communicate(timeout=60)[0])["jobs"][-1]["cause"] == "cancelled"
    assert waiting.returncode == 1


def test_a_running_job_is_watched_on_all_its_nodes_from_the_list_of_mine(cluster, tmp_path):
    waiting = cluster.sbatch("--gres=gpu:1", "--hold", "-J", "later")
    script = "echo 'epoch 7'; exec srun sleep 900"
    job = cluster.sbatch(
        "-N2", "-w", "gpu01,gpu03", "--gres=gpu:1", "-c2", "--mem=4G", "-t90", "-o", "run.log", script=script
    )
    cluster.sbatch("--gres=gpu:1", "--hold", "-J", "not-mine", user=cluster.bob)
    # The samplers see these in the place of the machine's cgroups.
    for node in "gpu01", "gpu03":
        cgroup = tmp_path / f"system.slice/{node}_slurmstepd.scope/job_{job}"
        cgroup.mkdir(parents=True)
        (cgroup / "cpu.stat").write_text("usage_usec 2000000\n")
        (cgroup / "memory.stat").write_text(f"anon {1 << 30}\nfile {3 << 30}\nshmem {1 << 29}\n")
    launcher = ["unshare", "-m", "sh", "-c", f'mount --bind {tmp_path} /sys/fs/cgroup && exec "$@"', "sh"]
    with Sampler(cluster, launcher=launcher), Sampler(cluster, "gpu03", launcher=launcher) as other:
        other.set(0, **{**BUSY, "use": 42})
        with Terminal([cluster.report.program, "--me", "-l", "1"], cluster.report.env) as terminal:
            screen = terminal.wait_for(rf">{job} .* RUNNING .* 1h 2\dmin +2 +\d+%")
            assert "not-mine" not in screen and "1 running and 1 waiting" in screen
            terminal.press("\r")
            terminal.wait_for(
                rf"(?s)Job {job} has run.*gpu01:0 .*W.*gpu03:0 .* 42%.*CPUs .* 3.0G/8.0G.*epoch 7"
            )
            terminal.press("\x1b")
            terminal.wait_for(rf">{job} ")
            terminal.press("j")
            terminal.wait_for(rf">{waiting} +later")
        with Terminal([cluster.report.program, job, waiting, "-l", "1"], cluster.report.env) as terminal:
            terminal.wait_for(rf"(?s)Job {job} has run.*later")
        cluster.cancel_all()
        # Each of the two samplers may deliver a record, so the ledger can have it twice.
        wait_until(
            lambda: len({record["id"] for record in cluster.records(job, "measure")}) == 2,
            "its figures are in the ledger",
        )
    (run,) = cluster.report.json(job, env={"PATH": "/nonexistent"})["jobs"]
    assert run["peak_host_memory_mib"] == 3072 and 0 < run["cpu_efficiency"] < 1


@pytest.mark.parametrize("works", [True, False])
def test_slurms_mail_has_the_report_or_else_is_plain(cluster, works):
    (cluster.dir / "environment").write_text(
        f"PATH={cluster.dir}:{cluster.env['PATH']}\nGPU_REPORT_MAIL_DELAY=2\n"
        f"SLURM_CONF={cluster.env['SLURM_CONF'] if works else '/dev/null'}\n"
    )
    options = "--mail-type=BEGIN,FAIL", "--mail-user=alice@example.org", "-o", "mailed.log", "-J", "$(id) x"
    job = cluster.sbatch("--gres=gpu:1", *options, script=f"echo '{OUT_OF_MEMORY}'; exit 4")

    def mails():
        texts = [path.read_text() for path in cluster.out.glob("mail.*")]
        return sorted(text for text in texts if f"Job_id={job} " in text)

    wait_until(lambda: len(mails()) == 2, "both are sent")
    began, failed = (mail.splitlines() for mail in mails())
    assert (
        len(began) == 3
        and failed[0] == "-s"
        and "$(id) x Failed" in failed[1]
        and failed[2] == "alice@example.org"
    )
    assert ("exited with code 4" in "".join(failed[3:4])) == works and "77.00" not in "".join(failed)
