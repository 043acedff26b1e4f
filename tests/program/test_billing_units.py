"""Slurm's billing TRES in reports, prices and budgets."""

import pytest
from harness.program import epoch

MARCH = ("--period", "2025-03")
PRICES = "[general]\ntimezone = UTC\n[prices]\ncurrency = EUR\nbilling = 0.5\n"


def set_factor(ledger, qos, factor, since):
    ledger.write("sync", kind="qos", source="sacct", qos=qos, usage_factor=factor, time=epoch(since))


@pytest.fixture
def site(ledger):
    ledger.begin_recording()
    ledger.job(
        1, "2025-03-01T00:00Z", 10, account="vision", qos="normal", slurm={"billing": 20, "suspended": 3600}
    )
    ledger.job(2, "2025-03-09T22:00Z", 4, account="vision", qos="high", user="bob", slurm={"billing": 10})
    set_factor(ledger, "normal", 1, "2025-03-20T00:00Z")
    set_factor(ledger, "high", 2, "2025-01-01T00:00Z")
    set_factor(ledger, "high", 0.1, "2025-03-10T00:00Z")
    return ledger


def test_rows_have_billing_hours_unless_a_job_lacks_them(site):
    assert "BILLING-HOURS" in site.report.text(*MARCH)
    site.job(3, "2025-03-02T00:00Z", 1, user="bob")
    for _ in "ledger", "index":
        answer = site.report.json(*MARCH)
        assert {row["user"]: row["billing_hours"] for row in answer["rows"]} == {"alice": 200, "bob": None}
        assert answer["total"]["billing_hours"] is None
        site.report.run("sync", "--index-only")
    site.configure(PRICES)
    answer = site.report.json(*MARCH)
    assert {row["user"]: row["cost"] for row in answer["rows"]} == {"alice": 100, "bob": None}
    assert answer["warning_codes"] == ["cost_unknown_where_billing_is"]


@pytest.mark.parametrize(
    "more, cost",
    [("", 120), ("usage_factor = yes", 121), ("a100 = 1", 134), ("[prices qos high]\nbilling = 0", 100)],
)
def test_a_report_a_list_and_a_bill_agree(site, more, cost):
    site.configure(f"{PRICES}{more}\n")
    assert site.report.json(*MARCH)["total"]["cost"] == cost
    assert sum(float(run["cost"]) for run in site.report.csv(*MARCH, "--jobs")) == cost
    bill = site.report.json("bill", *MARCH)
    assert (bill["statements"][0]["total"], bill["warnings"]) == (cost, [])


def test_a_qos_whose_factor_is_unknown_has_no_cost(site):
    site.job(3, "2025-03-02T00:00Z", 1, account="vision", qos="new", slurm={"billing": 1})
    site.configure(PRICES + "usage_factor = yes\n[budget account vision]\n2025 = 1000 billing-hours\n")
    assert site.report.json(*MARCH)["total"]["cost"] is None
    (budget,) = site.report.json("--budgets", *MARCH)["budgets"]
    assert (budget["unit"], budget["used"], budget["complete"]) == ("billing-hours", 242, False)


def test_a_closed_period_keeps_its_factors(site):
    site.configure(PRICES + "usage_factor = yes\n")
    site.report.run("bill", *MARCH, "--close")
    site.configure(PRICES)
    site.job(3, "2025-03-02T00:00Z", 1, account="vision", qos="high", slurm={"billing": 7})
    assert site.report.json(*MARCH)["total"]["cost"] == 128
    (line,) = site.report.json("bill", "--period", "2025-04")["statements"][0]["lines"]
    assert (line["kind"], line["amount"]) == ("adjustment", 7)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("usage_factor = maybe", "usage_factor"),
        ("[prices qos high]\nusage_factor = yes", "plain [prices]"),
        ("[budget user bob]\nyear = 5 billing-days", "billing-days"),
    ],
)
def test_bad_settings(site, text, cause):
    site.configure(f"{PRICES}{text}\n")
    assert cause in site.report.error(*MARCH)


def test_a_file_that_shows_billing_leaves_out_only_a_zero(ledger, tmp_path):
    rows = ["cpu=2,gres/gpu=1", "billing=7,cpu=2,gres/gpu=1", "cpu=2,gres/gpu=1"]
    lines = [
        f"{job}|alice|2025-03-0{job}T00:00:00|2025-03-0{job}T01:00:00|{tres}\n"
        for job, tres in enumerate(rows, 1)
    ]
    (tmp_path / "sacct.txt").write_text("JobID|User|Start|End|AllocTRES\n" + "".join(lines))
    ledger.report.run("import", tmp_path / "sacct.txt", "--cluster", "test")
    assert [run["billing"] for run in ledger.report.json(*MARCH, "--jobs")["jobs"]] == [None, 7, 0]


def test_one_clusters_billing_tells_nothing_of_anothers(ledger, tmp_path):
    rows = [("a", "billing=7,"), ("b", ""), ("A", ""), ("c", "billing=3,"), ("b", "")]
    lines = [
        f"{job}|{cluster}|alice|2025-03-0{job}T00:00:00|2025-03-0{job}T01:00:00|{billing}cpu=2,gres/gpu=1\n"
        for job, (cluster, billing) in enumerate(rows, 1)
    ]
    (tmp_path / "sacct.txt").write_text("JobID|Cluster|User|Start|End|AllocTRES\n" + "".join(lines))
    ledger.report.run("import", tmp_path / "sacct.txt")
    assert [run["billing"] for run in ledger.report.json(*MARCH, "--jobs")["jobs"]] == [7, None, 0, 3, None]


def test_pruning_keeps_the_last_factor_of_every_qos(ledger):
    ledger.enter_month("2025-01")
    ledger.job(1, "2025-01-05T00:00Z", 1)
    set_factor(ledger, "high", 7, "2025-01-01T00:00Z")
    factors = {"low": 0.5, "normal": 1, "high": 4}
    for day, (qos, factor) in enumerate(factors.items(), 2):
        set_factor(ledger, qos, factor, f"2025-01-{day:02}T00:00Z")
    ledger.enter_month("2025-03")
    for job, qos in enumerate(factors, 2):
        ledger.job(job, "2025-03-05T00:00Z", 1, qos=qos, slurm={"billing": 2})
    ledger.configure(f"{PRICES}usage_factor = yes\n")
    assert ledger.report.json("ledger", "prune", "--before", "2025-02-01", "--yes")["jobs"] == 1
    assert {row["qos"]: row["cost"] for row in ledger.report.json(*MARCH, "--by", "qos")["rows"]} == factors
