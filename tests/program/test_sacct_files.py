"""Files that sacct's options, a spreadsheet or a gap in Slurm's own records have changed."""

import itertools
import json
import time

import pytest
from harness.program import epoch

HEADER = "JobID|User|State|Start|End|NodeList|AllocTRES\n"


def row(start, end, state="COMPLETED", job=1):
    return f"{job}|alice|{state}|2026-{start}|2026-{end}|gpu01|cpu=8,gres/gpu=2\n"


def load(ledger, text, cluster="test", **options):
    return ledger.report.run("import", "-", "-M", cluster, "--json", input=text, **options)


def total(ledger):
    figures = ledger.report.json("--since", "2002-01-01")["total"]
    return figures["gpu_hours"], figures["jobs"]


def test_a_clusters_name_has_no_case(ledger):
    ledger.job(1, "2026-03-01T10:00Z", 1, gpus=[0, 1], cluster="FOX")
    text = HEADER + row("03-01T10:00", "03-01T11:00")
    load(ledger, text, "Fox")
    load(ledger, text, "fox")
    ledger.report.run(
        "import", "-", input=text.replace("JobID", "Cluster|JobID").replace("1|alice", "fOx|1|alice")
    )
    (only,) = ledger.report.json("--by", "cluster", "--period", "2026", "-M", "Fox")["rows"]
    assert (only["cluster"], only["gpu_hours"], only["jobs"]) == ("fox", 2, 1)


MARCH = row("03-31T21:00", "04-01T00:00")
APRIL = row("04-01T00:00", "04-01T03:00")


@pytest.mark.parametrize(
    "files",
    [
        [MARCH, APRIL],
        [row("03-31T21:00", "03-31T23:59:59"), APRIL],
        [row("03-31T21:00", "04-01T00:00", "RUNNING"), APRIL],
        [MARCH, APRIL, row("03-31T21:00", "04-01T03:00")],
        [row("03-31T21:00", "04-01T01:00"), row("03-31T23:30", "04-01T03:00")],
        [
            MARCH,
            APRIL.replace("03:00", "01:00"),
            row("04-01T01:00", "04-01T03:00").replace("T01:00", "T00:45"),
        ],
        [MARCH.replace("1|", "7_3|", 1), APRIL.replace("1|", "7_3|", 1)],
    ],
)
def test_truncated_pieces_add_up_in_any_order(tmp_path, ledger, files):
    for number, order in enumerate(itertools.permutations(files)):
        for text in order + order:
            load(ledger, HEADER + text, f"c{number}")
    for cluster in ledger.report.json("--by", "cluster", "--period", "2026")["rows"]:
        assert (cluster["gpu_hours"], cluster["cpu_hours"], cluster["jobs"]) == (12, 48, 1)


@pytest.mark.parametrize("raw_first", [True, False])
def test_pieces_of_an_array_task_with_and_without_its_raw_id(ledger, raw_first):
    files = [HEADER + MARCH.replace("1|", "7_3|", 1), "JobIDRaw|" + HEADER + APRIL.replace("1|", "9|7_3|", 1)]
    for text in 2 * (files[::-1] if raw_first else files):
        load(ledger, text)
    assert total(ledger) == (12, 1)


@pytest.mark.parametrize("piece", [MARCH, APRIL, row("03-31T22:00", "03-31T23:00")])
@pytest.mark.parametrize("with_slurms_times", [True, False])
def test_a_truncated_row_never_shortens_a_recorded_job(ledger, piece, with_slurms_times):
    start = epoch("2026-03-31T21:00Z")
    if with_slurms_times:
        ledger.job(1, start, 6, gpus=[0, 1])
    else:
        gpus = [{"index": 0}, {"index": 1}]
        common = {"job": 1, "user": "alice", "node": "gpu01", "gpus": gpus, "complete": True}
        ledger.write("gpu01", kind="end", start=start, time=start + 6 * 3600, **common)
    load(ledger, HEADER + piece)
    assert total(ledger) == (12, 1)


def test_a_truncated_row_does_not_end_a_running_job(ledger):
    start = int(time.time()) // 3600 * 3600 - 10 * 3600
    ledger.job(1, start, None, gpus=[0, 1])
    load(ledger, f"{HEADER}1|alice|RUNNING|{start + 3600}|{start + 7200}|gpu01|gres/gpu=2\n")
    (job,) = ledger.report.json("--job", "1")["jobs"]
    assert (epoch(job["start"]), job["end"]) == (start, None) and job["gpu_hours"] >= 20


