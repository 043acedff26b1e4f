"""--waits and --demand, on written ledgers."""

import random
import statistics
import time

import pytest
from harness.program import epoch

DAY = epoch("2026-03-02T00:00:00+00:00")
MARCH = "--period", "2026-03"


def waited(ledger, job, start, wait, hours=1, **more):
    times = {} if wait is None else {"since_submit": wait + 500, "since_eligible": wait}
    ledger.job(job, start, hours, slurm=times, **more)


def figures(row):
    return [row[key] for key in ("jobs", "median_wait_seconds", "p90_wait_seconds", "max_wait_seconds")]


def test_waits_count_from_eligible_for_jobs_that_started_in_the_window(ledger):
    for job in range(1, 11):
        waited(ledger, job, DAY + job * 3600, job * 60)
    ledger.job(11, DAY, 1, gpus=(0, 1), type="t4", user="bob", slurm={"since_submit": 7200})
    waited(ledger, 12, DAY - 2 * 86400, 99999, hours=72)
    waited(ledger, 13, DAY, None, type="t4")
    answer = ledger.report.json("--waits", *MARCH)
    assert [(row["type"], *figures(row)) for row in answer["rows"]] == [
        ("a100", 10, 330, 540, 600),
        ("t4", 1, 7200, 7200, 7200),
    ]
    assert (
        answer["total"]["jobs_with_unknown_wait"] == 1
        and "1 job with no submit time" in answer["warnings"][0]
    )
    assert [
        (row["size"], row["jobs"]) for row in ledger.report.json("--waits", "--by=size", *MARCH)["rows"]
    ] == [(1, 10), (2, 1)]
    assert [row["user"] for row in ledger.report.csv("--waits", "--by=user", "--top=1", *MARCH)] == ["bob"]
    assert figures(ledger.report.json("--waits", "--user=bob", "--period=2026-02")["total"]) == [
        0,
        None,
        None,
        None,
    ]
    assert "5min 30s" in ledger.report.text("--waits", *MARCH)


@pytest.mark.parametrize("seed", [1, 2])
def test_waits_and_demand_equal_a_count_minute_by_minute(ledger, seed):
    chance, jobs = random.Random(seed), []
    ledger.write(
        "sync",
        kind="node",
        source="controller",
        node="gpu01",
        time=DAY - 86400,
        installed={"a100": 4},
    )
    for index in range(4):
        start = DAY - 7200
        while (start := start + 60 * chance.choice([0, 0, 30, 200])) < DAY + 3 * 86400:
            wait, minutes = 60 * chance.choice([0, 5, 90]), chance.randint(10, 600)
            jobs.append((start - wait, start, start + 60 * minutes, chance.choice(["alice", "bob"])))
            waited(ledger, len(jobs), start, wait, minutes / 60, gpus=(index,), user=jobs[-1][3])
            start += 60 * minutes
    window = "--period", "2026-03-02..2026-03-03"
    for _ in "without an index", "with one":
        for row in ledger.report.json("--waits", "--by=day,user", *window)["rows"]:
            day = epoch(row["day"] + "T00:00:00+00:00")
            waits = sorted(
                start - since
                for since, start, _, user in jobs
                if day <= start < day + 86400 and user == row["user"]
            )
            p90 = next(wait for wait in waits if sum(other <= wait for other in waits) >= 0.9 * len(waits))
            assert figures(row) == [len(waits), statistics.median(waits), p90, waits[-1]]
        rows = ledger.report.json("--demand", "--by=day", *window)["rows"]
        assert len(rows) == 2
        for row in rows:
            minutes = range(epoch(row["from"]), epoch(row["to"]), 60)
            held, queued = (
                [sum(job[part] <= minute < job[part + 1] for job in jobs) for minute in minutes]
                for part in (1, 0)
            )
            assert [row["held"], row["queued"]] == pytest.approx(list(map(statistics.mean, (held, queued))))
            # With no note from sync, the GPUs that nobody held may have been out of service.
            assert min(held) < 4 and (row["full_share"], row["free_while_waiting"]) == (None, None)
            assert (row["peak_queued"], row["out_of_service"], row["free_for_limits"]) == (
                max(queued),
                None,
                None,
            )
        ledger.report.run("sync", "--index-only")


