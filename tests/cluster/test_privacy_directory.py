"""Who can read the state directory, from the first job on."""

import shutil
import signal

import pytest
from harness.accounts import account
from harness.ledger import Ledger
from harness.program import wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster


def mode_of(path):
    return path.stat().st_mode & 0o777


def open_paths(state):
    return {str(path.relative_to(state)) for path in [state, *state.rglob("*")] if mode_of(path) & 0o077}


def closed_paths(state):
    return {str(path.relative_to(state)) for path in [state, *state.rglob("*")] if not mode_of(path) & 0o077}


def run_a_job(cluster):
    job = cluster.srun("--gres=gpu:1", "-Jsecret-work", user=cluster.alice)
    cluster.settle()
    wait_until(lambda: cluster.records(job, "end"), "its end is recorded")
    return job


def config_with(cluster, private):
    (cluster.dir / "own.conf").write_text(f"[general]\nprivate = {private}\n")
    return "--config", cluster.dir / "own.conf"


@pytest.mark.parametrize("value", ["jobs", "usage", "nodes", "Job", "all"])
def test_the_plugin_closes_it_before_its_first_record(value):
    with account() as service, Cluster(conf=f"PrivateData={value}", options=f"user={service}") as cluster:
        shutil.chown(cluster.state, service, service)
        run_a_job(cluster)
        assert open_paths(cluster.state) == set()
        assert "stays closed" in cluster.report.error("ledger", "open")
        assert open_paths(cluster.state) == set()


def test_nothing_is_written_where_it_cannot_be_closed():
    with account() as service, Cluster(conf="PrivateData=jobs", options=f"user={service}") as cluster:
        cluster.state.chmod(0o777)
        job = cluster.srun("--gres=gpu:1")
        problem = cluster.spool / "problem"
        wait_until(lambda: problem.exists() and "cannot be closed" in problem.read_text(), "it refuses")
        assert cluster.records() == []
        shutil.chown(cluster.state, service, service)
        wait_until(lambda: cluster.records(job, "end"), "the records have only waited")
        assert mode_of(cluster.state) == 0o700


SACCT = (
    "JobID|Cluster|User|Account|Start|End|State|AllocTRES|NodeList\n"
    "5|test|ann|optics|2026-03-01T00:00:00|2026-03-01T01:00:00|COMPLETED|cpu=1,gres/gpu=1|gpu01\n"
)


@pytest.mark.parametrize("cause", ["PrivateData=jobs", "private = yes"])
@pytest.mark.parametrize("command", ["sync", "sync --index-only", "import -", "ledger compact", "serve"])
def test_each_writer_closes_all_of_it_while_slurm_is_away(tmp_path, cause, command):
    ledger = Ledger(tmp_path)
    ledger.job(1, 1_700_000_000, 1)
    (ledger.dir / "notes/old").mkdir(parents=True)
    (ledger.dir / "notes/old/list").write_text("ann")
    (tmp_path / "slurm.conf").write_text(f"ClusterName=test\n{cause if 'Data' in cause else ''}\n")
    config = f"[general]\n{'' if 'Data' in cause else cause}\n"
    (tmp_path / "own.conf").write_text(config)
    ledger.report.env.update(SLURM_CONF=str(tmp_path / "slurm.conf"), PATH="/nonexistent")
    assert "notes/old/list" in open_paths(ledger.dir)
    if command == "serve":
        with Sidecar(ledger.report, config):
            wait_until((ledger.dir / "index/manifest").exists, "it has tried to sync")
    else:
        ledger.report.run(*command.split(), "--config", tmp_path / "own.conf", code=None, input=SACCT)
    assert open_paths(ledger.dir) == set()


def test_a_new_site_is_closed_until_slurmdbd_says_that_nothing_is_private():
    with Cluster(database="") as cluster:
        job = run_a_job(cluster)
        assert open_paths(cluster.state) == set()
        cluster.kill("slurmdbd")
        cluster.report.run("sync", code=3)
        assert "not known" in cluster.report.error("ledger", "open", code=3)
        assert "closed until Slurm has told" in cluster.report.text("doctor", code=None)
        assert open_paths(cluster.state) == set()

        cluster.up()
        wait_until(lambda: cluster.report.run("sync", code=None).returncode == 0, "slurmdbd answers")
        assert closed_paths(cluster.state) == {"sync/lock"}
        assert cluster.report.json("--job", job, user=cluster.alice)["jobs"]

        # As a delivery leaves it that began just before the opening.
        next(cluster.state.glob("ledger/*/*/gpu*.jsonl")).chmod(0o600)
        cluster.kill("slurmdbd")
        (cluster.state / "sync/slurmdbd.json").unlink()
        cluster.report.run("sync", code=3)
        run_a_job(cluster)
        assert closed_paths(cluster.state) == {"sync/lock"}

        cluster.up()
        cluster.state.chmod(0o700)
        wait_until(lambda: cluster.report.run("sync", code=None).returncode == 0, "slurmdbd answers")
        cluster.report.run("sync", *config_with(cluster, "no"))
        assert mode_of(cluster.state) == 0o700


@pytest.mark.parametrize("value", ["jobs", "users", "accounts"])
def test_slurmdbds_setting_keeps_it_closed_although_sync_fails(value):
    with account() as service, Cluster(database=f"PrivateData={value}", options=f"user={service}") as cluster:
        shutil.chown(cluster.state, service, service)
        cluster.manage("add account optics", f"add user {service} account=optics")
        run_a_job(cluster)
        error = cluster.report.error("sync", user=service, code=3)
        assert ("its accounts" if value == "accounts" else "Operator") in error
        assert open_paths(cluster.state) == set() and (cluster.state / "private").exists()
        cluster.manage(f"modify user {service} set adminlevel=operator")
        cluster.report.run("sync", user=service)
        assert open_paths(cluster.state) == set()
        assert {record["account"] for record in cluster.records(kind="account")} >= {"root", "optics"}


def test_one_command_opens_it_again_and_leaves_secrets_closed():
    with Cluster() as cluster:
        run_a_job(cluster)
        cluster.state.chmod(0o750)
        cluster.report.run("sync", *config_with(cluster, "yes"))
        cluster.report.run("ledger", "forget", "--user", cluster.alice, "--yes")
        # As version 0.1.0 wrote it.
        (cluster.state / "sync/forgotten.json").chmod(0o600)
        assert "private = yes" in cluster.report.error("ledger", "open", *config_with(cluster, "yes"))
        cluster.report.run("sync")
        assert "would open" in cluster.report.text("ledger", "open", "--dry-run")
        assert open_paths(cluster.state) == set()

        cluster.report.run("ledger", "open")
        run_a_job(cluster)
        cluster.report.run("sync")
        secrets = {"sync/forgotten.json", "sync/lock"}
        assert mode_of(cluster.state) == 0o750 and closed_paths(cluster.state) == secrets
        assert not any(mode_of(path) & 0o007 for path in cluster.state.rglob("*"))

        cluster.run("chmod", "-R", "go+rX", cluster.state)
        cluster.report.run("sync")
        assert closed_paths(cluster.state) == secrets


def test_private_no_outranks_slurm_for_the_plugin_too():
    with Cluster(conf="PrivateData=jobs") as cluster:
        run_a_job(cluster)
        cluster.report.run("sync", *config_with(cluster, "no"))
        job = run_a_job(cluster)
        assert closed_paths(cluster.state) == {"sync/lock"} and cluster.records(job)
        cluster.kill("slurmctld", signal.SIGTERM)
        cluster.report.run("sync", "--index-only")
        assert open_paths(cluster.state) == set()
