"""Each filter works with each report of the history for which it has a meaning."""

import json
import random
from fnmatch import fnmatchcase

import pytest
from harness.program import epoch

DAY = epoch("2026-03-02T00:00:00+00:00")
MARCH = "--period", "2026-03"
NAMES = "train", "train-2", "Train", "pretrain", "eval"


@pytest.fixture
def jobs(ledger):
    """They follow one another, so that any of them may be on any node."""
    chance, made = random.Random(5), []
    ledger.begin_recording()
    for node, kind in ("gpu01", "a100"), ("gpu02", "a100"), ("gpu03", "t4"):
        ledger.write("sync", kind="node", source="controller", node=node, time=1, installed={kind: 4})
    for number in range(1, 61):
        node = chance.choice(["gpu01", "gpu02", "gpu03"])
        job = {
            "node": node,
            "type": "t4" if node == "gpu03" else "a100",
            "user": chance.choice(["alice", "bob"]),
            "name": chance.choice(NAMES),
            "account": chance.choice(["optics", "chem"]),
            "partition": chance.choice(["long", "short"]),
            "qos": chance.choice(["normal", "high"]),
        }
        made.append({**job, "id": number, "hours": chance.randint(1, 5), "start": DAY + number * 6 * 3600})
        ledger.job(number, made[-1]["start"], made[-1]["hours"], slurm={"since_submit": 60}, **job)
    return made


@pytest.mark.parametrize(
    "key, pattern",
    [("name", text) for text in ("train", "train*", "*rain", "*r*n*2", "nothing")]
    + [("account", "chem"), ("partition", "long"), ("qos", "high"), ("type", "t4"), ("user", "bob")],
)
def test_every_report_picks_the_same_jobs(ledger, jobs, key, pattern):
    picked = [job for job in jobs if fnmatchcase(job[key], pattern)]
    ids, flags = [job["id"] for job in picked], (*MARCH, f"--{key}={pattern}")
    for _ in "before", "after":
        total = ledger.report.json(*flags)["total"]
        assert (total["jobs"], total["gpu_hours"]) == (len(picked), sum(job["hours"] for job in picked))
        assert [job["id"] for job in ledger.report.json("--jobs", *flags)["jobs"]] == ids
        assert ledger.report.json("--waits", *flags)["total"]["jobs"] == len(picked)
        holders = ledger.report.json("--who=gpu[01-03]", *flags)["holders"]
        assert sorted(holder["job"] for holder in holders) == ids
        ledger.report.run("sync", "--index-only")


def test_a_name_picks_one_of_the_jobs_that_had_an_id_and_leaves_budgets_whole(ledger):
    ledger.configure("[budget user alice]\n2026-03 = 100\n")
    ledger.job(7, DAY, 1, name="first")
    ledger.job(7, DAY + 5 * 86400, 2, name="second")
    ledger.job(7, DAY, 4, name="first", node="far", cluster="south")
    for name, hours in ("first", 5), ("second", 2), ("first,second", 7):
        answer = ledger.report.json(*MARCH, "--user=alice", f"--name={name}")
        assert (answer["total"]["gpu_hours"], answer["budgets"][0]["used"]) == (hours, 7)


@pytest.mark.parametrize("key, value, installed", [("partition", "long", None), ("node", "gpu02", 4)])
def test_demand_of_a_part_of_the_cluster(ledger, jobs, key, value, installed):
    types = ledger.report.json("--demand", *MARCH, f"--{key}={value}", "--type=a100")["types"]
    (row,) = types
    hours = sum(job["hours"] for job in jobs if job[key] == value and job["type"] == "a100")
    assert row["held"] * (epoch(row["to"]) - epoch(row["from"])) / 3600 == pytest.approx(hours)
    assert (row["gpus"], row["queued_lower_bound"], row["out_of_service"]) == (installed, True, None)
    assert row["free_while_waiting"] is None


def test_a_flag_that_many_reports_take_is_not_blamed_on_one(ledger):
    assert ledger.report.error("--demand", "-Achem").endswith("--account does not go with --demand\n")


def test_faults_that_hit_some_jobs(ledger, jobs):
    hit = [next(job for job in jobs if job["node"] == node) for node in ("gpu01", "gpu02", "gpu03")]
    (ledger.dir / "faults/test").mkdir(parents=True)
    for job in hit:
        times = {"since": job["start"] + 1800, "cleared": job["start"] + 1900, "checked": job["start"] + 1900}
        faults = [{"kind": "xid", "text": "Xid 48", "uuid": job["node"], "slurm_index": 0, **times}]
        history = {"v": 1, "cluster": "test", "node": job["node"], "faults": faults}
        (ledger.dir / f"faults/test/{job['node']}.json").write_text(json.dumps(history))
    for key in "user", "account", "partition", "name", "type", "node":
        for value in {job[key] for job in jobs}:
            cards = ledger.report.json("--faults", *MARCH, f"--{key}={value}")["cards"]
            assert sorted(card["uuid"] for card in cards) == [job["node"] for job in hit if job[key] == value]
