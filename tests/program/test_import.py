"""import of saved files, on a machine with no Slurm."""

import os
import pty
import resource
import subprocess

import pytest
from harness.program import Reporter, gpu_seconds

HEADER = "JobID|User|Start|End|State|AllocTRES\n"


def row(job, start, end, gpus=1, state="COMPLETED"):
    end = f"2026-03-01T{end}:00" if end else "Unknown"
    return f"{job}|alice|2026-03-01T{start}:00|{end}|{state}|cpu=4,gres/gpu={gpus},gres/gpu:a100={gpus},gres/gpumem=8G\n"


def load(ledger, text, *options, **more):
    return ledger.report.json("import", "-", "--cluster", "test", *options, input=text, **more)


def total(ledger):
    figures = ledger.report.json("--since", "2026-01-01")["total"]
    return figures["gpu_hours"], figures["jobs"]


def test_importing_twice_or_over_recorded_jobs_counts_nothing_twice(ledger):
    ledger.job(1, "2026-03-01T10:00Z", 1, gpus=[2, 3])
    text = HEADER + row(1, "10:00", "11:00", 2) + row(2, "10:00", "12:00", 2)
    assert load(ledger, text)["runs"] == 2
    assert load(ledger, text)["added"] == 0
    assert total(ledger) == (6, 2)
    assert [job["nodes"][0]["gpus"] for job in ledger.report.json("--jobs", "--period", "2026")["jobs"]] == [
        [2, 3],
        None,
    ]
    assert "Imported jobs have none" in ledger.report.text("--job", "2")


def test_all_three_runs_of_a_requeued_job_count(ledger):
    load(
        ledger,
        HEADER
        + row(7, "01:00", "02:00", state="REQUEUED")
        + row(7, "03:00", "05:00", state="REQUEUED")
        + row(7, "06:00", "10:00"),
    )
    assert total(ledger) == (7, 1)
    assert len(ledger.report.json("--job", "7")["jobs"]) == 3


@pytest.mark.parametrize("raw_first", [True, False])
def test_array_tasks_are_the_same_with_and_without_their_raw_ids(ledger, raw_first):
    without = HEADER + row("10_1", "10:00", "11:00") + row("10_2", "10:00", "12:00")
    raw = "JobIDRaw|" + HEADER + "11|" + row("10_1", "10:00", "11:00") + "10|" + row("10_2", "10:00", "12:00")
    for text in [raw, without, raw] if raw_first else [without, raw, without]:
        load(ledger, text)
        assert total(ledger) == (3, 2)
    assert load(ledger, raw)["added"] == 0
    assert [job["id"] for job in ledger.report.json("--job", "10_1")["jobs"]] == [11]


def test_a_running_job_counts_for_its_elapsed_until_its_end_is_known(ledger):
    load(ledger, "Elapsed|" + HEADER + "03:00:00|" + row(1, "10:00", None, state="RUNNING"))
    assert total(ledger) == (3, 1)
    load(ledger, HEADER + row(1, "10:00", "15:00"))
    assert total(ledger) == (5, 1)


def test_without_elapsed_a_running_job_counts_to_the_files_last_time(ledger):
    assert (
        "no Elapsed"
        in load(ledger, HEADER + row(1, "10:00", None, state="RUNNING") + row(2, "11:00", "12:00"))[
            "warnings"
        ][0]
    )
    assert total(ledger) == (3, 2)


def test_the_same_file_in_another_zone_is_not_counted_again(ledger):
    text = HEADER + row(1, "10:00", "10:30")
    load(ledger, text)
    assert "--timezone" in load(ledger, text, "--timezone", "Asia/Tokyo")["warnings"][0]
    assert total(ledger) == (0.5, 1)


