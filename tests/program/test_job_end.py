"""How a job ended and what to ask for next time, from ledgers and from sacct's files."""

import json

import pytest
from harness.program import epoch

START = epoch("2026-03-02T00:00:00+00:00")
END = START + 3600
MARCH = "--period", "2026-03"


def add(ledger, job, state, gpus=(0,), peak=None, node="gpu01", **view):
    view = {"state": state, "mib": 16384, "time_limit": 7200, **view}
    ledger.job(job, START, 1, gpus, node=node, type="v100", partition="gpu", slurm=view)
    if peak:
        gpu = {"index": gpus[0], "seconds": 3600, "utilisation": 90, "peak_mib": peak, "total_mib": 32768}
        ledger.write(
            node, kind="measure", job=job, node=node, user="alice", start=START, time=END, measured=[gpu]
        )


def run_of(ledger, job):
    (run,) = ledger.report.json(job)["jobs"]
    return run


ENDS = [
    ("COMPLETED", {"exit": 0, "peak": 32728}, "completed", "completed after 1h"),
    ("TIMEOUT", {"time_limit": 3600}, "time_limit", "time limit of 1h"),
    ("OUT_OF_MEMORY", {"exit": 0, "signal": 125}, "host_memory", "Job 1 ran out of host memory"),
    ("FAILED", {"exit": 1, "steps": {"oom": True}}, "host_memory", "Job 1 ran out of host memory"),
    ("FAILED", {"exit": 137, "steps": {"mib": 16000}}, "host_memory", "probably ran out of host memory"),
    ("FAILED", {"exit": 137, "steps": {"mib": 4000}}, "error", "SIGKILL"),
    # Slurm's figure can be full of the page cache.
    ("FAILED", {"exit": 1, "steps": {"mib": 16384}}, "error", "exited with code 1."),
    ("FAILED", {"exit": 1, "peak": 32728}, "gpu_memory", "probably ran out of GPU memory"),
    ("FAILED", {"exit": 1, "steps": {"gpu_mib": 32500}}, "gpu_memory", "probably ran out of GPU memory"),
    ("FAILED", {"exit": 1, "peak": 31000}, "error", "failed after 1h"),
    ("FAILED", {"exit": 0, "signal": 11}, "error", "killed by signal 11 (SIGSEGV)"),
    ("FAILED", {"exit": 0, "signal": 53}, "launch_failed", "output file"),
    ("BOOT_FAIL", {}, "launch_failed", "could not be launched"),
    ("NODE_FAIL", {}, "node_failure", "failure of a node"),
    ("PREEMPTED", {}, "preempted", "preempted"),
    ("CANCELLED", {"peak": 32728}, "cancelled", "cancelled"),
    ("", {}, None, "Nothing tells"),
]


@pytest.mark.parametrize("state, view, cause, words", ENDS)
def test_the_report_opens_with_the_cause_and_failures_counts_the_same(ledger, state, view, cause, words):
    add(ledger, 1, state, **view)
    run, text = run_of(ledger, 1), ledger.report.text(1)
    assert (run["cause"], run["exit_code"]) == (cause, view.get("exit"))
    assert run["signal"] == (11 if view.get("signal") == 11 else None)
    assert words in text.splitlines()[0] and run["cause_inferred"] == ("probably" in text.splitlines()[0])
    assert cause == "completed" or "Findings" not in text
    assert ledger.report.csv(1)[0]["cause"] == (cause or "")
    for _ in "before", "after the index is built":
        found = ledger.report.json("--failures", *MARCH)
        assert [(row["cause"], row["gpu_hours"]) for row in found["causes"]] == [(cause, 1)] * bool(cause)
        assert found["unknown"]["jobs"] == (not cause)
        ledger.report.run("sync", "--index-only")


