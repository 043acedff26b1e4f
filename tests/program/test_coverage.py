"""Every report says the same of what the history lacks, beside its figures."""

import json
import os
import time

import pytest
from harness.program import epoch

PRICES = "timezone = UTC\n[prices]\na100 = 2\n[budget account vision]\nmonth = 5000\n"
NOVEMBER = ("--period", "2025-11")
COLUMNS = "JobID|User|Account|State|Start|End|NodeList|AllocTRES\n"


def import_days(ledger, *days, flags=(), cluster="test"):
    rows = [
        f"{epoch(day + 'T00:00Z') // 86400}|alice|vision|COMPLETED|{day}T00:00:00|{day}T23:59:00|n1|cpu=1,gres/gpu:a100=1\n"
        for day in days
    ]
    ledger.report.run("import", "-", "-M", cluster, *flags, input=COLUMNS + "".join(rows))


def begins_late(ledger):
    ledger.begin_recording("2025-11-28T00:00Z")


def has_a_hole_after_an_import(ledger):
    import_days(ledger, "2025-10-31", "2025-11-01")
    ledger.begin_recording("2025-11-28T00:00Z")


def has_a_hole_between_imports(ledger):
    import_days(ledger, "2025-10-31", "2025-11-01")
    import_days(ledger, "2025-11-27", "2025-11-29")


def sync_died(ledger):
    ledger.begin_recording()
    ledger.synced(epoch("2001-01-01T00:00Z"), epoch("2025-11-03T00:00Z"))


def sync_is_a_minute_short(ledger):
    ledger.begin_recording()
    ledger.synced(epoch("2001-01-01T00:00Z"), epoch("2025-11-30T23:59Z"))


def lost_an_end(ledger):
    ledger.begin_recording()
    ledger.job(7, "2025-11-10T00:00Z", None, node="gpu02", account="vision", slurm={"time_limit": 86400})


def lost_a_file(ledger):
    ledger.begin_recording()
    ledger.job(7, "2025-11-10T00:00Z", 1, node="gpu02", account="vision")
    ledger.report.run("sync", "--index-only")
    (ledger.month / "gpu02.jsonl").unlink()


def was_pruned(ledger):
    ledger.job(7, "2025-11-10T00:00Z", 1, account="vision")
    ledger.report.run("ledger", "prune", "--before", "2025-11-20", "--yes")


@pytest.mark.parametrize(
    "harm, doubt, cause, mark",
    [
        (begins_late, "unrecorded", "recording began at 2025-11-28 00:00:00", ">="),
        (has_a_hole_after_an_import, "unrecorded", "from 2025-11-01 23:59:00 to 2025-11-28 00:00:00", ">="),
        (has_a_hole_between_imports, "unrecorded", "from 2025-11-01 23:59:00 to 2025-11-27 00:00:00", ">="),
        (sync_died, "unread", "has not read test since 2025-11-03 00:00:00", ">="),
        (sync_is_a_minute_short, "unread", "has not read test since 2025-11-30 23:59:00", ">="),
        (lost_an_end, "lost_ends", "1 job (7): no end was recorded", "~"),
        (lost_a_file, "lost", "compressed or cut", ">="),
        (was_pruned, "pruned", "history begins at 2025-11-20", ">="),
    ],
)
def test_each_answer_has_the_cause_beside_its_figure(ledger, harm, doubt, cause, mark):
    ledger.job(1, "2025-11-29T00:00Z", 10, account="vision")
    ledger.configure(PRICES)
    harm(ledger)
    report = ledger.report
    for question in (), ("--demand", "--by", "month"), ("--waits",):
        answer = report.json(*question, *NOVEMBER)
        if question != ("--waits",) or doubt != "lost_ends":
            assert not answer["coverage"]["complete"] and cause in answer["warnings"][0]
    (row,) = report.csv(*NOVEMBER)
    assert (row["complete"], row["doubts"], row["lower_bound"]) == ("false", doubt, str(mark == ">=").lower())
    assert report.text(*NOVEMBER).startswith(mark)
    (budget,) = report.json("--budgets", *NOVEMBER)["budgets"]
    assert (budget["complete"], budget["outlook"]) == (False, "?") and cause in budget["problems"][0]
    assert cause in report.csv("--budgets", *NOVEMBER)[0]["problems"]

    assert f" {mark}" in report.text("bill", *NOVEMBER).split("Total")[1].splitlines()[0]
    assert cause in report.error("bill", *NOVEMBER, "--close")
    report.run("bill", *NOVEMBER, "--close", "--force")
    (statement,) = report.json("bill", *NOVEMBER)["statements"]
    (line,) = report.csv("bill", *NOVEMBER)
    assert not statement["complete"] and line["complete"] == "false"
    for form in (
        statement["problems"][0],
        line["problems"],
        report.text("bill", *NOVEMBER),
        report.text("bill", *NOVEMBER, "--html"),
    ):
        assert cause in form