def test_demand_takes_causes_from_samples_for_as_long_as_they_hold(ledger):
    ledger.write(
        "sync",
        kind="node",
        source="controller",
        node="gpu01",
        time=DAY,
        installed={"a100": 4},
    )
    waited(ledger, 1, DAY, 0, hours=2)
    samples = ledger.dir / "demand/test/2026-03-02.tsv"
    samples.parent.mkdir(parents=True)
    samples.write_text(f"{DAY}\ta100\t6\t1\t0\t2\t0\t0\ntorn\n{DAY + 900}\ta100\t6\t3\t0\t0\t0\t0\n")
    first, second = ledger.report.json("--demand", "-S2026-03-02", "-E", "2026-03-02 02:00")["rows"]
    keys = "period", "queued", "out_of_service", "full_share", "free_for_limits", "sampled_share"
    assert [first[key] for key in keys] == ["2026-03-02 00:00", 6, 2, 0.5, 1, 0.5]
    assert (first["from"], first["to"]) == ("2026-03-02T00:00:00+00:00", "2026-03-02T00:30:00+00:00")
    assert [second[key] for key in keys] == ["2026-03-02 01:00", 0, None, None, None, 0]
    assert "--by takes one of" in ledger.report.error("--demand", "--by=user")
    assert "does not go with --demand" in ledger.report.error("--demand", "--me")


@pytest.mark.parametrize("days_before, figures_known", [(0, True), (28, False)])
def test_all_figures_of_a_row_of_demand_are_of_one_span(ledger, days_before, figures_known):
    ledger.write("sync", kind="node", source="controller", node="gpu01", time=DAY, installed={"a100": 4})
    waited(ledger, 1, DAY, 0, hours=24, gpus=range(4))
    waited(ledger, 2, DAY - days_before * 86400, 0, hours=0)
    (row,) = ledger.report.json("--demand", "-S2026-01-01", "-E2026-03-03")["types"]
    assert epoch(row["from"]) == DAY - days_before * 86400 and row["doubts"] == "unrecorded"
    assert row["held"] == pytest.approx(4 / (days_before + 1))
    assert (row["gpus"], row["full_share"]) == ((4, 1) if figures_known else (None, None))


def test_that_nobody_waited_is_not_known_where_sync_has_not_read(ledger):
    ledger.begin_recording()
    ledger.write("sync", kind="node", source="controller", node="gpu01", time=DAY, installed={"a100": 4})
    ledger.synced(DAY, DAY + 86400)
    waited(ledger, 1, DAY, 0, hours=48)
    rows = ledger.report.json("--demand", "-S2026-03-02", "-E2026-03-04", "--by=day")["rows"]
    assert [row["free_while_waiting"] for row in rows] == [0, None]


def test_without_sync_the_share_of_full_time_is_unknown(ledger):
    waited(ledger, 1, int(time.time()) - 7200, 600)
    (row,) = ledger.report.json("--demand")["types"]
    assert (row["gpus"], row["full_share"], row["free_while_waiting"]) == (None, None, None) and row[
        "held"
    ] > 0


def test_the_queue_is_a_lower_bound_until_the_last_job_with_no_submit_time_started(ledger):
    for job, wait in enumerate([600, None, 600], 1):
        waited(ledger, job, DAY + job * 86400 - 3600, wait)
    window = "--demand", "-S2026-03-02", "-E2026-03-05", "--by=day"
    answer = ledger.report.json(*window)
    assert [row["queued_lower_bound"] for row in answer["types"] + answer["rows"]] == [
        True,
        True,
        True,
        False,
    ]
    assert ">=0.00" in ledger.report.text(*window)


def test_importing_a_file_again_fills_in_the_waits(ledger, tmp_path):
    columns = {"JobID": 7, "User": "alice", "Start": DAY, "End": DAY + 3600, "AllocTRES": "cpu=1,gres/gpu=2"}
    for more, wait in (
        ({}, None),
        ({"Submit": DAY - 900}, 900),
        ({"Submit": DAY - 900, "Eligible": DAY - 60}, 60),
    ):
        row = {**columns, **more}
        (tmp_path / "jobs.txt").write_text("|".join(row) + "\n" + "|".join(map(str, row.values())) + "\n")
        ledger.report.run("import", tmp_path / "jobs.txt", "--cluster=test")
        assert ledger.report.json("--waits", *MARCH)["total"]["max_wait_seconds"] == wait
        assert ledger.report.json(*MARCH)["total"]["gpu_hours"] == 2