@pytest.mark.parametrize(
    "fault, state, cause, is_told",
    [
        ({"slurm_index": 2}, "FAILED", "gpu_fault", True),
        ({"slurm_index": 2, "since": START - 900}, "FAILED", "gpu_fault", True),
        ({"kind": "fabric_manager"}, "FAILED", "gpu_fault", True),
        ({"slurm_index": 2}, "COMPLETED", "completed", True),
        ({"slurm_index": 2}, "TIMEOUT", "time_limit", True),
        ({"slurm_index": 2, "kind": "pcie_degraded"}, "FAILED", "error", True),
        ({"uuid": "GPU-1"}, "FAILED", "error", True),
        ({"slurm_index": 0}, "FAILED", "error", False),
        ({"slurm_index": 2, "since": END + 1800}, "FAILED", "error", False),
        ({"slurm_index": 2, "since": START - 900, "cleared": START - 60}, "FAILED", "error", False),
        ({"slurm_index": 2, "cluster": "other"}, "FAILED", "error", False),
    ],
)
def test_only_a_fault_of_its_own_card_in_its_own_time_is_blamed(ledger, fault, state, cause, is_told):
    add(ledger, 1, state, gpus=(1, 2), exit=1)
    ledger.fault("gpu01", **{"since": END + 120, "checked": END + 7200, **fault})
    run = run_of(ledger, 1)
    assert run["cause"] == cause and ("Xid 48" in " ".join(run["evidence"])) == is_told
    assert ("--exclude=gpu01" in (run["next_time"] or "")) == (cause == "gpu_fault")
    found = ledger.report.json("--failures", *MARCH)
    assert found["causes"][0]["cause"] == cause
    assert found["interruptions"][0]["mean_hours_between"] == (1 if cause == "gpu_fault" else None)


@pytest.mark.parametrize(
    "state, view, wanted",
    [
        ("TIMEOUT", {"time_limit": 3600, "steps": {"mib": 900}}, "--mem=16G --time=02:00:00"),
        ("OUT_OF_MEMORY", {"time_limit": 86400, "steps": {"mib": 900}}, "--mem=32G --time=1-00:00:00"),
        ("COMPLETED", {"time_limit": 86400, "steps": {"mib": 3000}}, "--mem=4G --time=01:30:00"),
        ("COMPLETED", {"time_limit": 3660}, "--mem=16G --time=01:30:00"),
        ("COMPLETED", {"steps": {"mib": 3000, "oom": True}}, None),
        ("COMPLETED", {"steps": {"mib": 14000}}, None),
        ("FAILED", {"time_limit": 86400, "steps": {"mib": 900}}, None),
        ("CANCELLED", {"time_limit": 86400, "steps": {"mib": 900}}, None),
    ],
)
def test_next_time_has_margins_and_takes_nothing_from_a_job_that_died(ledger, state, view, wanted):
    add(ledger, 1, state, **view)
    run = run_of(ledger, 1)
    assert run["next_time"] == (wanted and f"--partition=gpu --gres=gpu:v100:1 {wanted}")
    assert not run["next_time_checked"] and ("not checked" in ledger.report.text(1)) == bool(wanted)


@pytest.mark.parametrize(
    "cpu, use, starved", [(0.97, 35, True), (0.97, 90, False), (0.3, 35, False), (0.97, 0, False)]
)
def test_cpus_starve_gpus_only_if_they_are_busy_and_the_gpus_wait(ledger, cpu, use, starved):
    add(ledger, 1, "COMPLETED", steps={"cpu": cpu * 8 * 3600})
    ledger.measure(1, START, 1, {0: (1, use == 0, use)})
    run = run_of(ledger, 1)
    assert ("cpu_starved" in [finding["kind"] for finding in run["findings"]]) == starved
    assert ("--cpus-per-gpu=16" in (run["next_time"] or "")) == starved