def test_a_mended_runaway_job_gets_its_true_end(ledger):
    load(ledger, f"ElapsedRaw|{HEADER}864000|1|alice|RUNNING|2026-03-01T10:00:17|Unknown|gpu01|gres/gpu=2\n")
    load(ledger, HEADER + row("03-01T10:00:17", "03-01T11:00:17"))
    assert total(ledger) == (2, 1)


@pytest.mark.parametrize(
    "bad, words",
    [
        ("2|bob|FAILED|1970-01-01T01:00:00|2026-03-05T11:00:00", "Start is '1970-01-01T01:00:00'"),
        ("2|bob|RUNNING|1970-01-01T00:00:00|Unknown", "Start is '1970"),
        ("2|bob|FAILED|1969-12-31T19:00:00|2026-03-05T11:00:00", "as Start"),
        ("2|bob|FAILED|2026-03-05T11:00:00|1970-01-01T01:00:00", "End is before Start"),
        ("2|bob|FAILED|2026-03-05T11:00:00|2099-01-01T01:00:00", "in the future"),
        ("1.01E+07|bob|FAILED|2026-03-05T11:00:00|2026-03-05T12:00:00", "'1.01E+07' as a job's id"),
        ("12.000|bob|FAILED|2026-03-05T11:00:00|2026-03-05T12:00:00", "'12.000' as a job's id"),
    ],
)
def test_an_impossible_row_is_named(ledger, bad, words):
    errors = load(ledger, f"{HEADER}{MARCH}{bad}|gpu01|gres/gpu=1\n", code=2).stderr
    assert "standard input:3: " in errors and words in errors
    assert total(ledger) == (6, 1)


def test_a_run_since_1970_that_is_already_in_the_ledger_is_named_and_not_counted(ledger):
    view = {"start": 3600, "end": epoch("2026-03-05T11:00Z"), "gpus": {"": 1}}
    ledger.write("import@head", kind="run", source="file", job=2, user="bob", time=1, slurm=view)
    answer = ledger.report.json("--period", "2026")
    assert answer["total"]["jobs"] == 0 and "over 20 years" in answer["warnings"][-1]


def test_numbers_that_a_spreadsheet_gave_decimals(ledger):
    text = (
        "JobID,UID,User,Start,End,ElapsedRaw,AllocTRES\n"
        "101.0,1001.0,alice,1772359200.0,1772370000.0,10800.0,gres/gpu=2\n"
        "101.0,,,1772359200.0,1772362800.0,3600.0,gres/gpu=2\n"
        "101.1,,,1772362800.0,1772370000.0,7200.0,gres/gpu=2\n"
    )
    assert json.loads(load(ledger, text).stdout)["warnings"] == []
    assert total(ledger) == (6, 1)


def test_steps_are_no_jobs_even_with_a_user_or_far_from_their_job(ledger):
    steps = [MARCH.replace("1|", f"1.{step}|", 1).replace("gpu=2", "gpu=1") for step in ("batch", "0", "1")]
    text = (
        HEADER
        + steps[0].replace("alice", "")
        + row("03-01T10:00", "03-01T11:00", job=2)
        + MARCH
        + "".join(steps)
    )
    answer = json.loads(load(ledger, text).stdout)
    assert (answer["runs"], answer["warnings"], total(ledger)) == (2, [], (8, 2))


def test_steps_without_their_jobs_are_told(ledger):
    step = MARCH.replace("1|alice", "5.0|")
    assert "1 step whose job has no row" in load(ledger, HEADER + step, code=2).stderr
    assert (
        "standard input:3"
        in json.loads(load(ledger, HEADER + MARCH.replace("1|", "1.0|", 1) + step).stdout)["warnings"][0]
    )