def test_a_whole_month_is_complete_and_a_doubt_stays_with_its_account(ledger):
    ledger.begin_recording("2025-11-01T00:04Z")
    ledger.synced(epoch("2025-11-01T00:05Z"), int(time.time()) - 600)
    ledger.job(1, "2025-11-29T00:00Z", 10, account="vision")
    ledger.configure(PRICES)
    for window in NOVEMBER, ("--since", "30d"):
        assert ledger.report.json(*window, "--strict")["coverage"]["complete"]
    ledger.report.run("bill", *NOVEMBER, "--close", "--dry-run", "--strict")
    ledger.job(2, "2025-11-10T00:00Z", None, node="gpu02", account="art")
    statements = ledger.report.json("bill", *NOVEMBER)["statements"]
    assert {one["account"]: one["problems"] == [] for one in statements} == {"art": False, "vision": True}
    assert ledger.report.json("bill", *NOVEMBER, "-A", "vision", "--strict")["problems"] == []


def test_the_default_window_is_a_lower_bound_if_recording_began_within_it(ledger):
    ledger.job(1, int(time.time()) - 86400, 1)
    answer = ledger.report.json("--user", "alice")
    assert answer["total"]["lower_bound"] and "recording began" in answer["warnings"][0]
    assert "recording began" in ledger.report.json("--until", "2020-01-01")["warnings"][0]
    assert ledger.report.json("--since", "23h", "--strict")["total"]["complete"]


def test_a_period_is_not_closed_before_the_one_before_it(ledger):
    ledger.begin_recording()
    for job, month in enumerate(["2025-07", "2025-08", "2025-09", "2025-10", "2025-11"], 1):
        ledger.job(job, f"{month}-10T00:00Z", 1, account="vision")
    ledger.configure(PRICES)
    ledger.report.run("bill", "--period", "2025-08", "--close", "--strict")
    assert "2025-09 has not been billed" in ledger.report.error("bill", "--period", "2025-10", "--close")
    ledger.report.run("bill", *NOVEMBER, "--close", "--force")
    assert "incomplete: 2025-09-01..2025-10-31 has not been billed" in ledger.report.text("bill", *NOVEMBER)


def test_a_period_of_this_machines_cluster_is_not_closed_before_any_sync(ledger, tmp_path):
    ledger.begin_recording()
    ledger.job(1, "2025-11-10T00:00Z", 1)
    ledger.configure(PRICES)
    (tmp_path / "slurm.conf").write_text("ClusterName=test\n")
    error = ledger.report.error(
        "bill", *NOVEMBER, "--close", env={"SLURM_CONF": str(tmp_path / "slurm.conf")}
    )
    assert "has never read test" in error


def test_a_file_covers_what_sacct_was_asked_for_and_not_its_longest_job(ledger):
    rows = [
        ("10-01", "11-02"),
        ("11-01", "11-03"),
        ("11-10", "11-11"),
        ("11-29", "12-20"),
        ("11-30", "12-01"),
    ]
    lines = [
        f"{job}|alice|a|COMPLETED|2025-{start}T09:00:00|2025-{end}T09:00:00|n1|cpu=1,gres/gpu=1\n"
        for job, (start, end) in enumerate(rows, 1)
    ]
    ledger.report.run("import", "-", "-Mtest", input=COLUMNS + "".join(lines))

    def is_complete(period):
        return ledger.report.json("--period", period)["total"]["complete"]

    assert [is_complete(period) for period in ("2025-10-10", "2025-11", "2025-12-10")] == [False, True, False]
    ledger.report.run("import", "-", "-Mtest", "--period", "2025-Q4", input=COLUMNS + "".join(lines))
    assert is_complete("2025-Q4")
    ledger.report.run(
        "ledger", "undo-import", ledger.report.json("ledger", "imports")["imports"][-1]["id"], "--yes"
    )
    assert not is_complete("2025-Q4")


def test_a_cluster_that_left_or_came_at_another_time_is_not_missed(ledger):
    ledger.begin_recording()
    import_days(ledger, "2025-03-01", "2025-03-20", cluster="fox")
    complete = [
        ledger.report.json("--period", month)["total"]["complete"]
        for month in ("2025-02", "2025-03", "2025-04")
    ]
    assert complete == [True, False, True]
    assert not ledger.report.json("--period", "2025-04", "-M", "fox")["total"]["complete"]


