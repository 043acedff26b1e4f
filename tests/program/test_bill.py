"""Statements, closing and budgets, on ledgers whose right figures are worked out by hand."""

import json
import random
import shutil
import time
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

import pytest
from harness.mail import mailbox
from harness.slurm import reserve_ports

PRICES = "[prices]\ncurrency = EUR\na100 = 2.50\n"
NOVEMBER, DECEMBER, JANUARY = (("--period", month) for month in ("2025-11", "2025-12", "2026-01"))


def statements(ledger, *flags):
    bill = json.loads(ledger.report.text("bill", "--json", *flags), parse_float=Decimal)
    for statement in bill["statements"]:
        assert statement["total"] in (None, sum(line["amount"] or 0 for line in statement["lines"]))
    return {statement["account"]: statement for statement in bill["statements"]}


def totals(ledger, *flags):
    return {account: statement["total"] for account, statement in statements(ledger, *flags).items()}


def lines_of(statement):
    return [(line["item"], line["quantity"], line["rate"], line["amount"]) for line in statement["lines"]]


@pytest.fixture(params=["indexed", "unindexed"])
def settle(ledger, request):
    return lambda: request.param == "unindexed" or ledger.report.run("sync", "--index-only")


def test_a_statement_prices_all_three_with_dates_exemptions_and_credits(ledger, settle):
    memory = {"mib": 16384}
    ledger.job(1, "2025-11-14T14:00Z", 20, (0, 1), account="vision", slurm=memory)
    ledger.job(2, "2025-11-20T00:00Z", 4, account="vision", slurm={**memory, "state": "NODE_FAIL"})
    ledger.job(3, "2025-11-21T00:00Z", 1, account="vision", slurm=memory, launch_failed=True)
    ledger.job(4, "2025-11-22T00:00Z", 3, account="vision", user="bob", qos="spare", slurm=memory)
    cpus_only = {"start": 1763856000, "end": 1763859600, "cpus": 100, "mib": 1024, "state": "COMPLETED"}
    ledger.write("sync", kind="run", job=5, user="bob", account="vision", time=1763859600, slurm=cpus_only)
    ledger.measure(1, "2025-11-14T14:00Z", 20, {0: (20, 5, 50)})
    ledger.configure(
        PRICES + "CPU = 0.01\nmemory_gib = 0.002\nnot_charged = nf, Preempted\n"
        "[prices from 2025-11-15]\na100 = 3\n[prices qos spare]\n* = 0\ncpu = 0\nmemory_gib = 0\n"
        "[credit account vision]\n2025-11-30 = 10.5, Outage\n2025-12-01 = 99, Later\n"
        "[budget account vision]\nmonth = 100\nmonth = 500 EUR\n"
    )
    settle()
    vision = statements(ledger, *NOVEMBER)["vision"]
    assert [line for line in lines_of(vision) if line[2]] == [
        ("a100 GPU-hours", 20, Decimal("2.5"), 50),
        ("a100 GPU-hours", 20, 3, 60),
        ("CPU-hours", 260, Decimal("0.01"), Decimal("2.6")),
        ("memory GiB-hours", 321, Decimal("0.002"), Decimal("0.64")),
        ("credit: Outage", 1, Decimal("-10.5"), Decimal("-10.5")),
    ]
    assert {user["user"]: user["amount"] for user in vision["users"]} == {
        "alice": Decimal("112.24"),
        "bob": 1,
    }
    assert [(item["reason"], item["gpu_hours"]) for item in vision["not_charged"]] == [
        ("NODE_FAIL", 4),
        ("failed launch", 1),
    ]
    assert [(budget["unit"], budget["left"]) for budget in vision["budgets"]] == [
        ("GPU-hours", 60),
        ("EUR", Decimal("397.26")),
    ]
    assert (vision["total"], vision["idle_gpu_hours"]) == (Decimal("102.74"), 5)
    assert ledger.report.json(*NOVEMBER, "--all-jobs")["total"]["cost"] == 113.24
    text = ledger.report.text("bill", *NOVEMBER)
    assert all(
        part in text for part in ("from 2025-11-15", "102.74", "397.26", "5.00 GPU-hours were idle", "Draft")
    )


