"""Usage questions, through the program, on ledgers written here. No Slurm is on the PATH."""

import os
import pty
import resource
import subprocess
import time

import pytest
from harness.program import Reporter, epoch, gpu_seconds

MARCH = ["--period", "2026-03"]


@pytest.fixture(params=["ledger alone", "indexed"])
def march(request, ledger):
    ledger.job(
        1, "2026-02-28T22:00Z", 4, gpus=[0, 1], account="vision", partition="gpu", qos="normal", name="train"
    )
    ledger.job(
        2,
        "2026-03-10T12:00Z",
        10,
        node="gpu02",
        type="t4",
        account="vision",
        partition="short",
        array_job=2,
        array_task=0,
    )
    ledger.job(
        3,
        "2026-03-10T13:00Z",
        1,
        gpus=[1],
        node="gpu02",
        type="t4",
        account="vision",
        partition="short",
        array_job=2,
        array_task=7,
    )
    ledger.job(
        4,
        "2026-03-31T23:00Z",
        5,
        gpus=[0, 1, 2, 3],
        user="bob",
        account="speech",
        partition="gpu",
        qos="low",
        slurm={"state": "FAILED"},
    )
    for node, installed in {"gpu01": {"a100": 4}, "gpu02": {"t4": 2}, "gpu03": {"a100": 4}}.items():
        ledger.write(
            "sync", kind="node", source="controller", time=1760000000, node=node, installed=installed
        )
    for account in "vision", "speech":
        ledger.write(
            "sync", kind="account", source="sacct", time=1790000000, account=account, parent_account="science"
        )
    ledger.write(
        "sync", kind="account", source="sacct", time=1790000000, account="science", parent_account="root"
    )
    if request.param == "indexed":
        ledger.report.run("sync", "--index-only")
    return ledger


def hours(report, key, *arguments, **options):
    return [(row[key], row["gpu_hours"]) for row in report.json("--by", key, *arguments, **options)["rows"]]


def test_one_user(march):
    answer = march.report.json("--user", "alice", *MARCH)
    assert (answer["from"], answer["to"], answer["timezone"]) == (
        "2026-03-01T00:00:00+00:00",
        "2026-04-01T00:00:00+00:00",
        "UTC",
    )
    assert {"gpu_hours": 15, "cpu_hours": 104, "jobs": 3}.items() <= answer["total"].items()
    assert [(row["user"], row["gpu_hours"]) for row in answer["rows"]] == [("alice", 15)]
    assert [(row["type"], row["gpu_hours"]) for row in answer["by_type"]] == [("t4", 11), ("a100", 4)]
    assert len(answer["by_day"]) == 31 and answer["warnings"] == []
    text = march.report.text("--user", "alice", *MARCH)
    assert text.startswith(
        "alice: 15.00 GPU-hours and 104.00 CPU-hours in 3 jobs\n2026-03-01 00:00:00 to 2026-04-01 00:00:00 (UTC)\n"
    )
    assert "2026-03-10      11.00  " + "█" * 40 in text


def test_groups_and_filters(march):
    report = march.report
    assert hours(report, "user", *MARCH) == [("alice", 15), ("bob", 4)]
    assert hours(report, "user", *MARCH, "--top", "1") == [("alice", 15)]
    assert report.json(*MARCH, "--top", "1")["total"]["gpu_hours"] == 19
    assert hours(report, "quarter", "--since", "2026-01-01", "--until", "2026-05-01") == [
        ("2026-Q1", 23),
        ("2026-Q2", 16),
    ]
    assert hours(report, "week", "--since", "2026-03-02", "--until", "2026-03-16") == [
        ("2026-W10", 0),
        ("2026-W11", 11),
    ]
    assert hours(report, "state", *MARCH) == [("COMPLETED", 15), ("FAILED", 4)]
    assert hours(report, "qos", *MARCH) == [(None, 11), ("normal", 4), ("low", 4)]
    assert hours(report, "gpu", *MARCH, "--node", "gpu02") == [("gpu02:0", 10), ("gpu02:1", 1)]
    assert hours(report, "account", *MARCH, "--account", "Science") == [("vision", 15), ("speech", 4)]
    assert hours(report, "partition", *MARCH, "--user", "alice,bob", "--type", "A100") == [("gpu", 8)]
    assert hours(report, "user", *MARCH, "--state", "f,timeout", "--qos", "low", "--partition", "gpu") == [
        ("bob", 4)
    ]
    rows = report.csv("--by", "account,month", "--since", "2026-03-01", "--until", "2026-05-01")
    assert [(row["account"], row["month"], row["gpu_hours"], row["jobs"]) for row in rows] == [
        ("speech", "2026-03", "4", "1"),
        ("speech", "2026-04", "16", "1"),
        ("vision", "2026-03", "15", "3"),
    ]