@pytest.mark.parametrize("syncs_between", [True, False])
@pytest.mark.parametrize("keeps", [0, 4])
def test_a_lost_file_stays_a_gap_while_nodes_write_on(ledger, keeps, syncs_between):
    start = int(time.time()) - 9000
    for job in range(1, 13):
        ledger.job(job, start + job * 60, 0.01, node=f"gpu0{job % 3}")
    ledger.report.run("sync", "--index-only")
    path = ledger.month / "gpu01.jsonl"
    whole = path.read_text()
    path.unlink()
    path.write_text("".join(whole.splitlines(True)[:keeps]))
    size = path.stat().st_size
    for job in range(20, 50):
        if syncs_between and job % 10 == 0:
            ledger.report.run("sync", "--index-only")
        ledger.job(job, start + job * 60, 0.01, node=f"gpu0{job % 3}")
    for then in "sync", "sync", "no index":
        ledger.report.run("sync", "--index-only") if then == "sync" else os.rename(
            ledger.dir / "index", ledger.dir / "old"
        )
        assert ledger.report.json("--since", start_text(start + 300))["total"]["doubts"] == "lost"
        assert "lacks records of gpu01\n" in ledger.report.text("ledger", "verify", code=1)
    ledger.report.run("sync", "--index-only")
    (ledger.month / "new").write_text(whole + path.read_text()[size:])
    (ledger.month / "new").rename(path)
    ledger.report.run("sync", "--index-only")
    assert ledger.report.json("--since", start_text(start + 300), "--strict")["total"]["jobs"] == 38


def start_text(moment):
    return time.strftime("%FT%TZ", time.gmtime(moment))


@pytest.mark.parametrize("nodes", [32, 33, 100])
def test_running_jobs_have_their_figures_on_any_number_of_nodes(ledger, nodes):
    now = int(time.time())
    live = ledger.dir / "live/test"
    live.mkdir(parents=True)

    def measure(job, utilisation):
        record = {
            "v": 1,
            "kind": "measure",
            "job": job,
            "cluster": "test",
            "node": f"n{job}",
            "user": "alice",
        }
        record.update(
            time=now, start=now - 3600, measured=[{"index": 0, "seconds": 3600, "utilisation": utilisation}]
        )
        lines = ({"time": now, "gpus": []}, {**record, "source": "sampler"})
        (live / f"n{job}.jsonl").write_text(
            "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        )

    def start(job):
        """In one file, which a query looks at though it has no mark."""
        ledger.job(job, now - 3600, None, node=f"n{job}", slurm={"time_limit": 86400})
        with open(ledger.month / "all.jsonl", "a") as file:
            file.write((ledger.month / f"n{job}.jsonl").read_text())
        (ledger.month / f"n{job}.jsonl").unlink()

    def utilisation():
        return ledger.report.json("--since", "2h")["total"]["utilisation"]

    for job in range(1, nodes + 1):
        start(job)
        measure(job, 2)
    assert utilisation() == 2
    ledger.report.run("sync", "--index-only")
    assert utilisation() == 2 and ledger.report.json("ledger", "verify")["ok"]
    start(500)
    measure(500, 100)
    assert utilisation() == pytest.approx((2 * nodes + 100) / (nodes + 1))
    ledger.report.run("sync", "--index-only")
    for job in [*range(1, nodes + 1), 500]:
        measure(job, 7)
    ledger.report.run("sync", "--index-only")
    assert utilisation() == 7


def test_figures_from_a_part_of_a_day_are_marked(ledger):
    ledger.job(1, "2025-11-01T00:00Z", 24 * 30)
    for day in range(1, 31):
        ledger.measure(1, f"2025-11-{day:02}T00:00Z", 24, {0: (24, 12, 50)})
    for since, is_estimate in ("2025-11-01 12:00", False), ("2025-11-30", False), ("2025-11-30 22:00", True):
        window = "--waste", "--since", since, "--until", "2025-12-01"
        assert ledger.report.json(*window)["total"]["measured_estimate"] == is_estimate
        assert ("~50%" in ledger.report.text(*window)) == is_estimate


def test_a_budget_goes_by_its_recent_pace(ledger):
    today = int(time.time()) // 86400 * 86400
    ledger.begin_recording()
    for day in range(1, 331):
        ledger.job(day, today - day * 86400, 16 if day <= 14 else 1, account="vision")
    period = "..".join(time.strftime("%F", time.gmtime(today + days * 86400)) for days in (-330, 34))
    ledger.configure(f"timezone = UTC\n[budget account vision]\n{period} = {316 + 14 * 16 + 17 * 16}\n")
    (budget,) = ledger.report.json("--budgets", "--strict")["budgets"]
    assert budget["left"] == 17 * 16 and 16 <= (epoch(budget["runs_out"] + "T00:00Z") - today) / 86400 <= 21