def test_amounts_are_exact_and_users_add_up(ledger, settle):
    chance, expected, config = random.Random(1), {}, ""
    for job in range(1, 151):
        rate = chance.choice(["1.005", "0.145", "2.675", f"{chance.uniform(0, 9):.{chance.randint(1, 9)}f}"])
        seconds = [chance.choice([1200, chance.randint(1, 99999)]) for _ in range(3)]
        for part, length in enumerate(seconds):
            ledger.job(
                job * 3 + part,
                1762000000,
                length / 3600,
                node=f"n{job}-{part}",
                type=f"t{job}",
                account=f"a{job}",
                user=f"u{part}",
            )
        exact = Fraction(rate) * sum(seconds) / 3600
        expected[f"a{job}"] = (Decimal(exact.numerator) / exact.denominator).quantize(
            Decimal("0.01"), ROUND_HALF_UP
        )
        config += f"t{job} = {rate}\n"
    ledger.configure("[prices]\n" + config)
    settle()
    found = statements(ledger, *NOVEMBER)
    assert {name: statement["total"] for name, statement in found.items()} == expected
    assert all(sum(user["amount"] for user in one["users"]) == one["total"] for one in found.values())
    for keys in "node", "type", "user", "gpu", "account,node":
        report = ledger.report.json("--by", keys, *NOVEMBER)
        costs = [Decimal(str(row["cost"])) for row in report["rows"]]
        assert sum(costs) == Decimal(str(report["total"]["cost"])) == sum(expected.values()), keys


def test_a_run_that_slurm_never_knew_was_a_failed_launch(ledger):
    common = {
        "job": 1,
        "node": "gpu01",
        "user": "alice",
        "account": "vision",
        "restart": 0,
        "complete": True,
        "gpus": [{"index": 0, "type": "a100"}],
    }
    ledger.write("gpu01", kind="start", time=1762000000, **common)
    ledger.write("gpu01", kind="end", time=1762000360, start=1762000000, **common)
    ledger.job(1, 1762010000, 2, account="vision", restart=1)
    ledger.configure(PRICES)
    assert totals(ledger, *NOVEMBER) == {"vision": 5}


@pytest.fixture
def tree(ledger):
    ledger.set_parents(science="root", vision="science", speech="science", art="root")
    for job, account in enumerate(["vision", "speech", "science", "art"], 1):
        ledger.job(job, "2025-11-01T00:00Z", job, (job,), account=account)
    ledger.configure(PRICES)
    return ledger


def test_parents_include_their_sub_accounts_and_csv_has_each_line_once(tree):
    assert totals(tree, *NOVEMBER) == {"art": 10, "science": 15, "speech": 5, "vision": 2.5}
    assert totals(tree, *NOVEMBER, "--account", "Science") == {"science": 15}
    assert sum(Decimal(row["amount"]) for row in tree.report.csv("bill", *NOVEMBER)) == 25
    assert totals(tree, *DECEMBER, "-A", "art") == {"art": 0}
    assert "Did you mean 'vision'" in tree.report.error("bill", *NOVEMBER, "-A", "visoin")


def test_a_closed_period_never_changes_and_each_difference_is_billed_once(tree):
    tree.report.run("bill", *NOVEMBER, "--close", "--dry-run")
    assert not (tree.dir / "bills").exists()
    tree.report.run("bill", *NOVEMBER, "--close")
    forms = [(), ("--json",), ("--csv",), ("--html",), ("-A", "science")]
    before = [tree.report.text("bill", *NOVEMBER, *form) for form in forms]
    assert totals(tree, *DECEMBER) == {}

    tree.job(9, "2025-11-20T00:00Z", 2, account="vision")
    tree.set_parents(2, vision="art")
    tree.configure("[general]\ntimezone = Asia/Tokyo\n" + PRICES.replace("2.50", "2"))
    assert [tree.report.text("bill", *NOVEMBER, *form) for form in forms] == before
    assert "Nothing has changed" in tree.report.text("bill", *NOVEMBER, "--close")
    assert totals(tree, *DECEMBER) == {"science": 5, "vision": 5}
    assert totals(tree, *JANUARY) == {}
    assert tree.report.json("bill", *DECEMBER)["from"] == "2025-12-01T09:00:00+09:00"

    tree.report.run("bill", *DECEMBER, "--close")
    assert totals(tree, *JANUARY) == {}
    tree.job(10, "2025-11-21T00:00Z", 1, account="speech")
    assert lines_of(statements(tree, *JANUARY)["speech"]) == [("adjustment of 2025-11", 1, 2.5, 2.5)]
    assert "overlaps the closed period 2025-11" in tree.report.error("bill", "--period", "2025-Q4")


def test_a_damaged_closed_bill_is_refused(tree):
    tree.report.run("bill", *NOVEMBER, "--close")
    (path,) = tree.dir.glob("bills/2*.json")
    path.write_text(path.read_text().replace('"amount":10,', '"amount":1,', 1))
    assert "damaged" in tree.report.error("bill", *DECEMBER, code=3)


def test_an_older_closed_bill_is_read_only_when_it_is_asked_for(tree):
    for period in NOVEMBER, DECEMBER:
        tree.report.run("bill", *period, "--close")
    before = tree.report.json("bill", *JANUARY)
    path = tree.dir / "bills/2025-11-01_2025-11-30.json"
    path.write_text(path.read_text()[:-20])
    assert tree.report.json("bill", *JANUARY) == before
    assert "damaged" in tree.report.error("bill", *NOVEMBER, code=3)


