"""What makes reports comfortable to read."""


import pytest
from harness.program import epoch

DAY = epoch("2026-03-02T00:00:00+00:00")
MARCH = "--period", "2026-03"


@pytest.fixture
def jobs(ledger):
    for job, (hours, user, state) in enumerate(
        [(5, "alice", "TIMEOUT"), (90, "bob", "OUT_OF_MEMORY"), (20, "alice", "FAILED")]
    ):
        start = DAY + job * 3600
        more = {
            "user": user + "-with-long-name",
            "name": "train-" * 9,
            "account": "computer-vision-lab",
            "node": f"gpu-node-a100-{job:03}",
        }
        ledger.job(
            12345670 + job,
            start,
            hours,
            gpus=range(8),
            slurm={"state": state, "since_submit": 900 * job},
            **more,
        )
        ledger.measure(
            12345670 + job, start, hours, {0: (hours, 1, 50)}, node=more["node"], user=more["user"]
        )
    ledger.configure("[prices]\na100 = 2.5\n")
    return ledger.report


@pytest.mark.parametrize(
    "words",
    [
        "--jobs",
        "--waste",
        "--by account,user --peak",
        "--by gpu,state",
        "--user bob-with-long-name",
        "--waits --by account,user",
        "--demand",
        "--who gpu-node-a100-001",
    ],
)
def test_reports_fit_80_columns(jobs, words):
    lines = jobs.on_terminal(*words.split(), *MARCH).splitlines()
    assert len(lines) > 3 and max(map(len, lines)) <= 80, "\n".join(lines)


def test_80_columns_keep_what_answers_the_question(jobs):
    assert {"GPUS", "NAME"} <= set(
        next(
            line for line in jobs.on_terminal("--jobs", *MARCH).splitlines() if line.startswith("JOB")
        ).split()
    )


def test_a_job_gives_up_its_uuids_first(ledger):
    gpus = [{"index": 0, "type": "a100", "uuid": "GPU-0c1d2e3f-0000-0000-0000-000000000007"}]
    ledger.write("gpu01", kind="start", job=7, user="bob", node="gpu01", time=DAY, gpus=gpus)
    ledger.write("gpu01", kind="end", job=7, user="bob", node="gpu01", time=DAY + 3600, gpus=gpus)
    ledger.measure(7, DAY, 1, {0: (1, 1, 50)}, user="bob")
    text = ledger.report.on_terminal("7")
    assert "Left out to fit: UUID." in text, text


def test_a_flag_without_its_dashes_is_shown_with_them(jobs):
    assert "write gpu-report --free" in jobs.error("free")


def test_a_column_that_does_not_fit_is_named_and_a_pipe_has_all(jobs):
    assert max(map(len, jobs.on_terminal("12345671").splitlines())) <= 80
    text = jobs.on_terminal("--jobs", *MARCH)
    assert "Left out to fit:" in text and "OUT_OF_MEMORY" in text and "720.00" in text
    assert "train-" * 9 in jobs.text("--jobs", *MARCH)


@pytest.mark.parametrize(
    "words, order",
    [
        ("", [0, 1, 2]),
        ("--top 2", [1, 2]),
        ("--sort GPU_hours", [1, 2, 0]),
        ("--sort=+time", [0, 2, 1]),
        ("--sort=-start --top 1", [2]),
        ("--sort state", [2, 1, 0]),
        ("--sort wait", [2, 1, 0]),
    ],
)
def test_jobs_are_sorted_and_cut_in_every_format(jobs, words, order):
    ids, arguments = [12345670 + job for job in order], ["--jobs", *MARCH, *words.split()]
    answer = jobs.json(*arguments)
    assert [job["id"] for job in answer["jobs"]] == ids and answer["total"]["jobs"] == 3
    assert [int(job["id"]) for job in jobs.csv(*arguments)] == ids
    assert [int(line[:8]) for line in jobs.text(*arguments).splitlines() if line.startswith("1234")] == ids


def test_a_bad_sort_names_the_choices(jobs):
    assert "Did you mean 'cost'" in jobs.error("--jobs", "--sort", "cots")
    assert "needs --jobs" in jobs.error("--sort", "cost")


def test_a_period_can_span_several(jobs):
    answer = jobs.json("--period", "2026-01..2026-Q1")
    assert (answer["from"][:10], answer["to"][:10]) == ("2026-01-01", "2026-04-01")
    for bad in "2026-03..2026-01", "2026-03..", "2026..2026..2026":
        assert "the earlier first" in jobs.error("--period", bad)


def test_until_a_day_says_that_the_day_is_left_out(jobs):
    assert "2026-03-31 itself is left out" in jobs.text("-S2026-03-02", "-E2026-03-31")
    assert "--until 2026-04-01" in jobs.run("-S2026-03-02", "-E2026-03-31", "--csv", "--strict").stderr
    assert "left out" not in jobs.text("-S2026-03-02", "-E", "2026-03-31 12:00")
