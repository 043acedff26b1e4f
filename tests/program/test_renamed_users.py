"""Users who were renamed or deleted, so that the records of one job disagree on the name."""

import pytest

MARCH = ("--period", "2026-03")
TIMES = "2026-03-01T10:00:00|2026-03-01T13:00:00|gres/gpu=2"


def load(ledger, rows, columns="JobID|User"):
    text = f"{columns}|Start|End|AllocTRES\n" + "".join(row + "\n" for row in rows)
    return ledger.report.json("import", "-", "-M", "test", input=text)


def hours(ledger, *options):
    return {row["user"]: row["gpu_hours"] for row in ledger.report.json(*MARCH, *options)["rows"]}


def node_alone(ledger, start, end, **who):
    """As a node records a job when the controller does not answer."""
    gpus = [{"index": index, "type": "a100"} for index in (0, 1)]
    common = {"job": 1, "node": "gpu01", "gpus": gpus, "complete": True, **who}
    ledger.write("gpu01", kind="start", time=start, **common)
    ledger.write("gpu01", kind="end", time=end, start=start, **common)


@pytest.mark.parametrize("with_slurms_times", [True, False])
@pytest.mark.parametrize("uid", [None, 1001])
@pytest.mark.parametrize(
    "recorded, imported, counted",
    [
        ("alice", "alice2", "alice2"),
        ("alice", "", "alice"),
        ("alice", "1001", "alice"),
        ("1001", "alice", "alice"),
        ("nobody", "alice", "alice"),
        ("Alice", "alice", "Alice"),
    ],
)
def test_a_job_under_two_names_counts_once(ledger, with_slurms_times, uid, recorded, imported, counted):
    if with_slurms_times:
        ledger.job(1, "2026-03-01T10:00Z", 3, gpus=[0, 1], user=recorded, uid=uid)
    else:
        node_alone(ledger, 1772359201, 1772370002, user=recorded, uid=uid)
    load(ledger, [f"1|{imported}|{uid or ''}|{TIMES}"], "JobID|User|UID")
    assert hours(ledger) == {counted: 6}
    (job,) = ledger.report.json("--job", "1")["jobs"]
    assert job["nodes"][0]["gpus"] == [0, 1]


def test_an_id_that_another_user_got_later_is_another_job(ledger):
    node_alone(ledger, 1772370000 + 120, 1772370000 + 3720, user="bob")
    load(ledger, [f"1|alice|{TIMES}"])
    assert hours(ledger) == {"alice": 6, "bob": 2}


def test_a_job_requeued_across_a_rename_is_one_job_of_the_new_name(ledger):
    ledger.job(1, "2026-03-01T10:00Z", 1, user="alice", uid=1001, slurm={"state": "REQUEUED"})
    ledger.job(1, "2026-03-01T12:00Z", 2, user="alice2", uid=1001, restart=1)
    ledger.report.run("sync", "--index-only")
    total = ledger.report.json("--user", "alice2", *MARCH)["total"]
    assert (total["gpu_hours"], total["jobs"]) == (3, 1)


def test_measured_waste_stays_with_a_renamed_users_job(ledger):
    ledger.job(1, "2026-03-01T10:00Z", 3, gpus=[0, 1])
    ledger.measure(1, "2026-03-01T10:00Z", 3, {0: (3, 2, 30)})
    load(ledger, [f"1|alice2|{TIMES}"])
    assert ledger.report.json(*MARCH)["total"]["idle_gpu_hours"] == 2


def test_a_deleted_users_jobs_count_under_the_uid_or_the_unknown_user(ledger):
    assert load(ledger, [f"1||4242|{TIMES}"], "JobID|User|UID")["warnings"] == []
    assert "(unknown)" in load(ledger, [f"2||{TIMES}"])["warnings"][0]
    assert hours(ledger) == {"4242": 6, "(unknown)": 6}
    assert hours(ledger, "--user", "4242") == {"4242": 6}
    load(ledger, [f"2|bob|{TIMES}"])
    assert hours(ledger) == {"4242": 6, "bob": 6}


@pytest.mark.parametrize("indexed", [True, False])
def test_aliases_join_histories(ledger, indexed):
    for job, user in enumerate(["Alice", "alice2", "alice3", "4242", "bob"], 1):
        ledger.job(job, "2026-03-01T10:00Z", job, gpus=[job], user=user)
    ledger.configure(
        "[User Aliases]\nAlice = alice2\nalice2 = alice3\n4242 = alice3\n[budget user alice2]\nmonth = 20\n"
    )
    if indexed:
        ledger.report.run("sync", "--index-only")
    assert hours(ledger) == {"alice3": 10, "bob": 5}
    for name in "Alice", "alice3", "4242":
        assert hours(ledger, "--user", name) == {"alice3": 10}
    assert ledger.report.json(*MARCH)["budgets"][0]["used"] == 10
    assert ledger.report.json("--job", "1")["jobs"][0]["user"] == "alice3"
    assert ledger.report.json("--who", "gpu01:2", *MARCH)["holders"][0]["user"] == "alice3"
    ledger.configure("")
    assert len(hours(ledger)) == 5


@pytest.mark.parametrize(
    "text, words",
    [
        ("[user aliases]\na = b\nb = a\n", "conf:3: b = a leads back"),
        ("[user aliases]\na = b\na = c\n", "already an old name of 'b'"),
        ("[user aliases]\na =\n", "old = new"),
        ("[user aliases]\na, b = c\n", "old = new"),
        ("[user alias]\na = b\n", "[user aliases]"),
    ],
)
def test_bad_aliases_are_refused(ledger, text, words):
    ledger.configure(text)
    assert words in ledger.report.error(*MARCH)
