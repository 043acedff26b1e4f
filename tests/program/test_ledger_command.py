"""gpu-report ledger: what each action does, and that none loses a record, whenever it is killed."""

import itertools
import json
import os
import pty
import shutil
import subprocess
import threading
import time

import pytest
from harness.program import PROGRAM, epoch

ALL = ("--since", "2026-01-01", "--until", "2026-05-01")
HEADER = "JobID|JobName|User|UID|Account|Start|End|State|NodeList|AllocTRES\n"


def row(job, day, user="bob", hours=1, name="fit", uid=""):
    return f"{job}|{name}|{user}|{uid}|lab|2026-{day}T00:00:00|2026-{day}T{hours:02}:00:00|COMPLETED|gpu09|cpu=1,gres/gpu=1\n"


def load(ledger, *rows):
    return ledger.report.json("import", "-", "--cluster", "test", input=HEADER + "".join(rows))


def hours(ledger, *window):
    return {row["user"]: row["gpu_hours"] for row in ledger.report.json(*(window or ALL))["rows"]}


def contents(ledger):
    """Of each file in the state directory, as standard tools give it."""
    return {
        path: subprocess.check_output(["zstdcat", path]) if path.suffix == ".zst" else path.read_bytes()
        for path in ledger.dir.rglob("*")
        if path.is_file()
    }


def lines(ledger):
    texts = (text for path, text in contents(ledger).items() if path.match("ledger/*/*/[!.]*"))
    return sorted(line for text in texts for line in text.splitlines() if line)


@pytest.fixture
def site(ledger):
    ledger.enter_month("2026-01")
    ledger.write(
        "sync@head", kind="node", node="gpu01", time=epoch("2026-01-01T00:00Z"), installed={"a100": 2}
    )
    ledger.job(1, "2026-01-10T00:00Z", 10, name="secret-plan", uid=4321, group="alice", account="lab")
    ledger.job(2, "2026-01-11T00:00Z", 20, user="bob", node="gpu02", account="lab")
    ledger.job(3, "2026-01-31T00:00Z", 48, user="bob", account="lab")
    ledger.enter_month("2026-02")
    ledger.job(4, "2026-02-10T00:00Z", 40, name="secret-plan", uid=4321, account="lab")
    load(ledger, row(5, "01-05"), row(6, "03-05", "alice", 2, "secret-import"))
    return ledger


WHOLE = {"alice": 52, "bob": 69}


def test_status_tells_months_sizes_gaps_and_quiet_nodes(site):
    (cluster,) = site.report.json("ledger", "status")["clusters"]
    jobs = {month["month"]: month["jobs"] for month in cluster["months"] if month["jobs"]}
    assert jobs == {"2026-01": 4, "2026-02": 1, "2026-03": 1} and cluster["jobs"] == 6
    assert cluster["bytes"] == sum(path.stat().st_size for path in site.dir.glob("ledger/*/*/*"))
    assert [(node["node"], node["latest_job"]) for node in cluster["quiet_nodes"]] == [("gpu09", 6)]
    site.job(7, "2026-03-06T00:00Z", 1, node="gpu09")
    shutil.rmtree(site.month.with_name("2026-01"))
    (cluster,) = site.report.json("ledger", "status")["clusters"]
    assert cluster["quiet_nodes"] == [] and cluster["gaps"][0]["from"].startswith("2026-01-10")
    assert "are missing" in site.report.text("ledger", "status")


