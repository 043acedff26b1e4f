"""Only new evidence about a job changes what a closed period comes to."""

import json
import random
import shutil
import subprocess
from decimal import Decimal

import pytest
from harness.ledger import Ledger
from harness.program import epoch

PRICES = """timezone = UTC
[prices]
currency = EUR
a100 = 2.50
cpu = 0.5
not_charged = NODE_FAIL
[prices partition short]
a100 = 5
[credit account vision]
2025-10-15 = 10, Outage, ticket #4711; sorry
[budget account vision]
2025 = 9000 EUR
"""
# What an hour of one GPU and its 8 CPUs costs.
HOUR = 6.5


def rows(ledger, period, kind=None):
    return [row for row in ledger.report.csv("bill", "--period", period) if kind in (None, row["kind"])]


def adjustments(ledger, period="2025-11"):
    return {row["account"]: float(row["amount"]) for row in rows(ledger, period, "adjustment")}


def totals(ledger, period):
    return {
        one["account"]: one["total"] for one in ledger.report.json("bill", "--period", period)["statements"]
    }


def close(ledger, period, *flags):
    return ledger.report.text("bill", "--period", period, "--close", *flags)


def correct(ledger, job, start, hours, state="COMPLETED", user="alice"):
    view = {"start": epoch(start), "end": epoch(start) + round(hours * 3600), "state": state}
    ledger.write("sync", kind="run", source="sacct", job=job, user=user, time=view["end"] + 60, slurm=view)


@pytest.fixture(params=["indexed", "unindexed"])
def site(ledger, request):
    """September and October are closed. Job 4 ran across the end of October."""
    ledger.enter_month("2025-09")
    ledger.begin_recording()
    ledger.set_parents(science="root", vision="science", art="root")
    ledger.job(1, "2025-09-05T00:00Z", 1, account="art", user="bob")
    ledger.enter_month("2025-10")
    ledger.job(2, "2025-10-02T00:00Z", 100, account="vision")
    ledger.job(3, "2025-10-20T00:00Z", 10, node="gpu02", account="vision", partition="short")
    ledger.enter_month("2025-11")
    ledger.job(4, "2025-10-31T20:00Z", 8, account="art", user="bob")
    ledger.configure(PRICES)
    ledger.settle = lambda: request.param == "unindexed" or ledger.report.run("sync", "--index-only")
    ledger.settle()
    for period in "2025-09", "2025-10":
        close(ledger, period, "--strict")
    return ledger


@pytest.mark.parametrize(
    "old, new",
    [
        ("a100 = 2.50", "a100 = 3.50"),
        ("a100 = 2.50", "h100 = 2.50"),
        ("cpu = 0.5\n", ""),
        ("cpu = 0.5", "cpu = 0.5\nmemory_gib = 1"),
        ("[prices partition short]\na100 = 5\n", ""),
        ("NODE_FAIL", "COMPLETED"),
        ("2025-10-15 = 10, Outage, ticket #4711; sorry\n", ""),
        ("2025-10-15 = 10", "2025-10-15 = 99"),
        ("timezone = UTC", "timezone = UTC\nmax_open_run = 1h"),
    ],
)
def test_no_edit_of_the_config_changes_a_closed_period_or_its_late_jobs(site, old, new):
    site.configure(PRICES.replace(old, new))
    assert adjustments(site) == {}
    assert site.report.json("--period", "2025-10", "-A", "vision")["total"]["cost"] == 100 * HOUR + 90
    assert site.report.json("--budgets", "--period", "2025-10")["budgets"][0]["used"] == 100 * HOUR + 80
    site.job(5, "2025-10-25T00:00Z", 2, account="vision", partition="short")
    site.settle()
    assert adjustments(site) == {"vision": 18}


def test_a_credit_keeps_its_reason_and_one_that_comes_too_late_is_told(site):
    assert [row["item"] for row in rows(site, "2025-10", "credit")] == ["credit: Outage, ticket #4711; sorry"]
    site.configure(PRICES + "[credit account art]\n2025-09-30 = 5, Forgotten\n")
    (warning,) = site.report.json("bill", "--period", "2025-11")["warnings"]
    assert "2025-09 was closed without the credit of 2025-09-30" in warning


