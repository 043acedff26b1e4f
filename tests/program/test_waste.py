import pytest
from harness.program import epoch

DAY = ["--period", "2026-03-02"]


@pytest.fixture(params=["ledger", "index"])
def report(request, ledger):
    ledger.job(1, "2026-03-02T00:00:00+00:00", 10, gpus=(0, 1), name="train")
    # The second record repeats the first. The last two hours were not measured.
    ledger.measure(1, "2026-03-02T00:00:00+00:00", 2, {0: (2, 0, 50), 1: (2, 2, 0)})
    ledger.measure(1, "2026-03-02T00:00:00+00:00", 8, {0: (8, 0, 90), 1: (8, 6, 10)})
    ledger.job(2, "2026-03-02T00:00:00+00:00", 5, gpus=(2,), user="bob")
    if request.param == "index":
        ledger.report.run("sync", "--index-only")
    return ledger.report


def figures(row):
    return [row[key] for key in ("gpu_hours", "measured_gpu_hours", "idle_gpu_hours", "utilisation", "jobs")]


def test_unmeasured_time_is_not_idle(report):
    answer = report.json(*DAY)
    assert [figures(row) for row in answer["rows"]] == [[20, 16, 6, 50, 1], [5, 0, None, None, 1]]
    assert figures(answer["total"]) == [25, 16, 6, 50, 2] and answer["total"]["measured_share"] == 0.64
    assert "50% mean utilisation and 6.00 idle GPU-hours, in the 80.0%" in report.text("-u", "alice", *DAY)


def test_each_gpu_has_its_own_figures(report):
    rows = report.json(*DAY, "--by", "gpu")["rows"]
    assert [figures(row) for row in rows] == [[10, 8, 0, 90, 1], [10, 8, 6, 10, 1], [5, 0, None, None, 1]]
    (job,) = report.json("--job", 1)["jobs"]
    devices = job["nodes"][0]["devices"]
    assert [(gpu["utilisation"], gpu["peak_memory_mib"]) for gpu in devices] == [(90, 1024), (10, 2048)]
    assert "PEAK MEMORY" in report.text("--job", 1) and "UTIL" not in report.text("--job", 2)


def test_waste_ranks_users_and_lists_only_jobs_with_idle_time(report):
    answer = report.json("--waste", *DAY)
    assert [row["user"] for row in answer["rows"]] == ["alice", "bob"]
    assert [(job["id"], job["idle_gpu_hours"]) for job in answer["jobs"]] == [(1, 6)]
    assert "waste is unknown" in report.text("--waste", "-u", "bob", *DAY)


def test_two_sidecars_and_a_late_sample_count_no_time_twice(ledger):
    ledger.job(1, "2026-03-02T00:00:00+00:00", 4)
    ledger.measure(1, "2026-03-02T00:00:00+00:00", 3, {0: (3, 3, 0)})
    ledger.measure(1, "2026-03-02T01:00:00+00:00", 5, {0: (5, 5, 0)})
    assert figures(ledger.report.json(*DAY)["total"]) == [4, 4, 4, 0, 1]


def on_a_share(ledger, job, start, share, **figures):
    """A job with an hour on GPU 0, all of it measured."""
    start = epoch("2026-03-02T00:00:00+00:00") + start * 3600
    common = {"job": job, "node": "gpu01", "user": "alice", "start": start, "time": start + 3600}
    gpus = [{"index": 0, "type": "a100", "share": share}]
    ledger.write("gpu01", kind="end", gpus=gpus, complete=True, job_nodes="gpu01", **common)
    measured = [{"index": 0, "seconds": 3600, "joules": 3.6e6, **figures}]
    ledger.write("gpu01", kind="measure", measured=measured, step=1800, use="aa", **common)


@pytest.mark.parametrize("indexed", [False, True])
def test_a_job_is_judged_by_its_share_and_a_card_as_a_whole(ledger, indexed):
    on_a_share(ledger, 1, 0, 0.25, utilisation=100, card_seconds=3600, card_busy=3240)
    for job in 2, 3, 4, 5:
        on_a_share(ledger, job, 1, 0.25, card_seconds=900, card_busy=90)
    on_a_share(ledger, 6, 2, 1, utilisation=50)
    if indexed:
        ledger.report.run("sync", "--index-only")
    (card,) = ledger.report.json(*DAY, "--by", "gpu")["rows"]
    assert figures(card) == [2.25, 2.25, 0, 50, 6] and "card_seconds" not in card
    assert figures(ledger.report.json(*DAY)["total"]) == [2.25, 1.25, 0, 60, 6]


@pytest.mark.parametrize("indexed", [False, True])
def test_what_the_first_release_guessed_or_misjudged_is_no_figure(ledger, indexed):
    on_a_share(ledger, 1, 0, 1, utilisation=0, idle=3600, peak_mib=9, by_position=True)
    on_a_share(ledger, 2, 1, 0.25, utilisation=4, idle=3600, peak_mib=9)
    if indexed:
        ledger.report.run("sync", "--index-only")
    answer = ledger.report.json("--waste", *DAY)
    assert figures(answer["total"]) == [1.25, 0, None, None, 2] and not answer["jobs"]
    assert answer["total"]["energy_kwh"] == 0.25
    for job in 1, 2:
        (run,) = ledger.report.json("--job", job)["jobs"]
        assert [run[key] for key in ("utilisation", "peak_memory_mib", "findings", "use_over_time")] == [
            None
        ] * 4


def test_the_sum_over_jobs_differs_from_the_peak(ledger):
    ledger.job(1, "2026-03-02T00:00:00+00:00", 1, gpus=(0, 1), cpus=8)
    ledger.job(2, "2026-03-02T01:00:00+00:00", 30, gpus=(0, 1, 2), cpus=2)
    rows = ledger.report.json("--period", "2026-03", "--by", "day", "--peak")["rows"]
    keys = "summed_gpus", "peak_gpus", "summed_cpus", "peak_cpus"
    assert [[row[key] for key in keys] for row in rows[:3]] == [[5, 3, 10, 8], [3, 3, 2, 2], [0, 0, 0, 0]]
