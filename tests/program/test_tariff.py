"""Prices and budgets are the same for every caller, and name what exists."""

import pytest

MARCH = ("--period", "2026-03")
ZONES = ["UTC", "Pacific/Kiritimati", "America/Los_Angeles", "UTC+11"]


@pytest.mark.parametrize("site_zone", ["", "timezone = Asia/Tokyo\n"])
def test_the_callers_zone_changes_no_cost_and_no_budget(ledger, site_zone):
    ledger.job(1, "2026-03-14T06:00Z", 36)
    ledger.job(2, "2026-02-28T06:00Z", 36, user="bob")
    ledger.job(3, "2026-03-31T06:00Z", 36, user="bob")
    ledger.configure(
        site_zone + "[prices]\na100 = 1\n[prices from 2026-03-15]\na100 = 2\n"
        "[budget user bob]\nmonth = 20\n2026-Q1 = 500\n"
    )
    callers = [{"env": {"TZ": zone}} for zone in [*ZONES, ""]]
    costs = [ledger.report.json("--user", "alice", *MARCH, **caller)["total"]["cost"] for caller in callers]
    costs += [ledger.report.json("--job", "1", "--timezone", zone)["total"]["cost"] for zone in ZONES]
    budgets = [ledger.report.json("--user", "bob", *MARCH, **caller)["budgets"] for caller in callers]
    assert len(set(costs)) == 1 and all(each == budgets[0] for each in budgets)
    assert [budget["period"] for budget in budgets[0]] == ["2026-Q1", "2026-03"]
    if site_zone:
        assert costs[0] == 9 + 27 * 2
        assert (budgets[0][1]["used"], budgets[0][1]["runs_out"]) == (27 + 9, "2026-03-01")


@pytest.fixture(params=["indexed", "unindexed"])
def site(ledger, request):
    ledger.job(1, "2026-03-01T00:00Z", 10, type="A100", partition="Short", qos="low", account="vision")
    ledger.job(2, "2026-03-02T00:00Z", 1, type="A100", partition="long", user="Bob")
    ledger.job(3, "2026-03-03T00:00Z", 2, type="A100", partition="LONG", user="bob")
    if request.param == "indexed":
        ledger.report.run("sync", "--index-only")
    return ledger


@pytest.mark.parametrize(
    "section, cost",
    [
        ("[prices]\nA100 = 2\n", 26),
        ("[prices partition short]\n* = 2\n", 23),
        ("[prices qos LOW]\n* = 2\n", 23),
        ("[prices partition long]\n* = 2\n", 14),
        ("[prices partition long]\n* = 2\n[prices partition LONG]\n* = 3\n", 18),
    ],
)
def test_case_in_prices(site, section, cost):
    site.configure("[prices]\n* = 1\n" + section)
    assert site.report.json(*MARCH, "--strict")["total"]["cost"] == cost


def test_case_in_budgets(site):
    site.configure(
        "[budget user ALICE]\nmonth = 100\n[budget user Bob]\nmonth = 100\n[budget account Vision]\nmonth = 50\n"
    )
    rows = site.report.json(*MARCH, "--strict")["rows"]
    assert {row["user"]: row["budget_share"] for row in rows} == {"alice": 0.1, "bob": None, "Bob": 0.01}
    assert site.report.json("--by", "account", *MARCH)["rows"][0]["budget_share"] == 0.2
    site.configure("[budget account vision]\nmonth = 1\n[budget account Vision]\nmonth = 2\n")
    assert "second time" in site.report.error(*MARCH)


@pytest.mark.parametrize(
    "section, words",
    [
        (
            "[prices]\na10 = 2\n",
            "GPU type 'a10' applies to nothing, because none of that name is known. Did you mean",
        ),
        ("[prices partition shrot]\n* = 2\n", "partition 'shrot'"),
        ("[prices partition Long]\n* = 2\n", "partition 'Long'"),
        ("[prices qos lowest]\n* = 2\n", "QOS 'lowest'"),
        ("[budget account visoin]\nmonth = 2\n", "account 'visoin'"),
        ("[budget user alcie]\nmonth = 2\n", "user 'alcie'"),
    ],
)
def test_an_unknown_name_is_a_warning(site, section, words):
    site.configure("[prices]\n* = 1\n" + section)
    answer = site.report.json(*MARCH, "--by", "user,account")
    (warning,) = answer["warnings"]
    assert "gpu-report.conf:4: " in warning and words in warning
    assert answer["total"]["cost"] == 13


def test_what_exists_but_has_had_no_job_is_known(site):
    site.write("sync", kind="node", node="gpu09", time=0, installed={"h100": 1})
    site.write("sync", kind="account", account="speech", parent_account="root", time=0)
    site.configure(
        "[prices]\n* = 1\nh100 = 2\nuntyped = 1\n[budget account speech]\nyear = 1\n[budget user root]\nyear = 1\n"
    )
    assert site.report.json(*MARCH)["warnings"] == []
