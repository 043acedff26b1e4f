"""--pending, --job, --allocation and --demand, on a queue that the real scheduler holds."""

import re
import shlex
import time

import pytest
from harness.ledger import Ledger
from harness.program import epoch, wait_until
from harness.sidecar import Sidecar
from harness.slurm import QUICK_BACKFILL, Cluster, slurm_release

CONF = f"""{QUICK_BACKFILL}
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
PriorityType=priority/multifactor
PriorityCalcPeriod=1
PartitionName=short Nodes=gpu[02-03] MaxTime=2:00:00
"""


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf=CONF, database="") as cluster:
        cluster.manage(
            "add account vision GrpTRES=gres/gpu=4 GrpTRESMins=gres/gpu=60000",
            "add account speech",
            "add qos small MaxTRESPerJob=gres/gpu=2 MaxTRESPerUser=gres/gpu=3",
            "add qos dear UsageFactor=600 GrpTRESMins=gres/gpu=600000",
            f"add user {cluster.alice} account=vision qos=normal,small defaultqos=normal",
            f"add user {cluster.bob} account=speech qos=normal,dear defaultqos=normal",
            f"add user {cluster.carol} account=speech",
        )
        yield cluster


def submit(cluster, user, *options, reason=None):
    job = cluster.sbatch("--mem=1G", *options, script="sleep 900", user=user)
    if reason:
        wait_until(lambda: re.match(reason, cluster.squeue("Reason", job)), f"job {job} waits for {reason}")
    return job


def fill_a100(cluster, minutes=120):
    places = ("gpu01", 4), ("gpu03", 3)
    return [
        cluster.hold(f"-w{node}", f"--gres=gpu:{gpus}", f"-t{minutes}", "--mem=1G", user=cluster.bob)
        for node, gpus in places
    ]


def pending(cluster, *arguments, **options):
    return {row["id"]: row for row in cluster.report.json("--pending", *arguments, **options)["pending"]}


def follow(cluster, user, suggestion, job):
    cluster.run(*shlex.split(suggestion["command"]), user=user)
    cluster.wait_for_state(job, "RUNNING")


def test_a_limit_is_told_with_its_numbers(cluster):
    holder = cluster.hold("--gres=gpu:a100:4", "-t120", "--mem=1G", user=cluster.alice)
    job = submit(cluster, cluster.alice, "--gres=gpu:t4:1", "-t60", reason="AssocGrpGRES")
    row = pending(cluster, "--me", user=cluster.alice)[job]
    end = int(cluster.squeue("EndTime", holder))
    assert row["explanation"].startswith(f"account vision holds 4 of its 4 GPUs; job {holder} ends by")
    assert row["explanation"].endswith(time.strftime("%H:%M", time.gmtime(end)))
    assert (row["reason"], row["can_start"], row["gpus"], row["suggestions"]) == ("AssocGrpGRES", True, 1, [])
    assert epoch(row["expected_start"]) == end
    assert pending(cluster, "--me", user=cluster.bob) == {}


def test_only_jobs_for_the_same_gpus_are_ahead_and_an_array_is_one_row(cluster):
    fill_a100(cluster)
    cluster.hold("--gres=gpu:t4:4", "-t120", "--mem=1G", user=cluster.bob)
    t4 = submit(cluster, cluster.bob, "--gres=gpu:t4:2")
    held = submit(cluster, cluster.bob, "--gres=gpu:a100:1", "--hold")
    array = submit(cluster, cluster.bob, "--gres=gpu:a100:2", "--array=1-9%3", "-t60")
    last = submit(cluster, cluster.carol, "--gpus=a100:3", "-t60", reason="Priority|Resources")
    submit(cluster, cluster.carol, "--begin=now+1hour")
    cluster.run("scontrol", "hold", f"{array}_4")
    rows = pending(cluster)
    assert set(rows) == {t4, held, array, last}
    assert (rows[array]["tasks"], rows[array]["gpus"], rows[array]["jobs_ahead"]) == (9, 2, 0)
    assert rows[array]["display_id"] == f"{array}_[1-9]" and "JobHeld" in rows[array]["explanation"]
    assert (rows[last]["jobs_ahead"], rows[last]["gpus_ahead"]) == (9, 18)
    assert f"scontrol release {held}" in rows[held]["explanation"] and rows[held]["expected_start"] is None
    assert set(pending(cluster, "--type", "t4")) == {t4}
    assert set(pending(cluster, "--user", cluster.carol)) == {last}
    assert pending(cluster, "--partition", "short") == {}
    assert [row["id"] for row in cluster.report.csv("--pending", "--type=t4")] == [str(t4)]
    assert "there is no user 'nobody9'" in cluster.report.error("--pending", "-u", "nobody9")

    submit(cluster, cluster.carol, "--gres=gpu:8", "-wgpu02", "--exclusive", "-t60")
    for flags in ["--free"], []:
        (free,) = cluster.report.json(*flags)["clusters"]
        assert {kind["type"]: kind["queued"] for kind in free["types"]} == {"a100": 21, "t4": 2, "v100": 0}
        assert (free["queued"], free["queued_any_type"], free["queued_jobs"]) == (31, 8, 12)
        assert "Queued: 12 jobs for 31 GPUs" in cluster.report.text(*flags)


