import json
import shutil
import time

import pytest
from harness.ledger import Ledger
from harness.mail import mailbox
from harness.program import wait_until
from harness.sampler import BUSY, IDLE, Sampler, hold_shards, measured, processes
from harness.sidecar import Sidecar
from harness.slurm import Cluster

CANCEL = "cancel_after = 2s\n"


class Site:
    def __init__(self, cluster, sampler, mails):
        self.cluster, self.sampler, self.mails = cluster, sampler, mails

    def policy(self, more=""):
        return f"[email]\nfrom = gpu@example.org\nsendmail = {self.mails.sendmail}\n[waste]\nwarn_after = 2s\ngrace = 0\nmail_domain = example.org\n{more}"

    def enforce(self, more="", *flags, code=0):
        """Returns each action with its outcome and job."""
        (self.cluster.dir / "waste.conf").write_text(self.policy(more))
        answer = self.cluster.report.json(
            "enforce", "--config", self.cluster.dir / "waste.conf", *flags, code=code
        )
        return sorted((action["action"], action["outcome"], action["job"]) for action in answer["actions"])

    def idle_job(self, *options):
        job = self.cluster.hold("-w", "gpu01", "--gres=gpu:1", *options, user=self.cluster.alice)
        measured(self.cluster, job, 4)
        return str(job)

    def let_pass(self, job, seconds):
        run = self.cluster.runs(job)[-1]
        measured(
            self.cluster, job, run["measured_gpu_hours"] * 3600 / len(run["nodes"][0]["devices"]) + seconds
        )

    def state(self, job):
        return self.cluster.squeue("State", job)


@pytest.fixture(scope="module")
def running_site():
    with Cluster() as cluster, Sampler(cluster) as sampler, mailbox(cluster.port + 7) as mails:
        yield Site(cluster, sampler, mails)


@pytest.fixture
def site(running_site):
    running_site.sampler.set(*range(4), **IDLE)
    yield running_site
    running_site.cluster.cancel_all()
    running_site.mails.clear()
    shutil.rmtree(running_site.cluster.state / "waste", ignore_errors=True)


def test_an_idle_job_is_warned_once_and_cancelled_only_where_the_site_says_so(site):
    job = site.idle_job("-J", "x\nBcc: bob@example.org")
    assert site.enforce(CANCEL, "--dry-run") == [("warn", "dry_run", job)] and not site.mails
    assert site.enforce() == [("warn", "done", job)]
    site.let_pass(job, 4)
    assert site.enforce() == []
    (mail,) = site.mails
    assert mail.recipients == [f"{site.cluster.alice}@example.org"] and "cancelled" not in mail.get_content()

    assert (
        site.enforce(CANCEL) == [("warn", "done", job)] and "will be cancelled" in site.mails[1].get_content()
    )
    assert site.enforce(CANCEL) == []
    site.let_pass(job, 7)
    assert site.enforce(CANCEL + "dry_run = yes\n") == [("cancel", "dry_run", job)]
    assert (
        site.enforce(CANCEL + "max_cancels_per_round = 0\n") == [("cancel", "capped", job)]
        and site.state(job) == "RUNNING"
    )
    assert site.enforce(CANCEL) == [("cancel", "done", job)]
    site.cluster.wait_for_state(job, "CANCELLED")
    last = json.loads((site.cluster.state / "waste/test/actions.jsonl").read_text().splitlines()[-1])
    assert (last["action"], last["gpus"]) == ("cancel", ["gpu01:0"]) and last["counted_seconds"] >= 4
    assert "was cancelled" in site.mails[2]["Subject"] and len(site.mails) == 3


def test_no_job_is_cancelled_without_a_delivered_warning_or_after_it_has_worked_again(site):
    job = site.idle_job()
    broken = CANCEL + "[email]\nsendmail = false\n"
    assert site.enforce(broken, code=3) == [("warn", "failed", job)]
    site.let_pass(job, 4)
    assert site.enforce(broken, code=3) == [("warn", "failed", job)]
    assert site.enforce(CANCEL) == [("warn", "done", job)]
    site.sampler.set(0, **BUSY)
    wait_until(lambda: site.cluster.runs(job)[0]["utilisation"] > 0, "it works")
    site.sampler.set(0, **IDLE)
    site.let_pass(job, 7)
    assert site.enforce(CANCEL) == [("warn", "done", job)] and site.state(job) == "RUNNING"