@pytest.mark.parametrize("type, is_told", [("h200", True), ("gh200", False), ("NVIDIA_GB200", False)])
def test_a_peak_that_is_a_lower_bound_suggests_no_smaller_card(ledger, type, is_told):
    ledger.job(1, START, 1, type=type)
    gpu = {"index": 0, "seconds": 3600, "utilisation": 90, "peak_mib": 900, "total_mib": 97000}
    ledger.write(
        "a", kind="measure", job=1, node="gpu01", user="alice", start=START, time=END, measured=[gpu]
    )
    assert ("low_memory" in [finding["kind"] for finding in run_of(ledger, 1)["findings"]]) == is_told


def test_an_array_is_summed_up(ledger):
    for task in range(12):
        state, peak = ("FAILED", 32760) if task in (4, 7, 11) else ("COMPLETED", None)
        ledger.job(100 + task, START, 1, slurm={"state": state}, array_job=100, array_task=task)
        gpu = {"index": 0, "seconds": 3600, "utilisation": 90, "peak_mib": peak or 9, "total_mib": 32768}
        ledger.write(
            "a",
            kind="measure",
            job=100 + task,
            node="gpu01",
            user="alice",
            start=START,
            time=END,
            measured=[gpu],
        )
    assert ledger.report.text(100).startswith(
        "Array 100: 9 done; 3 probably ran out of GPU memory: tasks 4, 7, 11."
    )
    assert ledger.report.json(100)["arrays"][0]["causes"][1] == {"cause": "gpu_memory", "tasks": [4, 7, 11]}
    assert ledger.report.json("100_4")["arrays"] == []


def test_last_is_the_job_that_was_submitted_last(ledger):
    ledger.job(9, START + 500, 1, slurm={"since_submit": 9000})
    ledger.job(3, START, 1, slurm={"since_submit": 5})
    ledger.job(4, START + 900, 1, user="bob", slurm={"since_submit": 5})
    assert [run["id"] for run in ledger.report.json("last", "--user", "alice")["jobs"]] == [3]
    assert "no job of 'carol'" in ledger.report.error("--job", "last", "--user", "carol")


HEADER = "JobID|User|State|Start|End|AllocTRES|ExitCode|TotalCPU|NTasks|MaxRSS|TRESUsageInTot\n"
TIMES = f"{START}|{END}|cpu=4,mem=8G,gres/gpu=2"
JOB = f"7|alice|FAILED|{TIMES}|3:0|02:00:00|||\n"


@pytest.mark.parametrize(
    "steps, figures",
    [
        (
            f"7.batch||FAILED|{TIMES}|3:0|00:00.500|1|10M|cpu=00:00:00,mem=10M\n"
            f"7.0||COMPLETED|{TIMES}|0:0|01:00:00|2|2G|mem=3G,gres/gpumem=9000M,gres/gpuutil=180\n"
            f"7.1||COMPLETED|{TIMES}|0:0|59:59.500|1|1G|mem=1073741824,gres/gpumem=0,gres/gpuutil=0\n",
            (0.5, 3072, 180, 9000),
        ),
        (f"7.0||COMPLETED|{TIMES}|0:0|02:00:00|4|512000K|\n", (0.5, 2000, None, None)),
        (f"7.batch||FAILED|{TIMES}|3:0|02:00:00|1|0|mem=0,gres/gpuutil=0\n", (0.5, None, None, None)),
        # The first two steps ended before the window of which sacct was asked.
        (f"7.2||COMPLETED|{TIMES}|0:0|02:00:00|1|1G|mem=1G\n", (None, None, None, None)),
        ("", (0.5, None, None, None)),
    ],
)
def test_import_reads_steps_as_seff_does(ledger, tmp_path, steps, figures):
    other = f"8|bob|COMPLETED|{TIMES}|0:0|00:00:00|||\n"
    (tmp_path / "jobs.txt").write_text(HEADER + JOB + steps + other)
    for added in 2, 0:
        assert ledger.report.json("import", tmp_path / "jobs.txt", "--cluster", "test")["added"] == added
    run = run_of(ledger, 7)
    keys = "cpu_efficiency", "peak_host_memory_mib", "slurm_peak_gpu_utilisation", "slurm_peak_gpu_memory_mib"
    assert tuple(run[key] for key in keys) == figures
    assert (run["exit_code"], run["host_memory_mib"], run["utilisation"]) == (3, 8192, None)
    assert run_of(ledger, 8)["cpu_efficiency"] is None