@pytest.mark.parametrize(
    "options, reason, words",
    [
        (
            ["--gres=gpu:3", "-qsmall"],
            "QOSMaxGRESPerJob",
            "the QOS small allows 2 GPUs a job, and the job asks for 3",
        ),
        (["--gres=gpu:v100:5"], "AssocGrpGRES", "ask for at most 4 GPUs"),
        (["--gres=gpu:1", "-pshort", "-t300"], "PartitionTimeLimit", "TimeLimit=02:00:00"),
    ],
)
def test_a_job_that_can_never_start_says_what_to_change(cluster, options, reason, words):
    job = submit(cluster, cluster.alice, *options, reason=reason)
    row = pending(cluster)[job]
    assert (row["can_start"], row["expected_start"]) == (False, None) and words in row["explanation"]
    assert "never" in cluster.report.text("--pending")


def test_a_failed_dependency_is_for_ever(cluster):
    failed = cluster.sbatch(script="false", user=cluster.bob)
    job = submit(cluster, cluster.bob, "--gres=gpu:1", f"-dafterok:{failed}", reason="DependencyNever")
    assert not pending(cluster)[job]["can_start"]


def test_each_suggested_change_starts_the_job(cluster):
    fill_a100(cluster)
    job = submit(cluster, cluster.carol, "--gres=gpu:a100:2", "-t60", reason="Resources")
    (suggestion,) = pending(cluster)[job]["suggestions"]
    if slurm_release() >= (23, 11):
        assert "Gres=gpu:" in suggestion["command"] and suggestion["command"] in cluster.report.text(
            "--pending"
        )
        follow(cluster, cluster.carol, suggestion, job)
    elif slurm_release() < (23, 2):
        assert suggestion["command"] is None and "if it were submitted again" in suggestion["change"]
        assert "on t4 GPUs, which have less memory (16G in place of" in suggestion["change"]

    job = submit(cluster, cluster.carol, "--gpus=v100:1", "-pshort", "-t300", reason="PartitionTimeLimit")
    other_partition, _ = pending(cluster, "--me", user=cluster.carol)[job]["suggestions"]
    follow(cluster, cluster.carol, other_partition, job)
    cluster.cancel_all()

    cluster.hold("-wgpu02", "--gres=gpu:v100:4", "-t200", "--mem=1G", user=cluster.bob)
    large = submit(cluster, cluster.bob, "--gres=gpu:v100:8", "-t600")
    wait_until(lambda: cluster.squeue("SchedNodes", large) == "gpu02", "Slurm has a plan")
    job = submit(cluster, cluster.carol, "--gpus=v100:1", "-t1-0", reason="Priority")
    _, shorter = pending(cluster)[job]["suggestions"]
    assert shorter["command"].endswith("TimeLimit=03:00:00")
    follow(cluster, cluster.carol, shorter, job)


