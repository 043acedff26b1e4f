"""Totals against a real slurmdbd with MariaDB, computed here from sacct -D and by sreport."""

import json
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness.program import Reporter, cpu_seconds, epoch, gpu_seconds, wait_until
from harness.slurm import Cluster

CONF = "AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100,gres/gpu:t4"


def run_awkward_jobs(cluster):
    requeued = cluster.hold("-wgpu01", "--gres=gpu:1", user=cluster.alice)
    suspended = cluster.hold("-wgpu02", "--gres=gpu:t4:2", "-c4", user=cluster.bob)
    shrunk = cluster.hold("-wgpu[02-03]", "-N2", "--gres=gpu:2", "-c2", user=cluster.carol)
    crashed = cluster.hold("-wgpu03", "--gres=gpu:1", "--no-requeue", user=cluster.alice)
    cluster.report.run("sync")
    cluster.run("scontrol", "suspend", suspended)
    cluster.run("scontrol", "requeue", requeued)
    time.sleep(2)
    cluster.update(f"JobId={shrunk}", "NodeList=gpu02")
    cluster.run("scontrol", "resume", suspended)
    wait_until(lambda: cluster.records(shrunk, "end"), "gpu03 is released")
    cluster.kill("gpu03")
    cluster.update("NodeName=gpu03", "State=down", "Reason=crash")
    cluster.restart_at_once(requeued)
    cluster.report.run("sync")
    time.sleep(2)
    cluster.up()
    cluster.cancel_all()
    cluster.update("NodeName=gpu03", "State=idle")
    cluster.awkward = {"requeued": requeued, "shrunk": shrunk, "crashed": crashed}


def run_ordinary_jobs(cluster):
    chance = random.Random(3)
    shapes = [
        ["--gres=gpu:2"],
        ["--gres=gpu:v100:1,gpu:t4:1"],
        ["-N2", "--gres=gpu:1"],
        ["-c2"],
        ["--array=1-3", "--gres=gpu:1"],
    ]
    for number in range(25):
        name = chance.choice(["plain", "a|b", "two\nlines"])
        cluster.sbatch(
            *chance.choice(shapes),
            "-J",
            name,
            script=f"sleep {chance.randint(0, 3)}",
            user=chance.choice(cluster.users),
        )
        if number == 12:
            cluster.report.run("sync")
    cluster.run("scancel", cluster.sbatch("--hold", "--gres=gpu:1"))
    # The parts of one srun now and then pick the same port, and it fails.
    parts = ["--gres=gpu:a100:1", ":", "--gres=gpu:t4:2", "sh", "-c", "sleep 1; echo ran"]
    assert any("ran" in cluster.run("srun", *parts, user=cluster.bob, check=False) for _ in range(3))
    cluster.wait_for_queue(120)
    cluster.wait_for_delivery()


def sacct(cluster, fields, *options):
    return cluster.run("sacct", "-a", "-D", "-P", "-S", "now-20hours", "-o", fields, *options)


def database_has_it_all(cluster):
    completed = cluster.run("squeue", "-h", "-t", "completed", "-o", "%A").split()
    rows = sacct(cluster, "JobIDRaw,User,End", "-X")
    return all(f"\n{job}|" in rows for job in completed) and "Unknown" not in rows and "|root|" not in rows


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=CONF, database="MaxQueryTimeRange=1-0") as cluster:
        cluster.run("sacctmgr", "-i", "add", "account", "science,art")
        cluster.run("sacctmgr", "-i", "add", "account", "vision,speech", "parent=science")
        for user, account in zip(cluster.users, ["vision", "speech", "art"]):
            cluster.run("sacctmgr", "-i", "add", "user", user, f"account={account}")
        wait_until(
            lambda: cluster.carol in cluster.run("scontrol", "show", "assoc_mgr"),
            "the controller knows the users",
        )
        run_awkward_jobs(cluster)
        run_ordinary_jobs(cluster)
        wait_until(lambda: database_has_it_all(cluster), "slurmdbd has it all")
        cluster.report.run("sync")
        yield cluster


def expected_totals(cluster, as_slurm_adds=False):
    """Slurm 24.11 gives each row of a resized job its first start, and so counts some time twice."""
    gpus, cpus, jobs, last_end = Counter(), Counter(), set(), {}
    for row in sacct(cluster, "JobIDRaw,User,Start,End,Suspended,AllocTRES", "-X", "-n").splitlines():
        job, user, start, end, suspended, tres = row.split("|")
        if start.isdigit() and tres:
            counts = dict(part.split("=") for part in tres.split(","))
            start, last_end[job] = start if as_slurm_adds else max(int(start), last_end.get(job, 0)), int(end)
            hours, minutes, seconds = map(int, suspended.split(":"))
            gpus[user] += int(counts.get("gres/gpu", 0)) * (int(end) - int(start))
            cpus[user] += int(counts["cpu"]) * (int(end) - int(start) - hours * 3600 - minutes * 60 - seconds)
            jobs.add((user, job))
    return {user: (gpus[user], cpus[user], sum(owner == user for owner, _ in jobs)) for user in gpus}