def test_import_reads_the_steps_of_json(ledger, tmp_path):
    used = {"requested": {"total": [{"type": "mem", "name": "", "count": 3 << 30}]}}
    job = {
        "job_id": 7,
        "user": "alice",
        "cluster": "test",
        "state": {"current": ["FAILED"]},
        "exit_code": {"return_code": {"set": False}, "signal": {"id": {"set": True, "number": 9}}},
        "time": {"start": START, "end": END},
        "tres": {"allocated": [{"type": "cpu", "count": 4}, {"type": "gres", "name": "gpu", "count": 1}]},
        "steps": [{"state": ["OUT_OF_MEMORY"], "time": {"total": {"seconds": 3600}}, "tres": used}] * 3,
    }
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [job]}))
    ledger.report.run("import", tmp_path / "jobs.json")
    run = run_of(ledger, 7)
    keys = "cause", "signal", "cpu_efficiency", "peak_host_memory_mib"
    assert [run[key] for key in keys] == ["host_memory", 9, 0.75, 3072]


def test_failures_add_up_to_usage_under_each_filter_and_key(ledger):
    states = ["COMPLETED", "FAILED", "TIMEOUT", "NODE_FAIL", "CANCELLED"]
    for job in range(1, 41):
        more = {"user": f"user{job % 3}", "node": f"gpu{job % 4}", "slurm": {"state": states[job % 5]}}
        ledger.job(job, START + (job - 10) * 20000, 9, range(job % 6 + 1), **more)
    for words in (
        ["--by", "user"],
        ["--by", "node,day"],
        ["--by", "gpu", "--user", "user1"],
        ["--by", "state"],
    ):
        keys = words[1].split(",")
        usage = ledger.report.json(*MARCH, *words)
        found = ledger.report.json("--failures", *MARCH, *words)
        hours = {
            tuple(row[key] for key in keys): sum(cause["gpu_hours"] for cause in row["causes"])
            for row in found["rows"]
        }
        assert hours == pytest.approx(
            {tuple(row[key] for key in keys): row["gpu_hours"] for row in usage["rows"] if row["jobs"]}
        )
        assert sum(cause["jobs"] for cause in found["causes"]) == usage["total"]["jobs"]
        rows = ledger.report.csv("--failures", *MARCH, *words)
        assert sum(float(row["gpu_hours"]) for row in rows) == pytest.approx(usage["total"]["gpu_hours"])
    assert [size["max_gpus"] for size in found["interruptions"]] == [1, 2, 4, 8]
    assert max(map(len, ledger.report.on_terminal("--failures", *MARCH, "--by", "user").splitlines())) <= 80


def test_a_suspect_is_named_by_failures_and_by_faults(ledger):
    ledger.suspect_card(START)
    (suspect,) = ledger.report.json("--failures", *MARCH)["suspects"]
    keys = "node", "index", "uuid", "jobs", "failed"
    assert [suspect[key] for key in keys] == ["gpu01", 2, "GPU-2", 60, 20] and suspect["expected_failed"] == 0
    assert ledger.report.json("--faults", *MARCH, "--node", "gpu01")["suspects"] == [suspect]
    assert ledger.report.json("--failures", *MARCH, "--user", "user1")["suspects"] == [suspect]
    assert ledger.report.json("--failures", *MARCH, "--node", "gpu03")["suspects"] == []
    assert "gpu01:2 is suspect: 20 of its 60 jobs" in ledger.report.text("--faults", *MARCH)