def test_the_likely_start_comes_from_how_much_of_their_limits_jobs_use(cluster):
    fill_a100(cluster, 600)
    job = submit(cluster, cluster.carol, "--gres=gpu:a100:4", "-t60")
    wait_until(lambda: cluster.squeue("StartTime", job).isdigit(), "Slurm has a plan")
    row, now = pending(cluster)[job], int(time.time())
    assert (row["expected_from"], row["likely_from"]) == ("slurm", None)
    assert epoch(row["slurm_start"]) == int(cluster.squeue("StartTime", job))

    ledger = Ledger(cluster.dir / "past")
    for past in range(40):
        start = now - 86400 - past * 9000
        times = {"since_eligible": 600, "time_limit": 36000}
        ledger.job(9000 + past, start, 1 + past / 40, user=cluster.bob, slurm=times)
    row = pending(cluster, "--state-dir", ledger.dir)[job]
    hours = [
        (epoch(row[key]) - now) / 3600
        for key in ("likely_from", "expected_start", "likely_to", "slurm_start")
    ]
    assert row["expected_from"] == "history" and 0.8 < hours[0] < hours[1] < hours[2] < 2.6 and hours[3] > 9.9
    text = " ".join(cluster.report.text("--pending", "--state-dir", ledger.dir).split())
    assert "Going by past jobs" in text and "Slurm plans it for" in text
    (free,) = cluster.report.json("--free", "--state-dir", ledger.dir)["clusters"]
    assert [kind["typical_wait_seconds"] for kind in free["types"]] == [600, None, None]
    (fit,) = cluster.report.json("--gpus=a100:4", "-t60", "--state-dir", ledger.dir, code=1)["clusters"]
    assert fit["jobs_ahead"] == 1 and epoch(fit["expected_start"]) > epoch(row["expected_start"])


def test_job_answers_for_what_only_slurm_knows(cluster):
    first, _ = fill_a100(cluster)
    array = submit(cluster, cluster.bob, "--gres=gpu:a100:2", "--array=2-8:2")
    answer = cluster.report.json(array)
    assert answer["jobs"] == [] and [row["tasks"] for row in answer["pending"]] == [4]
    assert "PENDING" in cluster.report.text(f"{array}_4")
    assert "Slurm does not show it" in cluster.report.error(f"{array}_5")

    empty = Ledger(cluster.dir / "empty").dir
    (run,) = cluster.report.json("--job", first, "--state-dir", empty)["jobs"]
    assert (run["state"], run["nodes"][0]["gpus"], run["end"]) == ("RUNNING", [0, 1, 2, 3], None)
    assert run["gpu_hours"] == pytest.approx(4 * run["cpu_hours"]) and run["provisional"]
    cluster.run("scancel", cancelled := submit(cluster, cluster.bob, "--gres=gpu:a100:1"))
    assert "it never started: it is CANCELLED" in cluster.report.error(cancelled)

    cluster.run("scancel", array)
    cluster.run("scontrol", "requeuehold", first)
    cluster.wait_for_state(first, "PENDING")
    cluster.wait_for_delivery()
    answer = wait_until(
        lambda: (found := cluster.report.json(first))["pending"] and found, "its run has ended"
    )
    assert len(answer["jobs"]) == 1 and answer["pending"][0]["id"] == first


def test_the_plugin_and_sync_record_when_a_job_became_eligible(cluster):
    jobs = [cluster.sbatch("--begin=now+2", *gpus, user=cluster.bob) for gpus in (["--gres=gpu:1"], [])]
    cluster.settle()
    for job in jobs:
        assert cluster.records(job)
        (run,) = cluster.runs(job)
        times = [int(cluster.squeue(field, job)) for field in ("SubmitTime", "EligibleTime", "StartTime")]
        assert [epoch(run["submit"]), epoch(run["eligible"]), run["wait_seconds"]] == [
            *times[:2],
            times[2] - times[1],
        ]
        assert times[0] < times[1]
        cluster.report.run("sync")


def test_the_calls_to_slurm_do_not_grow_with_the_queue(cluster):
    def calls(name):
        cluster.report.run("--pending", "--snapshot", cluster.out / name)
        return sorted(path.name for path in (cluster.out / name).glob("*/*"))

    fill_a100(cluster)
    submit(cluster, cluster.bob, "--gres=gpu:a100:1")
    few = calls("few")
    for user in cluster.users * 4:
        submit(cluster, user, "--gres=gpu:a100:2")
    assert calls("many") == few
    assert len(pending(cluster, "-t", cluster.out / "many")) == 13