def test_peaks_and_capacity(march):
    rows = march.report.json("--by", "node", "--peak", *MARCH)["rows"]
    assert [(row["node"], row["peak_gpus"], row["peak_cpus"]) for row in rows] == [
        ("gpu01", 4, 8),
        ("gpu02", 2, 16),
        ("gpu03", 0, 0),
    ]
    assert [row["capacity_share"] for row in rows] == pytest.approx([8 / (4 * 744), 11 / (2 * 744), 0])
    assert march.report.json("--by", "type", *MARCH)["rows"][1]["capacity_share"] == pytest.approx(
        8 / (8 * 744)
    )


def test_months_follow_the_zone(march):
    assert hours(march.report, "user", *MARCH, env={"TZ": "Europe/Oslo"}) == [("alice", 17)]
    march.configure("timezone = America/New_York\n")
    answer = march.report.json(*MARCH, env={"TZ": ""})
    assert (answer["from"], answer["to"]) == ("2026-03-01T00:00:00-05:00", "2026-04-01T00:00:00-04:00")
    assert (answer["timezone"], answer["total"]["gpu_hours"]) == ("America/New_York", 31)


def test_a_new_price_rewrites_no_old_bill_and_an_unpriced_type_is_unknown(march):
    march.configure("[prices]\ncurrency = EUR\na100 = 2\n[prices from 2026-04-01]\na100 = 3\n")
    answer = march.report.json("--by", "type", "--period", "2026")
    assert [(row["type"], row["cost"]) for row in answer["rows"]] == [("a100", 12 * 2 + 16 * 3), ("t4", None)]
    assert answer["total"]["cost"] is None and answer["currency"] == "EUR"
    assert any("no price for t4" in warning for warning in answer["warnings"])
    march.configure("[prices]\na100 = 2\n[prices partition short]\nt4 = 0.5\n[prices qos low]\n* = 1\n")
    assert march.report.json(*MARCH)["total"]["cost"] == 4 * 2 + 11 * 0.5 + 4 * 1


def test_budgets(march):
    march.configure(
        "[budget account science]\nquarter = 1000\n[budget account vision]\nmonth = 999\n2026-03 = 20\n[budget user alice]\n2026-Q1 = 18\n"
    )
    answer = march.report.json("--by", "account", "--since", "2026-03-09", "--until", "2026-03-16")
    assert [(b["account"], b["period"], b["used"], b["runs_out"]) for b in answer["budgets"]] == [
        ("vision", "2026-03", 15, "2026-03-19"),
        ("science", "2026-Q1", 19, None),
    ]
    assert answer["rows"][0]["budget_share"] == 0.75
    assert "ran out 2026-03-10" in march.report.text("--user", "alice", *MARCH)


def test_jobs_and_who(march):
    report = march.report
    (first, *_) = report.json("--jobs", *MARCH)["jobs"]
    assert {
        "cluster": "test",
        "id": 1,
        "name": "train",
        "start": "2026-02-28T22:00:00+00:00",
        "gpu_hours": 4,
    }.items() <= first.items()
    assert [(node["name"], node["gpus"]) for node in first["nodes"]] == [("gpu01", [0, 1])]
    assert report.json("--job", "1")["total"]["gpu_hours"] == 8
    assert [job["display_id"] for job in report.json("--job", "2")["jobs"]] == ["2_0", "2_7"]
    assert [job["id"] for job in report.json("--job", "2_7")["jobs"]] == [3]

    def holders(*arguments):
        return [(holder["index"], holder["job"]) for holder in report.json("--who", *arguments)["holders"]]

    assert holders("gpu02:1", "--at", "2026-03-10 13:00") == [(1, 3)]
    assert holders("gpu02:1", "--at", "2026-03-10 14:00") == []
    assert holders("gpu01:1", *MARCH) == [(1, 1), (1, 4)]
    assert holders("gpu02", "--at", "2026-03-10 13:30") == [(0, 2), (1, 3)]
    assert "2_7" in report.text("--who", "gpu02:1", *MARCH)