def archive(site):
    shutil.rmtree(site.month.with_name("2025-10"))
    (site.dir / "sync/months.json").unlink(missing_ok=True)


def lose_a_node(site):
    (site.month.with_name("2025-10") / "gpu01.jsonl").unlink()


def lose_an_end(site):
    path = site.month.with_name("2025-10") / "gpu01.jsonl"
    path.write_text("".join(line for line in path.open() if '"end"' not in line))


def prune_a_part(site):
    site.report.run("ledger", "prune", "--before", "2025-10-15", "--yes")


@pytest.mark.parametrize("lose", [archive, lose_a_node, lose_an_end, prune_a_part])
def test_missing_data_pays_nothing_back_and_hides_no_late_job(site, lose):
    lose(site)
    site.settle()
    assert adjustments(site) == {}
    # It makes up for the missing one exactly.
    site.job(5, "2025-10-25T00:00Z", 100, node="gpu03", account="vision")
    site.settle()
    assert adjustments(site) == {"vision": 100 * HOUR}


def test_a_month_that_comes_back_or_is_imported_again_is_not_billed_again(site, tmp_path):
    shutil.move(site.month.with_name("2025-10"), tmp_path / "archive")
    close(site, "2025-11", "--force")
    row = "2|alice|vision|COMPLETED|2025-10-02T00:00:00|2025-10-06T04:00:00|gpu01|cpu=9,gres/gpu:a100=1\n"
    site.report.run(
        "import", "-", "-Mtest", input="JobID|User|Account|State|Start|End|NodeList|AllocTRES\n" + row
    )
    assert adjustments(site, "2025-12") == {}
    site.report.run(
        "ledger", "undo-import", site.report.json("ledger", "imports")["imports"][0]["id"], "--yes"
    )
    shutil.move(tmp_path / "archive", site.month.with_name("2025-10"))
    assert adjustments(site, "2025-12") == {}


def test_closing_lists_each_adjustment_and_bills_it_once(site):
    correct(site, 2, "2025-10-02T00:00Z", 60)
    correct(site, 4, "2025-10-31T20:00Z", 8, "NODE_FAIL", "bob")
    site.job(5, "2025-09-30T23:00Z", 3, node="gpu03", account="vision")
    site.settle()
    expected = [
        "  art: adjustment of 2025-10, -26.00 EUR (was 26.00, is now 0.00, by new records of job 4)",
        "  vision: adjustment of 2025-09, 6.50 EUR (was 0.00, is now 6.50, by new records of job 5)",
        "  vision: adjustment of 2025-10, -247.00 EUR (was 740.00, is now 493.00, by new records of jobs 2, 5)",
    ]
    assert close(site, "2025-11", "--dry-run").splitlines()[1:] == expected
    assert close(site, "2025-11").splitlines()[1:] == expected
    assert adjustments(site, "2025-12") == {}


def test_a_late_job_with_no_end_waits_for_it(site):
    site.job(5, "2025-10-25T00:00Z", None, node="gpu03", account="vision", slurm={"time_limit": 86400})
    site.settle()
    assert "once its end is known" in site.report.run("bill", "--period", "2025-11").stderr
    assert "adjustment" not in close(site, "2025-11")
    correct(site, 5, "2025-10-25T00:00Z", 2)
    site.settle()
    assert adjustments(site, "2025-12") == {"vision": 2 * HOUR}


def test_a_closing_that_was_cut_short_counts_for_nothing(site):
    site.job(5, "2025-10-25T00:00Z", 2, account="vision")
    site.settle()
    close(site, "2025-11")
    (site.dir / "bills/2025-11-01_2025-11-30.json").unlink()
    site.configure(PRICES.replace("2.50", "3.50"))
    assert totals(site, "2025-11") == {"art": 30, "science": 13, "vision": 13}
    close(site, "2025-11")
    assert adjustments(site, "2025-12") == {}


def test_a_damaged_basis_is_refused(site):
    (path,) = site.dir.glob("bills/basis/2025-10*")
    path.write_bytes(path.read_bytes()[:-9])
    site.job(5, "2025-10-25T00:00Z", 2, account="vision")
    site.settle()
    assert "is damaged" in site.report.error("bill", "--period", "2025-11", code=3)