def test_shards_and_mig(ledger):
    text = (
        HEADER
        + row(1, "10:00", "11:00").replace("gpu:a100", "gpu:1g.5gb")
        + "2|bob|2026-03-01T10:00:00|2026-03-01T11:00:00|FAILED|gres/shard=2\n"
    )
    assert "--shards-per-gpu" in load(ledger, text)["warnings"][0]
    assert ledger.report.json("--job", "2")["jobs"][0]["gpu_hours"] is None
    load(ledger, text, "--shards-per-gpu", "8")
    rows = ledger.report.json("--by", "type", "--period", "2026")["rows"]
    assert [(row["type"], row["gpu_hours"]) for row in rows] == [("1g.5gb", 1), (None, 0.25)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_went_through_windows_and_a_spreadsheet(ledger, tmp_path, encoding):
    text = 'March jobs\r\n\r\n"jobid","USER","Start","End","AllocTRES",\r\n"1","alice","2026-03-01 10:00","2026-03-01 12:00","cpu=1,gres/gpu=2",\r\n,,,,,\r\n'
    (tmp_path / "jobs.csv").write_bytes(text.encode(encoding))
    ledger.report.run("import", tmp_path / "jobs.csv", "-M", "test")
    assert gpu_seconds(ledger.report.json("--job", "1")["total"]) == 4 * 3600


def test_an_unreadable_row_is_named_and_the_rest_imported(ledger):
    result = ledger.report.run(
        "import",
        "-",
        "-M",
        "test",
        input=HEADER + "1|alice|soon|Unknown|RUNNING|cpu=1\n" + row(2, "10:00", "11:00"),
        code=2,
    )
    assert "standard input:2: cannot read 'soon' as Start" in result.stderr
    assert total(ledger) == (1, 1)


@pytest.mark.parametrize(
    "arguments, text, words",
    [
        ("import", "", "FILE"),
        ("import /nonexistent", "", "No such file"),
        ("import -", "", "no header"),
        ("import -", HEADER + row(1, "10:00", "11:00"), "--cluster"),
        ("import - --since never", "", "cannot read --since"),
        ("import - --columns JobID,User,Start,End", "1|a|b|c\n", "no column AllocTRES"),
    ],
)
def test_refusals_lose_nothing(ledger, arguments, text, words):
    ledger.job(1, "2026-03-01T10:00Z", 1)
    assert words in ledger.report.error(*arguments.split(), input=text, env={"SLURM_CONF": "/nonexistent"})
    assert total(ledger) == (1, 1)


def test_half_a_line_left_by_a_killed_import_is_taken_back(ledger):
    load(ledger, HEADER + row(1, "10:00", "11:00"))
    with open(next(ledger.month.glob("import@*")), "a") as file:
        file.write('{"v":1,"kind":"run","job":2,"clus')
    assert load(ledger, HEADER + row(2, "10:00", "11:00"))["warnings"] == []
    assert total(ledger) == (2, 2)


def test_on_a_laptop_it_needs_no_set_up(tmp_path):
    laptop = Reporter(HOME=tmp_path, PATH="/nonexistent", SLURM_CONF="/nonexistent")
    result = laptop.run("import", "-", "--cluster", "fox", input=HEADER + row(1, "10:00", "11:00"))
    assert f"{tmp_path}/.local/state/gpu-report" in result.stderr
    assert laptop.json("--period", "2026")["total"]["gpu_hours"] == 1


def test_a_sites_missing_directory_is_not_made(ledger, tmp_path):
    ledger.configure(f"state_dir = {tmp_path}/unmounted\n")
    assert "Mount" in ledger.report.error(
        "import", "-", input=HEADER, env={"GPU_REPORT_STATE_DIR": ""}, code=3
    )
    assert not (tmp_path / "unmounted").exists()


def test_progress_shows_on_a_terminal(ledger, tmp_path):
    (tmp_path / "jobs").write_text(HEADER + row(1, "10:00", "11:00"))
    terminal, line = pty.openpty()
    subprocess.run(
        [ledger.report.program, "import", tmp_path / "jobs", "-M", "test"],
        env=ledger.report.env,
        stderr=line,
        check=True,
    )
    shown = b""
    while b"Indexing" not in shown:
        shown += os.read(terminal, 10000)
    assert b"100%" in shown


@pytest.mark.parametrize("tool", ["gzip", "xz", "zstd"])
def test_a_compressed_file_is_read_whole_or_not_at_all(ledger, tool, tmp_path):
    halves = HEADER + row(1, "10:00", "11:00"), row(2, "10:00", "12:00")
    data = b"".join(subprocess.check_output([tool], input=half.encode()) for half in halves)
    path = tmp_path / "jobs"
    for damaged in data[:-3], data[:-20] + bytes([data[-20] ^ 4]) + data[-19:]:
        path.write_bytes(damaged)
        assert "nothing was imported" in ledger.report.error("import", path, "--cluster", "test")
    assert total(ledger) == (None, 0)
    path.write_bytes(data)
    assert ledger.report.json("import", path, "--cluster", "test")["added"] == 2
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        assert ledger.report.json("import", "-", "--cluster", "test", stdin=pipe.stdout)["known"] == 2


def test_sync_does_not_wait_for_an_import_that_waits_for_its_input(ledger):
    command = [ledger.report.program, "import", "-", "--cluster", "test"]
    with subprocess.Popen(command, env=ledger.report.env, stdin=subprocess.PIPE, text=True) as waiting:
        # More than a pipe holds, so it has begun to read.
        waiting.stdin.write(HEADER + row(1, "10:00", "11:00") * 2000)
        waiting.stdin.flush()
        assert ledger.report.run("sync", "--index-only").stderr == ""
    assert waiting.returncode == 0 and total(ledger) == (1, 1)


def test_running_out_of_memory_is_said_in_words(ledger, tmp_path):
    if b"libasan" in ledger.report.program.read_bytes() or b"libtsan" in ledger.report.program.read_bytes():
        pytest.skip("a sanitizer needs more address space than the limit")
    path = tmp_path / "jobs.json"
    path.write_text('{"jobs":[{"steps":[' + "[]," * 8_000_000 + "[]]}]}")
    limit = (100 << 20, 100 << 20)
    error = ledger.report.error(
        "import",
        path,
        "--cluster",
        "test",
        code=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit),
    )
    assert "out of memory" in error
