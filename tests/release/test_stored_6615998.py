"""What 6615998 wrote, in stored-6615998/, opens whole and gives the figures that it gave then."""

import json
import shutil
import subprocess
import time

import pytest
from harness.gpus import Gpus, install_tools
from harness.ledger import Ledger
from harness.mail import mailbox
from harness.program import Reporter, wait_until
from harness.release import IS_PINNING, RELEASE, check, figures_of
from harness.sampler import IDLE, Sampler, measured
from harness.slurm import Cluster

STORED = RELEASE / "stored-6615998"
CONFIG = """
[general]
timezone = Europe/Oslo
[prices]
currency = EUR
* = 0.40
a100 = 2.50
cpu = 0.01
not_charged = NODE_FAIL
[prices from 2026-03-15]
a100 = 3
[prices qos spare]
* = 0.1
[credit account vision]
2026-03-20 = 12.50, Outage
[budget account science]
2026..2035 = 100 EUR
[budget user carol]
2026..2035 = 1
[account science]
mail = alice@example.org
[billing]
warn_at = 80%
[telemetry]
exporters = no
"""
WASTE = "[waste]\nwarn_after = 2s\ngrace = 0\nmail_domain = example.org\n"
MONTHS = ["2026-03", "2026-04"]
SNAPSHOT_QUESTIONS = ["", "--free", "--gpus 2 --type v100", "--pending"]


def write_old_months(ledger):
    ledger.enter_month("2026-02")
    for account, parent in ("science", "root"), ("vision", "science"), ("art", "root"):
        ledger.write("sync", kind="account", source="sacct", time=1, account=account, parent_account=parent)
    ledger.job(9000, "2026-02-20T00:00Z", 1, account="art", user="bob")
    ledger.enter_month("2026-03")
    ledger.job(9001, "2026-03-14T12:00Z", 20, (0, 1), account="vision")
    ledger.measure(9001, "2026-03-14T12:00Z", 20, {0: (20, 5, 50), 1: (10, 10, 0)})
    ledger.job(9002, "2026-03-20T00:00Z", 4, account="vision", slurm={"state": "NODE_FAIL"})
    ledger.job(9003, "2026-03-21T00:00Z", 7, node="gpu02", type="t4", account="art", user="bob", qos="spare")
    ledger.job(9004, "2026-03-22T00:00Z", 3, account="science", user="carol")
    ledger.enter_month("2026-04")
    ledger.job(9005, "2026-04-02T00:00Z", 10, account="vision")


def find_and_clear_a_fault(cluster):
    gpus = Gpus(cluster.dir / "gpus", (0, 2, 5))
    env = {
        "PATH": f"{install_tools(cluster.dir / 'tools')}:{cluster.env['PATH']}",
        "SIMULATED": str(gpus.dir),
        "SLURMD_NODENAME": "gpu03",
        "HOME": str(cluster.dir),
    }
    (cluster.dir / "check.ini").write_text("[nodes]\ninclude_nodes = gpu03\n")
    for errors, code in (3, 1), (0, 0):
        gpus.set(5, {"ecc.errors.uncorrected.volatile.total": errors})
        cluster.report.run("check", "--local", "--config", cluster.dir / "check.ini", env=env, code=code)
        time.sleep(2)


def write_stored_files():
    shutil.rmtree(STORED, ignore_errors=True)
    STORED.mkdir()
    (STORED / "site.conf").write_text(CONFIG)
    with Cluster(database="") as cluster, Sampler(cluster) as sampler, mailbox(cluster.port + 7) as mails:
        config = cluster.dir / "site.conf"
        config.write_text(f"{CONFIG}{WASTE}[email]\nfrom = gpu@example.org\nsendmail = {mails.sendmail}\n")

        def run(*words, **options):
            return cluster.report.run(*words, "--config", config, **options)

        ledger = Ledger(cluster.dir / "old")
        write_old_months(ledger)
        shutil.copytree(ledger.dir, cluster.state, dirs_exist_ok=True)
        run("bill", "--period", MONTHS[0], "--close")
        late = Ledger(cluster.dir / "late")
        late.enter_month("2026-04")
        late.job(9006, "2026-03-25T00:00Z", 2, node="gpu03", account="art", user="bob")
        shutil.copytree(late.dir, cluster.state, dirs_exist_ok=True)
        run("sync")
        run("bill", "--period", MONTHS[1], "--close")
        run("ledger", "forget", "--user", "carol", "--yes")
        run("ledger", "compact")

        sampler.set(0, 1, **IDLE)
        idle = cluster.hold("-wgpu01", "--gres=gpu:2", user=cluster.alice)
        cluster.hold("-wgpu01", "--gres=gpu:1", user=cluster.bob)
        cluster.sbatch("-wgpu01", "--gres=gpu:4", user=cluster.bob)
        measured(cluster, idle, 5)
        run("sync")
        since = time.time() + 1
        run("enforce")
        run("--gpus", "1", "--snapshot", STORED / "snapshot")
        find_and_clear_a_fault(cluster)
        run("sync")
        cluster.cancel_all()
        wait_until(lambda: cluster.records(idle, "measure"), "its utilisation is recorded")
        cluster.wait_for_delivery()
        time.sleep(2)
        run("sync")
        shutil.copytree(cluster.state, STORED / "state", ignore=shutil.ignore_patterns("marks"))
        times = (time.strftime("%FT%TZ", time.gmtime(moment)) for moment in (since, time.time()))
        (STORED / "watched").write_text(" ".join(times) + "\n")