@pytest.mark.parametrize(
    "prices, cause",
    [
        ("[prices]\nh100 = 1\n", "no price for some a100"),
        (PRICES + "memory_gib = 1\n", "does not know all memory"),
    ],
)
def test_unpriced_time_is_unknown_and_is_closed_only_by_force(tree, prices, cause):
    tree.configure(prices)
    assert totals(tree, *NOVEMBER)["art"] is None
    assert cause in tree.report.error("bill", *NOVEMBER, "--close")
    tree.report.run("bill", *NOVEMBER, "--close", "--force")
    closed = statements(tree, *NOVEMBER)["art"]
    tree.configure(PRICES)
    assert not closed["complete"] and cause in closed["problems"][0] and totals(tree, *DECEMBER) == {}


def test_a_gap_and_a_period_that_is_not_over_are_not_closed(ledger):
    for job, month in enumerate(["2025-10", "2025-11", "2025-12"], 1):
        ledger.enter_month(month)
        ledger.job(job, f"{month}-10T00:00Z", 1, account="vision")
    ledger.configure(PRICES)
    ledger.report.run("sync", "--index-only")
    shutil.rmtree(ledger.month.parent / "2025-11")
    ledger.report.run("sync", "--index-only")
    assert "are missing" in ledger.report.error("bill", *NOVEMBER, "--close")
    assert "not over" in ledger.report.error("bill", "--period", "this-month", "--close", "--force")
    assert "name the period" in ledger.report.error("bill", "--close")


def test_files_and_mail_for_each_account_keep_text_as_text(tree, tmp_path):
    port, lock = reserve_ports()
    tree.job(8, "2025-11-05T00:00Z", 1, account="../up", user="<script>x")
    with lock, mailbox(port) as mails:
        tree.configure(
            PRICES
            + f"[email]\nfrom = bills@example.org\nsendmail = {mails.sendmail}\n[account Art]\nmail = a@example.org, b@example.org\n"
        )
        path = {"PATH": "/usr/bin"}
        dry = tree.report.run("bill", *NOVEMBER, "--mail", "--out", tmp_path / "out", "--dry-run", env=path)
        assert "Would mail the statement for art" in dry.stdout and "vision has no address" in dry.stderr
        assert not mails and not (tmp_path / "out").exists()
        tree.report.run("bill", *NOVEMBER, "--mail", "--out", tmp_path / "out", env=path)
    pages = {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}
    assert len(pages) == 5 and not any("<script" in page or "http" in page for page in pages.values())
    (mail,) = mails
    (attachment,) = mail.iter_attachments()
    assert mail.recipients == ["a@example.org", "b@example.org"] and "10.00" in mail.get_body().get_content()
    assert attachment.get_content().split() == pages["art-2025-11.html"].split() and "vision" not in str(mail)
    assert "was not mailed" in tree.report.run("bill", *NOVEMBER, "--mail", code=3).stderr


def test_a_forecast_counts_what_running_jobs_are_committed_to(ledger):
    now = int(time.time())
    ledger.begin_recording()
    ledger.job(1, now - 3600, None, (0, 1), account="vision", slurm={"time_limit": 10 * 3600, "seen": now})
    ledger.job(2, now - 7200, 1, (2,), account="vision", qos="spare")
    period = f"2001..{time.gmtime().tm_year + 1}"
    ledger.configure(
        PRICES + f"[prices qos spare]\n* = 0\n[budget account vision]\n{period} = 4.4\n{period} = 100 EUR\n"
    )
    hours, money = ledger.report.json("--budgets", "-A", "vision")["budgets"]
    assert (round(hours["used"], 1), round(hours["committed"], 1), round(money["committed"])) == (2, 18, 45)
    assert hours["runs_out"] in (time.strftime("%F", time.gmtime(now + later)) for later in (4200, 4400))
    assert (hours["left"], round(money["left"])) == (0, 50)


@pytest.mark.parametrize(
    "config, cause",
    [
        ("[prices]\nnot_charged = NODE_FAILED\n", "Did you mean 'NODE_FAIL'"),
        ("[prices qos low]\nnot_charged = NF\n", "plain [prices]"),
        ("[credit account a]\n2025-11-01 = 10\n", "a date, an amount and a reason"),
        ("[credit account a]\n2025-11-01 = 1,200 Outage\n", "a date, an amount and a reason"),
        ("[credit account a]\n2025-11-01 = 1 200 Outage\n", "a date, an amount and a reason"),
        ("[credit account a]\n2025-11-01 = -5 Outage\n", "a date, an amount and a reason"),
        (PRICES + "[budget account a]\nmonth = 5 USD\n", "the currency of [prices]"),
        ("", "no prices"),
    ],
)
def test_a_bad_config_is_refused(ledger, config, cause):
    ledger.configure(config)
    assert cause in ledger.report.error("bill")