def test_exemptions_grace_and_the_cap(site):
    site.cluster.run(
        "scontrol",
        "create",
        "reservation",
        "ReservationName=course",
        "Start=now",
        "Duration=10",
        "Nodes=gpu01",
        f"Users={site.cluster.alice}",
    )
    site.cluster.hold("-w", "gpu01", "--gres=gpu:1", "--reservation=course", user=site.cluster.alice)
    job = site.idle_job("--reservation=course", "-A", "lab")
    partition = site.cluster.squeue("Partition", job)
    for rule in [
        f"exempt_users = {site.cluster.alice}",
        f"exempt_users = @{site.cluster.alice}",
        f"exempt_partitions = {partition}",
        "exempt_reservations = Course",
        "grace = 1h",
    ]:
        assert site.enforce(rule) == [], rule
    assert [action[2] for action in site.enforce("exempt_accounts = lab", "--dry-run")] == [str(int(job) - 1)]
    assert [action[1] for action in site.enforce("max_mails_per_round = 1")] == ["capped", "done"]
    assert len(site.enforce()) == 1 and len(site.mails) == 2
    site.cluster.cancel_all()
    site.cluster.run("scontrol", "delete", "ReservationName=course")


def test_no_job_is_cancelled_while_an_exemption_is_not_understood(site):
    job, config = site.idle_job(), site.cluster.dir / "waste.conf"
    assert site.enforce(CANCEL) == [("warn", "done", job)]
    site.let_pass(job, 7)
    for key, name in ("users", "alcie"), ("users", "@staf"), ("partitions", "gpus"), ("reservations", "over"):
        assert site.enforce(f"{CANCEL}exempt_{key} = {name}\nexempt_users = nobody") == []
        (warning,) = site.cluster.report.json("enforce", "--config", config)["warnings"]
        assert "no job is cancelled" in warning and name.lstrip("@") in warning
        checks = site.cluster.report.json("doctor", "--config", config, code=1)["checks"]
        (found,) = [check for check in checks if check["name"] == "exemptions"]
        assert found["status"] == "problem" and found["text"] in warning
    second = site.idle_job()
    assert site.enforce(CANCEL + "exempt_users = alcie") == [("warn", "done", second)]
    assert "cancelled" not in site.mails[1].get_content()
    assert site.enforce(CANCEL) == [("cancel", "done", job), ("warn", "done", second)]


def test_the_sidecar_obeys_a_new_exemption_without_a_restart(site):
    site.idle_job()
    with Sidecar(site.cluster.report, "sync_every = 1s\n" + site.policy("dry_run = yes\n")) as sidecar:
        wait_until(lambda: "would warn" in sidecar.log, "it judges the job")
        with open(sidecar.dir / "conf", "a") as config:
            config.write("exempt_users = alcie\n")
        wait_until(lambda: "no user 'alcie'" in sidecar.log, "it has read the line")


def test_an_exempt_account_covers_those_below_it_even_while_slurmdbd_is_down():
    with Cluster(database="") as cluster, Sampler(cluster) as sampler, mailbox(cluster.port + 7) as mails:
        site = Site(cluster, sampler, mails)
        sampler.set(*range(4), **IDLE)
        cluster.manage(
            "add account teaching,lab",
            "add account maths parent=teaching",
            "add account course101 parent=maths",
            f"add user {cluster.alice} account=course101,maths,lab",
        )
        *_, other = [site.idle_job("-A", account) for account in ("course101", "maths", "lab")]
        rule = CANCEL + "exempt_accounts = Teaching\n"
        assert site.enforce(rule) == [("warn", "done", other)]
        site.let_pass(other, 7)
        assert site.enforce(rule, "--dry-run") == [("cancel", "dry_run", other)]
        assert site.enforce(rule + "exempt_qos = debgu") == []
        assert site.enforce(rule + "exempt_qos = normal") == []
        cluster.kill("slurmdbd")
        assert site.enforce(rule) == [] and site.state(other) == "RUNNING"


def test_on_a_shared_card_only_a_job_that_is_shown_to_do_nothing_is_warned():
    with Cluster(shards=96) as cluster, mailbox(cluster.port + 7) as mails:
        server = shutil.copy("/bin/sleep", cluster.dir / "nvidia-cuda-mps-server")
        cluster.hold("-w", "gpu01", "--gres=gpu:3")
        jobs = {**hold_shards(cluster, 1, server), **hold_shards(cluster, 3)}
        with_server, first, second, last = jobs.values()

        def warned(*each, **values):
            sampler = Sampler(cluster)
            sampler.set(3, **BUSY, **processes(*each), **values)
            with sampler:
                start = time.time()

                def has_evidence():
                    lines = (cluster.state / "live/test/gpu01.jsonl").read_text().splitlines()[1:]
                    records = map(json.loads, lines)
                    return sum(one["time"] >= max(one["start"], start) + 3 for one in records) == 5

                wait_until(has_evidence, "all jobs have been read")
                actions = Site(cluster, sampler, mails).enforce("", "--dry-run")
            return sorted(jobs[int(job)] for *_, job in actions)

        (cluster.state / "live/test").mkdir(parents=True, exist_ok=True)
        (cluster.state / "live/test/gpu01.jsonl").touch()
        busy = [{"pid": first, "use": 4}, {"pid": second, "use": 1}]
        assert warned(*busy, {"pid": last}, mps_clients=0) == sorted([with_server, last])
        # An MPS server whose clients have just ended, one that has clients, and a card that cannot tell.
        assert warned(*busy, {"pid": with_server, "use": 70}, mps_clients=0) == []
        assert warned({"pid": last}, *busy, mps_clients=1) == []
        assert warned(*busy, {"pid": last}) == []