@pytest.fixture(scope="module")
def stored():
    if IS_PINNING:
        write_stored_files()
    return STORED


class Site(Ledger):
    def __init__(self, directory):
        shutil.copytree(STORED / "state", directory / "state")
        super().__init__(directory)
        self.configure(CONFIG)

    def adjustments(self, period="2026-05"):
        rows = self.report.csv("bill", "--period", period)
        return {row["account"]: float(row["amount"]) for row in rows if row["kind"] == "adjustment"}


@pytest.fixture
def site(stored, tmp_path):
    return Site(tmp_path)


def pin(name, answer):
    check("figures-6615998", name, figures_of(answer))


@pytest.mark.parametrize("index", ["released", "none", "updated"])
def test_bills_sealed_months_measurements_faults_and_demand(site, index):
    if index == "none":
        shutil.rmtree(site.dir / "index")
    elif index == "updated":
        site.report.run("sync", "--index-only", "--strict")
    since, until = (STORED / "watched").read_text().split()
    for words in "--by user,month", "--by type --account science", "--waste", "--jobs", "--faults":
        answer = site.report.json(*words.split(), "--since", "2026-03-01", "--until", until)
        assert not [text for text in answer["warnings"] if "skipped" in text or "missing" in text]
        answer.pop("budgets", None)
        # It gave costs unrounded.
        pin(words, without(answer, "cost"))
    pin("--demand", site.report.json("--demand", "--since", since, "--until", until)["types"])
    for month in MONTHS:
        statements = site.report.json("bill", "--period", month)["statements"]
        pin(f"bill {month}", without(statements, "user"))
    months = site.report.json("ledger", "status")["clusters"][0]["months"]
    pin("months", [[month["month"], month["sealed"], month["jobs"]] for month in months])
    assert site.report.json("ledger", "verify")["ok"]


def without(answer, *keys):
    if isinstance(answer, dict):
        return {key: without(item, *keys) for key, item in answer.items() if key not in keys}
    return [without(item, *keys) for item in answer] if isinstance(answer, list) else answer


@pytest.mark.parametrize("question", SNAPSHOT_QUESTIONS)
def test_a_snapshot(stored, question):
    answer = Reporter(PATH="/nonexistent").json(
        "--test-from-log", stored / "snapshot", *question.split(), code=None
    )
    pin(f"snapshot {question}", without(answer, "reasons"))


def test_the_waste_journal_and_the_mail_about_budgets(stored, tmp_path):
    with Cluster() as cluster, mailbox(cluster.port + 7) as mails:
        shutil.copytree(stored / "state", cluster.state, dirs_exist_ok=True)
        config = tmp_path / "conf"
        config.write_text(f"{CONFIG}{WASTE}[email]\nfrom = gpu@example.org\nsendmail = {mails.sendmail}\n")
        log = cluster.state / "waste/test/actions.jsonl"
        before = log.read_text()
        assert json.loads(before)["action"] == "warn"
        cluster.report.run("sync", "--config", config)
        assert cluster.report.json("enforce", "--config", config)["actions"] == []
        assert log.read_text() == before and not mails


@pytest.mark.skipif(IS_PINNING, reason="6615998 got these wrong")
class TestWhatItLeftToLaterReleases:
    @pytest.mark.parametrize(
        "old, new",
        [
            ("a100 = 2.50", "a100 = 9"),
            ("cpu = 0.01", ""),
            ("not_charged = NODE_FAIL", "not_charged = COMPLETED"),
            ("2026-03-20 = 12.50, Outage", ""),
            ("[prices qos spare]\n* = 0.1", ""),
        ],
    )
    def test_its_closed_periods_keep_their_rates_and_a_late_job_is_billed_once(self, site, old, new):
        site.configure(CONFIG.replace(old, new))
        assert site.adjustments() == {}
        site.job(9007, "2026-03-10T00:00Z", 10, account="vision")
        assert site.adjustments() == {"vision": 10 * 2.50 + 80 * 0.01}
        site.report.run("bill", "--period", "2026-05", "--close", "--force")
        assert site.adjustments("2026-06") == {}
        end = {"start": 1773100800, "end": 1773100800 + 4 * 3600, "state": "COMPLETED", "cpus": 8}
        site.write("sync", kind="run", source="sacct", job=9007, user="alice", time=1780000000, slurm=end)
        assert site.adjustments("2026-06") == {"vision": -15.48}

    def test_a_month_that_is_away_at_the_next_closing_is_neither_paid_back_nor_billed_again(
        self, site, tmp_path
    ):
        month = site.dir / "ledger/test/2026-03"
        shutil.move(month, tmp_path / "archive")
        (site.dir / "sync/months.json").unlink()
        assert site.adjustments() == {}
        site.report.run("bill", "--period", "2026-05", "--close", "--force")
        shutil.move(tmp_path / "archive", month)
        assert site.adjustments("2026-06") == {}

    def test_the_name_that_its_forget_left_goes_at_the_first_sync(self, site):
        def files_with_name():
            return subprocess.run(["grep", "-rl", "carol", site.dir], capture_output=True, text=True).stdout

        assert "bills/2026-03" in files_with_name()
        site.report.run("sync", "--index-only")
        assert files_with_name() == ""