def test_verify_finds_an_edit_that_no_time_shows_and_a_damaged_line(site):
    site.report.run("sync", "--index-only")
    assert site.report.json("ledger", "verify")["records"] == len(lines(site))
    path = site.month / "gpu01.jsonl"
    before = path.stat()
    path.write_text(path.read_text().replace("alice", "carol"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "other records than the files of job 4" in site.report.text("ledger", "verify", code=1)
    shutil.rmtree(site.dir / "index")
    path.write_text(path.read_text() + "torn\n")
    (problem,) = site.report.json("ledger", "verify", code=1)["problems"]
    assert "gpu01.jsonl:5" in problem


def test_compact_keeps_every_line_and_every_answer(site):
    (site.month / "gpu03.jsonl").write_text("not a record\n")
    before = lines(site), site.report.json("--jobs", *ALL)["jobs"]
    sealed = site.report.json("ledger", "compact")["months"]
    assert [month["month"] for month in sealed] == ["2026-01", "2026-02"]
    assert [path.suffix for path in site.month.iterdir()] == [".zst"]
    for then in (lambda: None), lambda: shutil.rmtree(site.dir / "index"):
        then()
        answer = site.report.json("--jobs", *ALL)
        assert (lines(site), answer["jobs"]) == before
        assert [warning[:22] for warning in answer["warnings"] if "recording" not in warning] == [
            "skipped 1 damaged line"
        ]
    assert site.report.json("ledger", "compact")["months"] == []


def test_a_late_record_for_a_sealed_month_counts_and_is_sealed_in_turn(site):
    site.report.run("ledger", "compact")
    site.job(9, "2026-02-20T00:00Z", 100)
    assert hours(site)["alice"] == 152
    site.report.run("ledger", "compact")
    assert len(list(site.month.iterdir())) == 1 and hours(site)["alice"] == 152
    assert site.report.json("ledger", "verify")["ok"]


def test_a_damaged_sealed_file_is_a_gap_and_is_not_rewritten(site):
    site.report.run("ledger", "compact")
    (path,) = site.month.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    site.report.run("sync", "--index-only")
    answer = site.report.json(*ALL)
    assert answer["total"]["lower_bound"] and "2026-02" in answer["warnings"][-1]
    assert "damaged" in site.report.error("ledger", "forget", "--user", "alice", "--yes", code=3)


def test_prune_goes_by_when_jobs_ran_and_keeps_those_across_the_cut_whole(site):
    later = site.report.json("--by", "node", "--since", "2026-02-01", "--until", "2026-03-01")
    later["coverage"]["recording_began"] = None
    assert site.report.json("ledger", "prune", "--before", "2026-02-01", "--yes")["jobs"] == 3
    assert {json.loads(line).get("job") for line in lines(site)} == {None, 3, 4, 6}
    for then in (lambda: None), lambda: shutil.rmtree(site.dir / "index"):
        then()
        assert site.report.json("--by", "node", "--since", "2026-02-01", "--until", "2026-03-01") == later
        answer = site.report.json(*ALL)
        assert answer["total"]["lower_bound"] and "history begins at 2026-02-01" in answer["warnings"][0]
    assert "history is missing" in site.report.text("--period", "2026-01-10")
    assert "pruned" in site.report.error("--job", "1")
    assert "older history was pruned" in load(site, row(5, "01-05"))["warnings"][0]
    site.report.run("ledger", "prune", "--before", "2026-03-01", "--yes")
    assert not site.month.exists() and site.report.json("ledger", "verify")["ok"]


@pytest.mark.parametrize("is_sealed", [False, True])
def test_forget_leaves_no_trace_and_the_same_totals(site, is_sealed):
    site.measure(4, "2026-02-10T00:00Z", 1, {0: (1, 0, 50)})
    site.job(8, "2026-02-12T00:00Z", 1, user="4321", name="secret-unnamed")
    (site.month / "gpu03.jsonl").write_text('{"v":1,"user":"alice","name":"secr\n')
    site.report.run("ledger", "compact", *([] if is_sealed else ["--dry-run"]))
    total = site.report.json(*ALL)["total"]
    pseudonym = site.report.json("ledger", "forget", "--user", "alice", "--yes")["pseudonym"]
    assert hours(site) == {pseudonym: 53, "bob": 69} and site.report.json(*ALL)["total"] == total

    load(site, row(6, "03-05", "alice", 2, "secret-import"), row(6, "03-05", "", 2, "secret-import"))
    load(site, row(10, "03-06", "alice", 3, "secret-new"), row(11, "03-07", "", 4, "secret-new", 4321))
    site.job(12, "2026-02-13T00:00Z", 5, name="secret-late")
    site.report.run("sync", "--index-only")
    assert hours(site) == {pseudonym: 65, "bob": 69} and site.report.json("ledger", "verify")["ok"]
    for path, text in contents(site).items():
        assert not [word for word in (b"alice", b"secret", b":4321", b'"4321') if word in text], path
    assert "secret" not in site.report.text("--jobs", *ALL)
    assert (site.dir / "sync/forgotten.json").stat().st_mode & 0o077 == 0


def test_a_job_that_runs_is_forgotten_to_its_end_but_a_later_one_is_recorded(ledger):
    now = int(time.time())
    ledger.job(1, now - 100, None, name="secret")
    pseudonym = ledger.report.json("ledger", "forget", "--user", "alice", "--yes")["pseudonym"]
    ledger.job(1, now - 100, 1, name="secret")
    ledger.measure(1, now + 1000, 0.1, {0: (0.1, 0, 50)})
    ledger.job(2, now + 100, 1)
    ledger.report.run("sync", "--index-only")
    assert {(record["job"], record["user"]) for record in map(json.loads, lines(ledger))} == {
        (1, pseudonym),
        (2, "alice"),
    }


def test_an_import_is_listed_and_undone_as_if_it_had_never_been(site):
    load(site, row(6, "03-05", "alice", 2, "secret-import"), row(7, "03-09", hours=3))
    first, second = site.report.json("ledger", "imports")["imports"]
    assert (first["runs"], first["from"][:10], second["runs"]) == (2, "2026-01-05", 1)
    undone = site.report.json("ledger", "undo-import", first["id"], "--yes")
    assert (undone["runs"], undone["kept_runs"]) == (1, 1) and hours(site) == {"alice": 52, "bob": 71}
    site.report.run("ledger", "undo-import", second["id"], "--yes")
    assert hours(site) == {"alice": 50, "bob": 68} and site.report.json("ledger", "imports")["imports"] == []
    assert not any("missing" in warning for warning in site.report.json(*ALL)["warnings"])
    assert "there is no import" in site.report.error("ledger", "undo-import", first["id"], "--yes")


def test_a_sealed_import_of_the_first_release_can_be_undone(site):
    view = {"start": epoch("2026-01-02T00:00Z"), "end": epoch("2026-01-02T07:00Z"), "gpus": {"": 1}}
    site.write(
        "import@old",
        kind="run",
        source="file",
        job=20,
        user="carol",
        time=epoch("2026-02-03T04:05:06Z"),
        slurm=view,
    )
    site.report.run("ledger", "compact")
    assert hours(site)["carol"] == 7
    site.report.run("ledger", "undo-import", "20260203-040506", "--yes")
    assert hours(site) == WHOLE


def destructive(site):
    (past,) = site.report.json("ledger", "imports")["imports"]
    return [("prune", "--before", "2026-02-01"), ("forget", "--user", "alice"), ("undo-import", past["id"])]


def test_a_month_behind_a_link_is_refused_before_anything_changes(site, tmp_path):
    january = site.month.with_name("2026-01")
    january.symlink_to(january.rename(tmp_path / "archive"))
    for action in destructive(site)[:2]:
        assert "is a link" in site.report.error("ledger", *action, "--yes", code=3)
    assert "is a link" in site.report.json("ledger", "compact")["warnings"][0]
    site.report.run("sync", "--index-only")
    assert hours(site) == WHOLE


def test_nothing_changes_in_a_dry_run_or_without_consent(site):
    before = contents(site)
    for action in [("status",), ("verify",), ("imports",), ("compact",), *destructive(site)]:
        site.report.json("ledger", *action, "--dry-run")
    for action in destructive(site):
        assert "--yes" in site.report.error("ledger", *action, stdin=subprocess.DEVNULL)
    assert contents(site) == before


@pytest.mark.parametrize(
    "reply, code, left", [("n", 1, WHOLE), ("", 1, WHOLE), ("Y", 0, {"alice": 42, "bob": 48})]
)
def test_it_asks_at_a_terminal(site, reply, code, left):
    ours, theirs = pty.openpty()
    os.write(ours, f"{reply}\n".encode())
    result = site.report.run("ledger", "prune", "--before", "2026-02-01", stdin=theirs, code=code)
    assert "would remove 3 jobs" in result.stderr and hours(site) == left


@pytest.mark.parametrize(
    "words, cause",
    [
        ((), "say what to do"),
        (("prune",), "--before"),
        (("prune", "--before", "2099-01-01", "--yes"), "future"),
        (("forget", "--user", "alcie", "--yes"), "Did you mean 'alice'"),
        (("forget", "--user", "alice,bob", "--yes"), "one person"),
        (("status", "--before", "1y"), "does not go with"),
        (("verify", "--since", "1y"), "--against-sacct"),
    ],
)
def test_bad_input_is_refused(site, words, cause):
    assert cause in site.report.error("ledger", *words) and hours(site) == WHOLE


@pytest.mark.parametrize("number", range(4))
def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(site, number, tmp_path):
    action = [("compact",), *destructive(site)][number]
    saved = shutil.copytree(site.dir, tmp_path / "saved")

    def figures():
        return sorted(hours(site).values()), len(
            {line.split(b',"id":')[0] for line in lines(site) if b'"job"' in line}
        )

    old = figures()
    site.report.run("ledger", *action, "--yes")
    new = figures()
    env = {**site.report.env, "ASAN_OPTIONS": "detect_leaks=0"}
    for call in "renameat", "unlinkat":
        for when in itertools.count(1):
            shutil.rmtree(site.dir)
            shutil.copytree(saved, site.dir)
            strace = [shutil.which("strace"), "-o/dev/null", f"-einject={call}:signal=KILL:when={when}"]
            if subprocess.run([*strace, PROGRAM, "ledger", *action, "--yes"], env=env).returncode == 0:
                assert when > 1
                break
            site.report.run("sync", "--index-only")
            assert figures() in (old, new), (call, when)
            assert site.report.json("ledger", "verify")["ok"]


def test_a_writer_that_leaves_no_marks_loses_nothing_meanwhile(ledger):
    stop = threading.Event()
    written = []

    def write():
        for job in itertools.takewhile(lambda _: not stop.wait(0.003), itertools.count(100)):
            ledger.job(job, "2026-03-01T00:00Z", 1, user="bob")
            written.append(job)

    for job, user in enumerate(["alice", "carol", "dave"], 1):
        ledger.job(job, f"2026-0{job}-01T00:00Z", 1, user=user)
    writer = threading.Thread(target=write)
    writer.start()
    try:
        ledger.report.run("ledger", "forget", "--user", "carol", "--yes")
        ledger.report.run("ledger", "prune", "--before", "2026-01-15", "--yes")
        ledger.report.run("ledger", "verify")
    finally:
        stop.set()
        writer.join()
    assert hours(ledger)["bob"] == len(written) and len(lines(ledger)) == 2 * (len(written) + 2)


def test_sync_seals_and_prunes_only_when_the_config_says_so(ledger):
    now = int(time.time())
    for job, days in (1, 400), (2, 100), (3, 1):
        ledger.enter_month(time.strftime("%Y-%m", time.gmtime(now - days * 86400)))
        ledger.job(job, now - days * 86400, 1)
    before = lines(ledger)
    ledger.report.run("sync", "--index-only")
    assert lines(ledger) == before and not list(ledger.dir.rglob("*.zst"))
    ledger.configure("[general]\ncompact_after = 1mo\nkeep_for = 1y\n")
    assert "pruned 1 job" in ledger.report.run("sync", "--index-only").stderr
    assert hours(ledger, "--since", "2y") == {"alice": 2} and len(list(ledger.dir.rglob("*.zst"))) == 1
    assert ledger.report.run("sync", "--index-only").stderr == ""


@pytest.mark.parametrize("age", ["6m", "10", "2020-01-01", "0d", "", "yesterday", "-1y"])
def test_an_age_that_could_remove_too_much_is_refused(site, age):
    site.configure(f"[general]\nkeep_for = {age}\n")
    assert "such as 90d" in site.report.error("sync", "--index-only")


def test_a_backup_without_the_index_restores_everything(site, tmp_path):
    site.report.run("ledger", "compact")
    site.report.run("ledger", "prune", "--before", "2026-01-11", "--yes")
    site.report.run("ledger", "forget", "--user", "alice", "--yes")
    before = site.report.json("--jobs", *ALL)
    backup = tmp_path / "backup.tar"
    subprocess.run(
        [
            "flock",
            site.dir / "sync/lock",
            "tar",
            "-cf",
            backup,
            "-C",
            site.dir,
            "--exclude=./index",
            "--exclude=./marks",
            ".",
        ],
        check=True,
    )
    shutil.rmtree(site.dir)
    site.dir.mkdir()
    subprocess.run(["tar", "-xpf", backup, "-C", site.dir], check=True)
    assert site.report.json("--jobs", *ALL) == before
    load(site, row(6, "03-05", "alice", 2, "secret-import"))
    assert site.report.json("--jobs", *ALL) == before and site.report.json("ledger", "verify")["has_index"]
