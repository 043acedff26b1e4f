"""gpu-report summary, on a ledger whose right figures are worked out here by hand."""

import re
import time
from xml.etree import ElementTree

import pytest
from harness.program import epoch

YEAR = ("summary", "--period", "2025", "--timezone", "UTC")
PRICES = "[general]\ntimezone = UTC\n[prices]\ncurrency = EUR\na100 = 2\nv100 = 1\n"


@pytest.fixture
def site(ledger):
    ledger.begin_recording()
    ledger.set_parents(science="root", arts="root", vision="science", speech="science")
    ledger.set_parents(epoch("2025-07-01T00:00Z"), speech="arts")
    for node, kind in ("gpu01", "a100"), ("gpu02", "v100"):
        ledger.write("sync", kind="node", source="controller", node=node, installed={kind: 4}, time=1)
    v100 = {"node": "gpu02", "type": "v100"}
    ledger.job(1, "2024-05-01T00:00Z", 5, account="vision", user="carol", slurm={"since_submit": 0})
    ledger.job(2, "2025-03-01T00:00Z", 10, gpus=(0, 1), account="vision", slurm={"since_submit": 60})
    ledger.job(
        3,
        "2025-03-05T00:00Z",
        4,
        account="vision",
        user="bob",
        slurm={"since_submit": 3600, "state": "FAILED"},
        **v100,
    )
    ledger.job(4, "2025-06-30T18:00Z", 8, account="speech", user="bob", slurm={"since_submit": 7200}, **v100)
    ledger.measure(2, "2025-03-01T00:00Z", 10, {0: (10, 0, 80), 1: (10, 10, 0)})
    ledger.write(
        "serve",
        kind="measure",
        job=3,
        node="gpu02",
        user="bob",
        start=epoch("2025-03-05T00:00Z"),
        time=epoch("2025-03-05T04:00Z"),
        measured=[{"index": 0, "seconds": 14400, "utilisation": 40, "peak_mib": 30_000, "joules": 3.6e6}],
    )
    ledger.configure(
        PRICES + "[budget account vision]\nyear = 1000\n[budget account science]\nyear = 500 EUR\n"
    )
    return ledger


def figures(rows, key, *names):
    return {row[key]: tuple(row[name] for name in names) for row in rows}


@pytest.mark.parametrize("indexed", [False, True])
def test_the_site_goes_by_the_department_that_an_account_had_at_the_time(site, indexed):
    if indexed:
        site.report.run("sync", "--index-only")
    summary = site.report.json(*YEAR)
    total = summary["total"]
    assert (total["gpu_hours"], total["cost"], total["lost_gpu_hours"], total["energy_kwh"]) == (32, 52, 4, 1)
    assert (total["utilisation"], total["median_wait_seconds"]) == (40, 3600)
    assert (total["before"]["gpu_hours"], total["before"]["cost"], summary["period_before"]["from"][:10]) == (
        5,
        10,
        "2024-01-01",
    )
    assert figures(summary["departments"], "department", "gpu_hours", "cost", "lost_gpu_hours") == {
        "science": (30, 50, 4),
        "arts": (2, 2, 0),
    }
    assert [row["gpu_hours"] for row in summary["over_time"]] == [0, 0, 24, 0, 0, 6, 2, 0, 0, 0, 0, 0]
    assert figures(
        summary["types"], "type", "gpu_hours", "capacity_share", "median_wait_seconds", "down_share"
    ) == {
        "a100": (20, pytest.approx(20 / 4 / 8760), 60, None),
        "v100": (12, pytest.approx(12 / 4 / 8760), 5400, None),
    }
    assert figures(summary["demand"], "type", "queued")["v100"] == (pytest.approx(3 / 8760),)
    assert [budget["account"] for budget in summary["budgets"]] == ["science"]
    memory = summary["gpu_memory"]
    assert memory["measured_share"] == 24 / 32
    assert figures(memory["classes"], "up_to_gib", "runs", "gpu_hours", "share_that_fits") == {
        8: (1, 20, 20 / 24),
        16: (0, 0, 20 / 24),
        24: (0, 0, 20 / 24),
        32: (1, 4, 1),
    }
    for row in summary["departments"]:
        assert site.report.json(*YEAR, "-A", row["department"])["total"]["gpu_hours"] == row["gpu_hours"]


def test_a_group_goes_by_member_and_keeps_one_who_has_stopped(site):
    summary = site.report.json(*YEAR, "-A", "vision")
    assert [
        (row["user"], row["gpu_hours"], row["before"]["gpu_hours"], row["lost_gpu_hours"])
        for row in summary["members"]
    ] == [("alice", 20, 0, 0), ("bob", 4, 0, 4), ("carol", 0, 5, 0)]
    assert (
        summary["total"]["cost"]
        == site.report.json("bill", "--period", "2025", "-A", "vision")["statements"][0]["total"]
    )
    assert [(budget["used"], budget["lasting_per_day"]) for budget in summary["budgets"]] == [(24, None)]
    assert [(row["user"], row["cost"]) for row in site.report.csv(*YEAR, "-A", "vision")] == [
        ("alice", "40"),
        ("bob", "4"),
        ("carol", "0"),
    ]
    assert summary["warning_codes"] == ["allocations_left_out"]


def test_the_rate_at_which_a_budget_just_lasts(site):
    site.configure(PRICES + "[budget account vision]\n2025..2098 = 100024\n")
    before = epoch("2099-01-01T00:00Z") - time.time()
    (budget,) = site.report.json("summary", "--period", "2025..2098", "-A", "vision")["budgets"]
    assert budget["lasting_per_day"] == pytest.approx(100000 / (before / 86400), rel=1e-5)


def test_what_is_not_recorded_is_unknown(ledger):
    ledger.job(1, "2025-03-01T00:00Z", 10, account="vision")
    ledger.configure(PRICES)
    summary = ledger.report.json(*YEAR)
    total = summary["total"]
    assert total["lower_bound"] and [total["before"][key] for key in ("gpu_hours", "cost")] == [None, None]
    assert [total[key] for key in ("utilisation", "energy_kwh", "median_wait_seconds", "billing_hours")] == [
        None
    ] * 4
    assert (
        summary["departments"][0]["before"]["gpu_hours"] is None
        and summary["over_time"][0]["period"] == "2025-03"
    )
    assert summary["gpu_memory"] == {"measured_share": None, "classes": []}
    assert re.search(r"GPU-hours +>=10.00 +\?\n", ledger.report.text(*YEAR))
    assert "Caution: " in ledger.report.text(*YEAR, "--html")


def test_the_page_stands_alone_and_keeps_names_as_text(site):
    site.job(6, "2025-04-01T00:00Z", 50, account="vision", user="<script>&\x1b")
    page = site.report.text(*YEAR, "-A", "vision", "--html")
    assert not re.search(r"<script|src=|href=|url\(|\x1b", page) and "&#60;script&#62;" in page
    plots = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.S)]
    heights = [float(bar.get("height")) for bar in plots[0].iter("rect")]
    assert [round(height / max(heights) * 50) for height in heights] == [0, 0, 24, 50] + [0] * 8


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--period 2099", "has not begun"),
        ("--period 2025 -A visoin", "vision"),
        ("--html --json", "--html"),
    ],
)
def test_bad_input(site, words, cause):
    assert cause in site.report.error("summary", *words.split())