def test_running_and_lost_jobs(ledger):
    now = int(time.time())
    ledger.job(1, now - 3600, None)
    ledger.job(2, now - 20 * 86400, None, user="bob", gpus=[1], slurm={"time_limit": 7200})
    ledger.job(3, now - 20 * 86400, None, user="carol", gpus=[2])
    ledger.configure("max_open_run = 3d\n")
    answer = ledger.report.json("--since", "30d", "--until", "now+1days")
    seconds = {row["user"]: gpu_seconds(row) for row in answer["rows"]}
    assert (seconds["bob"], seconds["carol"]) == (7200, 3 * 86400)
    assert 3600 <= seconds["alice"] <= time.time() + 1 - (now - 3600)
    assert answer["total"]["provisional"]
    assert "recording began" in answer["warnings"][0] and "2 jobs" in answer["warnings"][1]


def test_names(ledger):
    ledger.job(1, "2026-03-01T00:00Z", 1, user="former")
    assert ledger.report.text("--user", "former", "--period", "2026-04").startswith(
        "former ran no GPU jobs from 2026-04-01"
    )
    assert ledger.report.text("--user", "nobody").startswith("nobody ran no GPU jobs")
    assert ledger.report.text("--me").startswith(f"{subprocess.getoutput('id -un')} ran no")
    assert "Did you mean 'former'?" in ledger.report.error("--user", "formr")


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--since 30m", "minutes or months"),
        ("--since soon", "30d"),
        ("--since 2026-03-02 --until 2026-03-01", "window is empty"),
        ("--period 2026-Q5", "2026-Q1"),
        ("--period 2026 --since 1d", "not both"),
        ("--by colour", "choose from"),
        ("--json --csv --me", "not both"),
        ("--top 0", "above 0"),
        ("--usr alice", "Did you mean '--user'"),
        ("--user", "--user"),
        ("--user=", "--user"),
        ("snyc", "Did you mean 'sync'"),
        ("--free --since 1d", "does not go with --free"),
        ("--at now", "is for --who"),
        ("--who gpu01:x", "gpu07:3"),
        ("--who gpu99:0", "no node"),
        ("--who GPU-00000000-0000-0000-0000-000000000000", "no job is recorded"),
        ("--job 1x", "1234_7"),
        ("--job 99", "not in the ledger"),
        ("--me --type h100", "no GPU type"),
        ("--account lab", "no account"),
        ("--group no-such-group", "no group"),
        ("--me --node n[1-1000000000]", "at most"),
        ("--me --timezone Mars", "not a time zone"),
        ("--me --config /nonexistent", "cannot read the config"),
    ],
)
def test_bad_input_names_cause_and_fix(ledger, arguments, words):
    ledger.job(1, "2026-03-01T00:00Z", 1)
    assert words in ledger.report.error(*arguments.split())


def test_where_the_state_directory_comes_from(ledger, tmp_path):
    ledger.job(1, "2026-03-01T00:00Z", 1)
    (tmp_path / "slurm.conf").write_text("ClusterName=test\n")
    assert "--state-dir" in Reporter(SLURM_CONF=tmp_path / "slurm.conf").error("--me")
    (tmp_path / "plugstack.conf").write_text(f"optional /lib/spank_gpu_report.so state_dir={ledger.dir}\n")
    report = Reporter(SLURM_CONF=tmp_path / "slurm.conf", XDG_CONFIG_HOME=tmp_path)
    assert report.json(*MARCH)["total"]["jobs"] == 1
    ledger.configure("state_dir = /from/config\n")
    assert "/from/config" in report.error("--me", code=3)
    assert "/from/env" in report.error("--me", code=3, env={"GPU_REPORT_STATE_DIR": "/from/env"})
    assert "/from/flag" in report.error(
        "--me", "--state-dir", "/from/flag", code=3, env={"GPU_REPORT_STATE_DIR": "/from/env"}
    )