def totals(report):
    return {
        row["user"]: (gpu_seconds(row), cpu_seconds(row), row["jobs"])
        for row in report.json("--all-jobs")["rows"]
    }


def test_totals_equal_sacct_to_the_second(cluster):
    states = sacct(cluster, "State,Suspended", "-X")
    assert all(state in states for state in ("REQUEUED", "RESIZING", "NODE_FAIL")) and re.search(
        r"00:00:0[1-9]", states
    )
    assert totals(cluster.report) == expected_totals(cluster)
    assert cluster.report.json("sync")["added"] == 0


def test_reports_know_how_far_sync_has_read(cluster):
    before = time.time()
    cluster.report.run("sync")
    coverage = cluster.report.json("--since", "10s")["coverage"]
    assert before - 1 <= epoch(coverage["slurm_read_until"]) <= time.time()


def test_runs_keep_their_indices(cluster):
    assert [run["state"] for run in cluster.runs(cluster.awkward["requeued"])] == ["REQUEUED", "CANCELLED"]
    assert cluster.gpus_of(cluster.awkward["shrunk"]) == {"gpu02": [0, 1], "gpu03": [0, 1]}
    assert cluster.gpus_of(cluster.awkward["crashed"]) == {"gpu03": [2]}


def test_an_account_includes_its_sub_accounts(cluster):
    rows = cluster.report.json("--account", "science", "--by", "account,user")["rows"]
    assert {(row["account"], row["user"]) for row in rows} == {
        ("vision", cluster.alice),
        ("speech", cluster.bob),
    }
    assert {row["user"] for row in cluster.report.json("--group", cluster.carol)["rows"]} == {cluster.carol}


def copy_of_state(cluster, tmp_path):
    state = shutil.copytree(cluster.state, tmp_path / "state")
    return state, Reporter(
        cluster.report.program, SLURM_CONF=cluster.env["SLURM_CONF"], GPU_REPORT_STATE_DIR=state
    )


def test_verify_lists_the_jobs_on_which_we_and_sacct_differ(cluster, tmp_path):
    assert cluster.report.json("ledger", "verify", "--against-sacct")["sacct"]["jobs"] > 20
    state, report = copy_of_state(cluster, tmp_path)
    lost, renamed = int(cluster.awkward["crashed"]), int(cluster.awkward["shrunk"])
    for path in state.glob("ledger/*/*/*.jsonl"):
        records = [json.loads(line) for line in path.read_text().splitlines() if line]
        records += [{**record, "job": 9999} for record in records if record.get("job") == lost]
        records = [
            {**record, "account": "other"} if record.get("job") == renamed else record for record in records
        ]
        path.write_text("".join(json.dumps(record) + "\n" for record in records if record.get("job") != lost))
    found = report.json("ledger", "verify", "--against-sacct", "--since", "1d", code=1)["sacct"][
        "differences"
    ]
    assert {job["id"]: job["difference"] for job in found} == {
        lost: "only sacct has it",
        renamed: "its account is 'other' in the ledger, and 'art' in sacct",
        9999: "only the ledger has it",
    }


def test_sync_and_import_do_not_bring_a_forgotten_user_back(cluster, tmp_path):
    state, report = copy_of_state(cluster, tmp_path)
    expected = expected_totals(cluster)
    pseudonym = report.json("ledger", "forget", "--user", cluster.alice, "--yes")["pseudonym"]
    expected[pseudonym] = expected.pop(cluster.alice)
    assert (
        report.json("sync", "--since", "1d")["added"] == report.json("import", "--since", "1d")["added"] == 0
    )
    assert totals(report) == expected
    assert [
        path for path in state.rglob("*") if path.is_file() and cluster.alice.encode() in path.read_bytes()
    ] == []
    report.run("ledger", "verify", "--against-sacct")