def test_allocation_counts_as_the_controller_does(cluster):
    def row_of(user, key, name):
        rows = cluster.report.json("--allocation", user=user)["allocations"]
        return next(row for row in rows if row[key] == name)

    cluster.hold("--gres=gpu:3", "-t600", "--mem=1G", user=cluster.alice)
    row = row_of(cluster.alice, "account", "vision")
    assert (row["limit_gpu_hours"], row["limit_gpus"], row["used_gpus"], row["left_gpus"]) == (1000, 4, 3, 1)
    assert row["committed_gpu_hours"] == pytest.approx(30, abs=0.2) and 0 <= row["fair_share"] <= 1
    assert row["left_gpu_hours"] == pytest.approx(1000 - row["used_gpu_hours"] - row["committed_gpu_hours"])
    small = row_of(cluster.alice, "user", cluster.alice)
    assert (small["qos"], small["limit_gpus"], small["used_gpus"]) == ("small", 3, 0)

    job = cluster.sbatch("--gres=gpu:2", "-qdear", "-t1", script="sleep 3", user=cluster.bob)
    cluster.wait_for_state(job, "COMPLETED")
    seconds = int(cluster.squeue("EndTime", job)) - int(cluster.squeue("StartTime", job))
    used = wait_until(lambda: row_of(cluster.bob, "qos", "dear")["used_gpu_hours"], "the job is charged")
    assert used == pytest.approx(2 * seconds * 600 / 3600, abs=0.04)
    assert row_of(cluster.carol, "account", "speech")["limit_gpu_hours"] is None

    (cluster.out / "budget.conf").write_text("[budget account vision]\nyear = 50\n")
    answer = cluster.report.json("--allocation", "-Avision", "--config", cluster.out / "budget.conf")
    assert [(one["account"], one["limit"]) for one in answer["budgets"]] == [("vision", 50)]
    assert "Did you mean 'vision'" in cluster.report.error("--allocation", "-Avison")


def test_sync_notes_why_gpus_stand_free_and_the_sidecar_exports_it(cluster):
    cluster.hold("-wgpu01", "--gres=gpu:1", "-c32", "--mem=1G", user=cluster.bob)
    cluster.hold("--gres=gpu:v100:4", "--mem=1G", user=cluster.alice)
    cluster.update("NodeName=gpu03", "State=drain", "Reason=fan")
    submit(cluster, cluster.carol, "--gres=gpu:a100:2", reason="Resources|ReqNode|Nodes")
    submit(cluster, cluster.alice, "--gres=gpu:t4:1", reason="AssocGrpGRES")
    cluster.wait_for_delivery()
    cluster.report.run("sync")
    since = time.strftime("%F %T", time.gmtime(time.time() + 1))
    time.sleep(2)
    a100, t4, v100 = cluster.report.json("--demand", "--since", since)["types"]
    assert [a100[key] for key in ("gpus", "held", "queued", "out_of_service", "full_share")] == [
        7,
        1,
        2,
        3,
        0,
    ]
    assert (a100["free_while_waiting"], a100["free_for_cpus_or_memory"], t4["free_for_limits"]) == (3, 3, 4)
    assert (v100["held"], v100["free_while_waiting"]) == (4, 0)
    with Sidecar(cluster.report, "public = yes\n") as sidecar:
        page = wait_until(
            lambda: "allocation_gpu_hours{" in (text := sidecar.get("/metrics").text) and text,
            "it has polled",
        )
        assert len(sidecar.get("pending").json["pending"]) == 2
    for line in (
        'gpus_queued{cluster="test",type="a100"} 2',
        'gpus_free_while_waiting{cluster="test",type="t4",cause="limits"} 4',
        'pending_jobs{cluster="test",reason="AssocGrpGRES"} 1',
        'allocation_gpu_hours{cluster="test",account="vision",qos="",type="",part="limit"} 1000',
    ):
        assert f"\ngpu_report_{line}\n" in page
    cluster.update("NodeName=gpu03", "State=resume")


def test_a_private_queue_is_unknown_and_not_empty():
    with Cluster(conf="PrivateData=jobs", plugin=False) as cluster:
        cluster.hold("--gres=gpu:t4:4", user=cluster.bob)
        theirs = submit(cluster, cluster.bob, "--gres=gpu:t4:1")
        mine = submit(cluster, cluster.alice, "--gres=gpu:t4:1")
        answer = cluster.report.json("--pending", user=cluster.alice)
        assert [(row["id"], row["jobs_ahead"]) for row in answer["pending"]] == [(mine, None)]
        assert "private" in answer["warnings"][0]
        assert cluster.report.json("--free", user=cluster.alice)["clusters"][0]["queued"] is None
        assert pending(cluster)[mine]["jobs_ahead"] == 1
        assert cluster.report.json(mine, user=cluster.alice)["pending"][0]["id"] == mine
        cluster.report.error(theirs, user=cluster.alice)
        assert "no slurmdbd" in cluster.report.text("--allocation")