def test_damaged_lines_cost_only_themselves(ledger):
    ledger.job(1, "2026-03-01T00:00Z", 1)
    with open(ledger.month / "gpu01.jsonl", "ab") as file:
        file.write(b'{"v":1,"kind":"start","job":9,"clu\n{"job":1,"level":"info"}\n\0\0\0\n')
        file.truncate(file.tell() + 300_000_000)
    ledger.job(2, "2026-03-02T00:00Z", 2)

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (100_000_000, 100_000_000))

    for _ in "ledger alone", "indexed":
        answer = ledger.report.json(*MARCH, preexec_fn=cap_memory)
        assert answer["total"]["gpu_hours"] == 3
        assert "4 damaged lines" in answer["warnings"][0] and "gpu01.jsonl:5" in answer["warnings"][0]
        assert "damaged" in ledger.report.run(*MARCH, "--strict", code=3).stderr
        ledger.report.run("sync", "--index-only")


def test_a_job_name_stays_text(ledger):
    name = '=cmd()\x1b[2J\n"x",y'
    ledger.job(1, "2026-03-01T00:00Z", 1, name=name)
    assert ledger.report.json("--jobs", *MARCH)["jobs"][0]["name"] == name
    assert ledger.report.csv("--jobs", *MARCH)[0]["name"] == '\'=cmd()\\x1b[2J\\n"x",y'
    for question in ["--jobs", *MARCH], ["--job", "1"], ["--who", "gpu01:0", *MARCH]:
        assert "=cmd()\\x1b[2J\\n" in ledger.report.text(*question)


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_only_on_a_terminal(ledger, env, coloured):
    ledger.job(1, "2026-03-01T00:00Z", 1)
    assert "\x1b" not in ledger.report.text(*MARCH)
    terminal, line = pty.openpty()
    subprocess.run([ledger.report.program, *MARCH], env={**ledger.report.env, **env}, stdout=line, check=True)
    assert (b"\x1b[" in os.read(terminal, 10000)) == coloured


def test_a_query_writes_nothing(ledger):
    ledger.job(1, "2026-03-01T00:00Z", 1)
    ledger.report.run("sync", "--index-only")
    (ledger.dir / "index/manifest").write_bytes(b"x" * 100)
    before = {path: path.stat().st_mtime_ns for path in ledger.dir.rglob("*")}
    result = ledger.report.run(*MARCH, "--strict")
    assert "1.00 GPU-hours" in result.stdout and "gpu-report sync" in result.stderr
    assert {path: path.stat().st_mtime_ns for path in ledger.dir.rglob("*")} == before
    assert "rebuilt the index" in ledger.report.run("sync", "--index-only").stderr
    assert ledger.report.run(*MARCH).stderr == ""


def test_a_long_list_of_jobs_comes_whole_and_in_order(ledger):
    starts = {job: epoch("2026-03-01T00:00Z") + job * 7919 % 9001 for job in range(1, 9001)}
    for job, start in starts.items():
        view = {"start": start, "end": start + 36, "gpus": {"a100": 1}}
        ledger.write("sync", kind="run", job=job, user="alice", time=start, slurm=view)
    ledger.report.run("sync", "--index-only")
    answer = ledger.report.json("--jobs", "--period", "2026-03")
    assert [job["id"] for job in answer["jobs"]] == sorted(starts, key=starts.get)
    assert answer["total"]["gpu_hours"] == 90 and list(answer)[-2:] == ["warnings", "warning_codes"]
    assert [int(job["id"]) for job in ledger.report.csv("--jobs", "--period", "2026-03")] == sorted(
        starts, key=starts.get
    )
    assert ledger.report.json("--jobs", "--period", "2026-04")["jobs"] == []