def test_an_account_that_moved_is_billed_to_its_parent_at_the_time(site):
    site.set_parents(epoch("2025-11-10T00:00Z"), vision="art")
    site.job(5, "2025-10-25T00:00Z", 1, account="vision")
    site.job(6, "2025-11-09T22:00Z", 5, account="vision")
    site.configure(PRICES + "[budget account science]\nmonth = 100\n[budget account art]\nmonth = 100\n")
    site.settle()
    assert totals(site, "2025-11") == {"art": 7 * HOUR, "science": 3 * HOUR, "vision": 6 * HOUR}
    assert sum(float(row["amount"]) for row in rows(site, "2025-11")) == 10 * HOUR
    assert "GPU-hours under science" in site.report.text("bill", "--period", "2025-11", "-A", "vision")
    for account, hours in ("science", 2), ("art", 7):
        usage = site.report.json("--period", "2025-11", "-A", account)
        assert (usage["total"]["gpu_hours"], usage["budgets"][0]["used"]) == (hours, hours)


def test_forget_takes_the_name_from_every_file_and_changes_no_total(ledger):
    ledger.begin_recording()
    ledger.set_parents(lab="root", zoe="lab")
    ledger.job(1, "2025-10-05T00:00Z", 100, account="zoe", user="zoe")
    ledger.job(2, "2025-10-06T00:00Z", 10, account="lab", user="zoey", node="gpu02")
    ledger.job(3, "2025-10-07T00:00Z", 1, account="lab", user="zoe", node="gpu03")
    ledger.configure("[prices]\na100 = 2\n[credit account zoe]\n2025-10-09 = 5, As Zoe asked.\n")
    close(ledger, "2025-10")
    (ledger.dir / "bills/mailed.json").write_text('{"v":1,"sent":["user zoe 2025 1 GPU-hours 80%"]}')
    waste = ledger.dir / "waste/test"
    waste.mkdir(parents=True)
    (waste / "mailed.json").write_text('{"v":1,"mailed_about_week":["zoe","zoey"]}\n')
    action = {"user": "zoe", "error": "no mail for zoe@example.org", "time": "2025-10-06T00:00:00+00:00"}
    (waste / "actions.jsonl").write_text(json.dumps(action) + '\n{"user":"zoe","acti')
    before = totals(ledger, "2025-10")
    ledger.report.run("ledger", "prune", "--before", "2025-10-07T00:30", "--yes")
    pseudonym = ledger.report.json("ledger", "forget", "--user", "zoe", "--yes")["pseudonym"]

    files = [path for path in ledger.dir.rglob("*") if path.is_file()]
    named = subprocess.run(["zstdgrep", "-liw", "zoe", *files], capture_output=True, text=True).stdout
    assert named == "" and "zoey" in (waste / "mailed.json").read_text()
    assert totals(ledger, "2025-10") == {"lab": before["lab"], pseudonym: before["zoe"]}
    ledger.configure("[prices]\na100 = 2\n")
    assert totals(ledger, "2025-11") == {}
    ledger.job(4, "2025-10-20T00:00Z", 1, account="zoe", user="zoe")
    ledger.report.run("sync", "--index-only")
    assert adjustments(ledger) == {pseudonym: 2}


@pytest.mark.parametrize("seed", range(3))
def test_bills_and_their_adjustments_add_up_to_one_bill_of_all_that_is_known(tmp_path, seed):
    chance = random.Random(seed)
    late, prompt = Ledger(tmp_path / "late"), Ledger(tmp_path / "prompt")
    config = f"[prices]\na100 = {chance.uniform(0, 9):.5f}\n* = 0.145\ncpu = 0.007\nnot_charged = NODE_FAIL\n"
    months = [f"2025-{month:02}" for month in range(1, 6)]
    for ledger in late, prompt:
        ledger.begin_recording()
        ledger.configure(config)
    jobs = []
    for month in months:
        for _ in range(40):
            day = f"{chance.choice(months[:months.index(month) + 1])}-{chance.randint(1, 28):02}"
            jobs.append(f"{day}T{chance.randint(10, 23)}:00Z")
            more = {"account": chance.choice("abcd"), "type": chance.choice(["a100", "t4"]), "user": "alice"}
            hours = chance.randint(1, 400_000) / 3600
            correction = (
                chance.randint(1, len(jobs)),
                chance.uniform(0, 50),
                chance.choice(["FAILED", "NODE_FAIL"]),
            )
            for ledger in late, prompt:
                ledger.job(len(jobs), jobs[-1], hours, node=f"n{len(jobs)}", **more)
                if len(jobs) % 4 == 0:
                    correct(ledger, correction[0], jobs[correction[0] - 1], *correction[1:])
        close(late, month)
        late.configure(config)

    def owed(ledger):
        sums = {}
        for row in (row for month in months for row in rows(ledger, month)):
            sums[row["account"]] = sums.get(row["account"], 0) + Decimal(row["amount"])
        return sums

    assert owed(late) == owed(prompt) and len(rows(late, months[-1], "adjustment")) > 4


