"""A list that is too long for memory is still printed whole or not at all."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from harness.ledger import Ledger

JOBS = 20_000
NOVEMBER = ("--period", "2025-11")


def name_of(job):
    return f"{job:05}" * 200


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    """Its names alone are 20 MB. The order by start scatters the ids."""
    ledger = Ledger(tmp_path_factory.mktemp("long"))
    rows = [
        f"{job}|u{job % 700}|COMPLETED|{start}|{start + job}|n{job % 9}|cpu=1,gres/gpu=1|{name_of(job)}\n"
        for job in range(1, JOBS + 1)
        for start in [1762000000 + job * 7919 % JOBS]
    ]
    columns = "JobID|User|State|Start|End|NodeList|AllocTRES|JobName\n"
    ledger.report.run("import", "-", "-M", "test", input=columns + "".join(rows))
    return ledger


@pytest.fixture
def long(indexed, ledger):
    shutil.copytree(indexed.dir, ledger.dir, dirs_exist_ok=True)
    ledger.report.run("sync", "--index-only")
    return ledger


def by_start(jobs):
    return sorted(jobs, key=lambda job: job * 7919 % JOBS)


def test_each_form_has_every_job_in_order(long):
    long.job(JOBS + 1, 1762000000 + JOBS, 1, name=name_of(JOBS + 1))
    expected = [(job, name_of(job)) for job in [*by_start(range(1, JOBS + 1)), JOBS + 1]]
    assert [(int(row["id"]), row["name"]) for row in long.report.csv("--jobs", *NOVEMBER)] == expected
    assert [(run["id"], run["name"]) for run in long.report.json("--jobs", *NOVEMBER)["jobs"]] == expected
    lines = [line.split() for line in long.report.text("--jobs", *NOVEMBER).splitlines()]
    assert [(int(words[0]), words[-1]) for words in lines if words[2:3] == ["COMPLETED"]] == expected
    longest = long.report.csv("--jobs", "--sort", "time", "--user", "u3,u4", *NOVEMBER)
    assert [int(row["id"]) for row in longest] == [job for job in range(JOBS, 0, -1) if job % 700 in (3, 4)]


def test_many_rows_come_in_order_in_each_form(long):
    seconds = {f"u{user}": sum(range(user, JOBS + 1, 700)) for user in range(700)}
    expected = sorted(seconds, key=seconds.get, reverse=True)
    assert [row["user"] for row in long.report.csv("--by", "user", *NOVEMBER)] == expected
    rows = long.report.json("--by", "user", *NOVEMBER)["rows"]
    assert [(row["user"], round(row["gpu_hours"] * 3600)) for row in rows] == [
        (u, seconds[u]) for u in expected
    ]


@pytest.mark.parametrize("form", ["--csv", "--json"])
def test_with_no_room_for_its_jobs_it_prints_nothing(long, form):
    question = "--jobs", form, *NOVEMBER
    assert "set TMPDIR" in long.report.error(*question, env={"TMPDIR": "/nonexistent"}, code=3)


def test_once_it_has_begun_it_needs_nothing_of_the_state_directory(long):
    long.job(5, 1762000000 + 5 * 7919 % JOBS, 1, user="u5", node="n5")
    command = [long.report.program, "--jobs", "--csv", *NOVEMBER]
    with subprocess.Popen(command, env=long.report.env, stdout=subprocess.PIPE, text=True) as process:
        header = process.stdout.readline()
        # The pipe is full long before the list ends.
        for file in filter(lambda path: path.is_file(), long.dir.rglob("*")):
            file.write_bytes(b"")
        rows = list(csv.DictReader(io.StringIO(header + process.stdout.read())))
    assert process.returncode == 0
    assert [int(row["id"]) for row in rows] == by_start(range(1, JOBS + 1))


def test_damage_to_its_last_jobs_is_found_before_any_is_printed(long):
    largest = max((long.dir / "index").iterdir(), key=lambda file: file.stat().st_size)
    whole = largest.read_bytes()
    noted = []
    for place in range(len(whole) // 10, len(whole), len(whole) // 10):
        largest.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        result = long.report.run("--jobs", "--json", "--sort", "job", *NOVEMBER)
        assert [run["id"] for run in json.loads(result.stdout)["jobs"]] == list(range(1, JOBS + 1))
        noted.append("ledger alone" in result.stderr)
    assert any(noted)