def json_job(job, wrapped=True, **changes):
    def number(value):
        if wrapped:
            return {"set": value is not None, "infinite": False, "number": value or 0}
        return value

    tres = [
        ("cpu", "", 8),
        ("mem", "", 4096),
        ("gres", "gpu", 2),
        ("gres", "gpu:a100", 2),
        ("gres", "gpumem", 2**35),
    ]
    return {
        "job_id": job,
        "name": 'a "}], \\',
        "user": "alice",
        "nodes": "gpu01",
        "array": {"job_id": 7 if job == 9 else 0, "task_id": number(0 if job == 9 else None)},
        "het": {"job_id": 0, "job_offset": number(None)},
        "state": {"current": ["COMPLETED"] if wrapped else "COMPLETED"},
        "time": {
            "start": 1772359200,
            "end": 1772370000,
            "elapsed": 10800,
            "suspended": 0,
            "limit": number(600),
        },
        "tres": {"allocated": [{"type": kind, "name": name, "count": count} for kind, name, count in tres]},
        "steps": [{"jobs": [], "time": {"start": 1}}],
        **changes,
    }


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize(
    "save",
    [
        lambda jobs: json.dumps({"meta": {"command": ["jobs"]}, "errors": [], "jobs": jobs}),
        lambda jobs: "\ufeff\r\n" + json.dumps({"jobs": jobs}, indent=2).replace("\n", "\r\n"),
        lambda jobs: json.dumps(jobs),
        lambda jobs: "\n".join(json.dumps({"jobs": [job]}) for job in jobs),
        lambda jobs: "\n".join(map(json.dumps, jobs)),
    ],
)
def test_json(ledger, wrapped, save):
    waiting = json_job(3, wrapped, time={"start": 0, "end": 0, "elapsed": 0}, nodes="None assigned")
    load(ledger, save([json_job(1, wrapped), waiting, json_job(9, wrapped, user=None)]))
    jobs = ledger.report.json("--jobs", "--period", "2026")["jobs"]
    assert [(job["display_id"], job["user"], job["gpu_hours"], job["cpu_hours"]) for job in jobs] == [
        ("1", "alice", 6, 24),
        ("7_0", "(unknown)", 6, 24),
    ]
    assert (jobs[0]["name"], jobs[0]["nodes"][0]["types"]) == ('a "}], \\', ["a100"])


@pytest.mark.parametrize("flag", ["REQUEUED", "RESIZING"])
def test_json_lists_a_run_that_was_cut_as_pending_with_a_flag(ledger, flag):
    later = {"start": 1772370000, "end": 1772373600, "elapsed": 3600, "suspended": 0}
    jobs = [json_job(1, state={"current": ["PENDING", flag]}), json_job(1, time=later)]
    load(ledger, json.dumps({"jobs": jobs}))
    assert ledger.report.json("--period", "2026")["total"]["gpu_hours"] == 2 * (3 + 1)


def test_json_gives_memory_for_a_bill(ledger):
    load(ledger, json.dumps({"jobs": [json_job(1, account="vision")]}))
    ledger.configure("[prices]\n* = 0\nmemory_gib = 1\n")
    assert ledger.report.json("--by", "account", "--period", "2026")["total"]["cost"] == 4 * 3


def test_json_of_slurm_21_08_has_the_eligible_time_as_its_start(ledger):
    job = json_job(1, False)
    job["time"]["start"] -= 86400
    load(ledger, json.dumps({"meta": {"Slurm": {"release": "21.08.8"}}, "jobs": [job]}, indent=1))
    assert total(ledger) == (6, 1)


@pytest.mark.parametrize(
    "text, words, jobs",
    [
        (json.dumps({"jobs": [json_job(1), json_job(2)]})[:-30], "cut off", 1),
        (json.dumps({"jobs": [json_job(1), {"job_id": 2}]}), "sacct --json", 1),
        (json.dumps({"jobs": [json_job(1), json_job(2, nodes="gpu[")]}), "as nodes", 1),
        (json.dumps({"jobs": [json_job(1), "x", json_job(2)]}).replace('"x"', '{"a":}'), "not valid JSON", 2),
        (
            json.dumps({"jobs": [json_job(1), "x"]}).replace('"x"', "0.0000000001e-2147483639"),
            "sacct --json",
            1,
        ),
        pytest.param(
            json.dumps([json_job(1), "x"]).replace('"x"', "[" * 10**5 + "]" * 10**5),
            "sacct --json",
            1,
            id="deep",
        ),
        (json.dumps({"jobs": [], "errors": [{"description": "no database"}]}), "no database", 0),
        (json.dumps({"nodes": []}), 'no list of "jobs"', 0),
    ],
)
def test_json_that_is_not_whole_says_so(ledger, text, words, jobs):
    assert words in load(ledger, text, code=2).stderr
    assert total(ledger)[1] == jobs