def test_the_cost_of_a_usage_report_is_that_of_the_statement(ledger):
    chance = random.Random(5)
    ledger.begin_recording()
    for job in range(1, 301):
        more = {
            "account": f"a{job % 7}",
            "user": f"u{chance.randint(1, 5)}",
            "type": chance.choice(["a100", "t4"]),
        }
        ledger.job(job, 1762000000 + job * 7000, chance.randint(1, 9999) / 3600, node=f"n{job}", **more)
    ledger.configure(
        "[prices]\na100 = 1.005\nt4 = 0.145\ncpu = 0.0033\n[prices from 2025-11-15]\nt4 = 2.675\n"
    )
    for _ in "without an index", "with one":
        bill = ledger.report.json("bill", "--period", "2025-11")
        usage = ledger.report.json("--period", "2025-11", "--all-jobs", "--by", "account,user")
        assert usage["total"]["cost"] == bill["total"]
        assert {(row["account"], row["user"]): row["cost"] for row in usage["rows"]} == {
            (one["account"], user["user"]): user["amount"]
            for one in bill["statements"]
            for user in one["users"]
        }
        ledger.report.run("sync", "--index-only")


def test_an_imported_job_gets_the_one_type_of_its_nodes(ledger):
    for node, installed in ("n1", {"a100": 4}), ("n2", {"a100": 2}), ("n3", {"a100": 1, "t4": 1}):
        ledger.write("sync", kind="node", source="controller", node=node, time=1, installed=installed)
    ledger.configure("[prices]\na100 = 2.50\n* = 0.40\n")
    lines = [
        f"{job}|alice|{account}|COMPLETED|2025-10-05T00:00:00|2025-10-05T10:00:00|{nodes}|cpu=4,gres/gpu=2\n"
        for job, (account, nodes) in enumerate([("one", "n1"), ("two", "n[1-2]"), ("mixed", "n3")], 1)
    ]
    ledger.report.run(
        "import",
        "-",
        "-Mtest",
        input="JobID|User|Account|State|Start|End|NodeList|AllocTRES\n" + "".join(lines),
    )
    statements = ledger.report.json("bill", "--period", "2025-10")["statements"]
    assert {one["account"]: (one["total"], one["complete"]) for one in statements} == {
        "one": (50, True),
        "two": (50, True),
        "mixed": (8, False),
    }
    assert "1 job (3): the type of GPU is unknown" in ledger.report.error(
        "bill", "--period", "2025-10", "--close"
    )


def test_a_run_that_was_requeued_for_no_known_cause_is_not_charged_and_says_so(ledger):
    ledger.begin_recording()
    common = {"job": 1, "node": "n", "user": "alice", "restart": 0, "complete": True, "gpus": [{"index": 0}]}
    ledger.write("n", kind="start", time=1762000000, slurm={"start": 1762000000, "cpus": 1}, **common)
    ledger.write("n", kind="end", time=1762003600, start=1762000000, **common)
    ledger.job(1, 1762010000, 2, restart=1)
    for states, total, complete in ("PREEMPTED", 2, False), ("TIMEOUT", 3, True):
        ledger.configure(f"[prices]\n* = 1\nnot_charged = {states}\n")
        (statement,) = ledger.report.json("bill", "--period", "2025-11")["statements"]
        assert (statement["total"], statement["complete"]) == (total, complete)