def test_import_straight_from_sacct_in_slices_that_slurmdbd_accepts(cluster):
    state = cluster.out / "imported"
    state.mkdir()
    report = Reporter(
        cluster.report.program, SLURM_CONF=cluster.env["SLURM_CONF"], GPU_REPORT_STATE_DIR=state
    )
    state.chmod(0o755)
    subprocess.run(["chown", cluster.bob, state], check=True)
    # Unlike root, bob is held to MaxQueryTimeRange.
    assert report.json("import", "--since", "5d", user=cluster.bob)["added"] > 25
    assert totals(report) == expected_totals(cluster)
    assert report.json("import", "--since", "5d")["added"] == 0
    assert cluster.report.json("import", "--since", "5d")["added"] == 0


@pytest.mark.parametrize(
    "fields, options",
    [
        ("JobID,User,Start,End,Elapsed,State,AllocTRES,JobName", []),
        (
            "JobName,AllocTRES,ReqTRES,End,Start,Suspended,State,NodeList,User,JobID",
            ["-p", "-X", "--delimiter=,"],
        ),
        ("ALL", []),
    ],
)
def test_import_of_saved_output(cluster, tmp_path, fields, options):
    saved = tmp_path / "saved.txt"
    saved.write_text(
        cluster.run(
            "sacct",
            "-a",
            "-D",
            "-P",
            "-S",
            "now-20hours",
            "-o",
            fields,
            *options,
            env={"SLURM_TIME_FORMAT": "standard"},
        )
    )
    laptop = Reporter(GPU_REPORT_STATE_DIR=tmp_path, PATH="/nonexistent")
    laptop.run("import", saved, "--cluster", "test")
    assert totals(laptop) == expected_totals(cluster)
    cluster.report.run("import", saved)
    assert totals(cluster.report) == expected_totals(cluster)


def test_truncated_files_add_up_and_shorten_nothing(cluster, tmp_path):
    rows = [row.split("|") for row in sacct(cluster, "Start,End", "-X", "-n").splitlines()]
    first, last = (choose(int(at) for row in rows for at in row if at.isdigit()) for choose in (min, max))
    laptop = Reporter(GPU_REPORT_STATE_DIR=tmp_path, PATH="/nonexistent")
    for start in range(first - 1, last + 1, 4):
        window = ["-S", f"uts{start}", "-E", f"uts{start + 4}", "--truncate", "-X"]
        text = sacct(cluster, "JobIDRaw,User,Start,End,Elapsed,Suspended,State,NodeList,AllocTRES", *window)
        for report in laptop, cluster.report:
            report.run("import", "-", "--cluster", "test", input=text)
    assert totals(cluster.report) == expected_totals(cluster)
    assert {user: figures[0] for user, figures in totals(laptop).items()} == {
        user: figures[0] for user, figures in expected_totals(cluster).items()
    }


def test_import_of_saved_json(cluster, tmp_path):
    text = cluster.run(
        "sacct", "-a", "-D", "-S", "now-20hours", "--json", env={"SLURM_TIME_FORMAT": "standard"}
    )
    laptop = Reporter(GPU_REPORT_STATE_DIR=tmp_path, PATH="/nonexistent")
    laptop.run("import", "-", input=text)
    assert totals(laptop) == expected_totals(cluster)


def test_error_lines_about_the_config_stop_nothing(cluster, tmp_path):
    conf = cluster.dir / "disliked.conf"
    conf.write_text((cluster.dir / "slurm.conf").read_text() + "\nMaxMemPerCPU=9999\nMaxMemPerNode=9999\n")
    env = {"SLURM_CONF": str(conf)}
    assert "error:" in cluster.start("squeue", env=env).communicate()[1]
    report = Reporter(GPU_REPORT_STATE_DIR=tmp_path, **env)
    report.run("import", "--since", "20d", "--strict")
    report.run("sync", "--strict")
    assert totals(report) == expected_totals(cluster)
    assert report.json()["clusters"][0]["free"] == 19


def test_an_unknown_error_with_no_jobs_is_not_taken_as_none(cluster, tmp_path):
    (tmp_path / "sacct").write_text('#!/bin/sh\n[ "$1" = -V ] || echo "sacct: error: something new" >&2\n')
    (tmp_path / "sacct").chmod(0o755)
    report = Reporter(SLURM_CONF=cluster.env["SLURM_CONF"], GPU_REPORT_STATE_DIR=tmp_path)
    warnings = report.json("sync", env={"PATH": f"{tmp_path}:{report.env['PATH']}"})["warnings"]
    assert "something new" in warnings[0]
    report.run("sync", "--strict")
    assert totals(report) == expected_totals(cluster)