def test_a_busy_gpu_an_unmeasured_node_and_a_suspension_never_count_against_anyone(site):
    cluster = site.cluster
    site.sampler.set(1, **BUSY)
    cluster.hold("-w", "gpu01", "--gres=gpu:2")
    cluster.hold("-w", "gpu01,gpu03", "--gres=gpu:1")
    job = cluster.hold("-w", "gpu01", "--gres=gpu:1")
    cluster.run("scontrol", "suspend", job)
    measured(cluster, job, 8)
    assert site.enforce(CANCEL) == []
    cluster.run("scontrol", "resume", job)
    assert site.enforce("warn_after = 6s") == []


def test_the_sidecar_cancels_one_task_of_an_array_and_a_restart_mails_nothing_twice(site):
    cluster = site.cluster
    array = cluster.sbatch(
        "-w", "gpu01", "--gres=gpu:1", "--array=0-1", script="sleep 900", user=cluster.alice
    )
    cluster.wait_for_state(f"{array}_1", "RUNNING")
    wait_until(
        lambda: len(cluster.runs(array)) == 2 and cluster.gpus_of(f"{array}_0")["gpu01"], "it is recorded"
    )
    site.sampler.set(cluster.gpus_of(f"{array}_0")["gpu01"][0], **BUSY)
    measured(cluster, f"{array}_0", 5)
    with Sidecar(cluster.report, "sync_every = 1s\n" + site.policy("cancel_after = 6s\n")) as sidecar:
        wait_until(lambda: "warned" in sidecar.log, "the warning is sent")
        sidecar.stop()
        site.sampler.stop()
        site.sampler.start()
        sidecar.start()
        wait_until(lambda: len(site.mails) == 2, "the job is cancelled")
    assert [mail["Subject"] for mail in site.mails] == [
        f"[gpu-report] Job {array}_1 {what}" for what in ("is not using its GPUs", "was cancelled")
    ]
    assert site.state(f"{array}_0") == "RUNNING"


def test_the_weekly_mail_tells_each_user_their_own_figures_once(site):
    ledger, start = Ledger(site.cluster.dir), (int(time.time()) - 4 * 86400) // 604800 * 604800 - 86400
    ledger.job(9001, start, 4, node="old01", user="alice")
    ledger.measure(9001, start, 4, {0: (4, 3, 20)}, node="old01")
    ledger.job(9002, start, 6, node="old02", user="bob")
    assert len(site.enforce("weekly_mail = yes")) == 2 and site.enforce("weekly_mail = yes") == []
    text = {mail.recipients[0]: mail.get_content() for mail in site.mails}
    assert (
        "4.00 GPU-hours" in text["alice@example.org"] and "3.00 idle GPU-hours" in text["alice@example.org"]
    )
    assert "6.00 GPU-hours" in text["bob@example.org"] and "waste is unknown" in text["bob@example.org"]


@pytest.mark.parametrize(
    "text, cause",
    [("", "no waste policy"), ("cancel_after = 1h", "without a warning"), ("warn_after = 2", "needs a unit")],
)
def test_a_policy_that_cannot_be_meant_is_refused(site, tmp_path, text, cause):
    (tmp_path / "conf").write_text(f"[waste]\n{text}\n")
    assert cause in site.cluster.report.error("enforce", "--config", tmp_path / "conf")


def test_the_owner_is_told_once_of_unused_gpus_and_once_of_a_fault(site):
    site.sampler.set(0, **BUSY)
    job = site.cluster.hold("-w", "gpu01", "--gres=gpu:4", user=site.cluster.alice)
    measured(site.cluster, job, 17)
    told = [("tell", "done", str(job))]
    assert site.enforce(f"exempt_users = {site.cluster.alice}\n") == []
    assert site.enforce(CANCEL) == told and site.enforce(CANCEL) == []
    assert "3 of its 4 GPUs were never used" in site.mails[0].get_content()
    try:
        Ledger(site.cluster.dir).fault(
            "gpu01", slurm_index=0, since=int(time.time()), checked=int(time.time())
        )
        assert site.enforce(CANCEL) == told and site.enforce(CANCEL) == []
    finally:
        shutil.rmtree(site.cluster.state / "faults")
    assert "Xid 48" in site.mails[1].get_content() and "never used" not in site.mails[1].get_content()
    assert site.state(job) == "RUNNING"