def test_prices_and_budgets_are_checked_against_what_slurm_has(cluster, tmp_path):
    cluster.run("sacctmgr", "-i", "add", "qos", "unused")
    cluster.run("scontrol", "create", "PartitionName=Unused", "Nodes=gpu01", "Hidden=yes")
    conf = tmp_path / "conf"
    conf.write_text(
        "[prices]\n* = 1\n[prices partition Unused qos unused]\nT4 = 2\n[budget account Science]\nyear = 9\n"
    )

    def prices_check():
        checks = cluster.report.json("doctor", "--config", conf, code=None)["checks"]
        return [(check["status"], check["text"]) for check in checks if check["name"] == "prices"]

    assert prices_check()[0][0] == "ok"
    cluster.report.run("sync")
    assert not any(
        "applies to" in text for text in cluster.report.json("--by", "user", "--config", conf)["warnings"]
    )
    conf.write_text("[prices qos unusde]\n* = 2\n")
    ((status, text),) = prices_check()
    assert status == "problem" and "Did you mean 'unused'" in text


def test_sync_can_be_killed_at_any_moment(cluster, tmp_path):
    report = Reporter(SLURM_CONF=cluster.env["SLURM_CONF"], GPU_REPORT_STATE_DIR=tmp_path)
    chance = random.Random(4)
    for _ in range(25):
        process = subprocess.Popen([report.program, "sync"], env=report.env, stdout=subprocess.DEVNULL)
        time.sleep(chance.random() * 0.4)
        process.kill()
        process.wait()
    assert report.json("sync")["warnings"] == []
    assert totals(report) == expected_totals(cluster)


def test_totals_equal_sreport(cluster):
    """sreport sees only whole hours that are over, so the jobs are moved into the past for it."""
    shift = 3 * 3600
    sql = ["mariadb", "--no-defaults", f"--socket={cluster.dir}/run/mariadbd.sock", "slurm", "-e"]

    def move(seconds):
        tables = {
            "job": ["submit", "eligible", "start", "end"],
            "suspend": ["start", "end"],
            "event": ["start", "end"],
        }
        for table, names in tables.items():
            for name in names:
                cluster.run(
                    *sql,
                    f"update test_{table}_table set time_{name} = time_{name} + ({seconds}) where time_{name} > 0",
                )

    move(-shift)
    try:
        hour = int(time.time()) // 3600 * 3600
        start, end = (time.strftime("%FT%T", time.gmtime(at)) for at in (hour - shift - 3600, hour))
        cluster.run("sacctmgr", "-i", "rollup", start, end)
        rows = cluster.run(
            "sreport",
            "-n",
            "-P",
            "-t",
            "seconds",
            "-T",
            "cpu,gres/gpu",
            "cluster",
            "UserUtilizationByAccount",
            f"start={start}",
            f"end={end}",
            "format=Login,TresName,Used",
        )
    finally:
        move(shift)
    used = {
        (user, tres): int(seconds) for user, tres, seconds in (row.split("|") for row in rows.splitlines())
    }
    ours, once, as_added = totals(cluster.report), expected_totals(cluster), expected_totals(cluster, True)
    for user in cluster.users:
        for place, tres in enumerate(["gres/gpu", "cpu"]):
            assert ours[user][place] == used[user, tres] - (as_added[user][place] - once[user][place])


def test_a_jobs_name_cannot_pass_for_a_row_in_the_file_that_the_manual_makes(cluster, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/accounting.md").read_text()
    recipe = re.search(r"^delimiter=.*?>jobs.txt", manual, re.S | re.M)[0].replace(
        "2026-01-01", "now-20hours"
    )
    now = int(time.time())
    row = (
        f"777|777|test|{cluster.bob}|0|g|speech|main|normal|COMPLETED|{now - 9000}|{now - 9000}|{now - 9000}|"
        f"{now - 1800}|UNLIMITED|7200|00:00:00|gpu01|cpu=1,gres/gpu=64|x"
    )
    cluster.sbatch("--gres=gpu:1", "-J", "x\n" + row, script="sleep 1", user=cluster.alice)
    cluster.wait_for_queue()
    wait_until(lambda: database_has_it_all(cluster), "slurmdbd has it all")
    text = cluster.run("bash", "-c", recipe.removesuffix(">jobs.txt"))
    assert f"\n{row}" in text
    laptop = Reporter(GPU_REPORT_STATE_DIR=tmp_path, PATH="/nonexistent")
    laptop.run("import", "-", input=text)
    assert totals(laptop) == expected_totals(cluster)


def test_with_slurmdbd_down_sync_still_takes_what_the_controller_knows(cluster):
    job = cluster.srun("-c2", user=cluster.alice)
    cluster.wait_for_queue()
    cluster.kill("slurmdbd", signal.SIGTERM)
    assert "slurmdbd" in cluster.report.error("sync", code=3)
    assert cluster.runs(job)[0]["state"] == "COMPLETED"
