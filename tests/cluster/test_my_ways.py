"""A university's cluster, with condo nodes and several accounts and QOS: what is free for each user, and how the queue is read."""

import time

import pytest
from harness.program import epoch, wait_until
from harness.scheduler import ask_fit, check_options_start
from harness.sidecar import Sidecar, bearer
from harness.slurm import QUICK_BACKFILL, Cluster

CONF = f"""{QUICK_BACKFILL}
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu
JobSubmitPlugins=require_timelimit
RequeueExitHold=9
PartitionName=condo Nodes=gpu01 MaxTime=2-0
PartitionName=short Nodes=gpu03 MaxTime=2:00:00
"""


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf=CONF, database="") as cluster:
        cluster.manage(
            "add qos owner",
            "add account chem,optics",
            "add account art GrpTRES=billing=4",
            f"add user {cluster.alice} account=optics defaultaccount=optics",
            f"add user {cluster.alice} account=chem qos=normal,owner defaultqos=normal",
            f"add user {cluster.bob} account=optics",
            f"add user {cluster.carol} account=art",
        )
        cluster.update("PartitionName=gpu", "Nodes=gpu[02-03]")
        cluster.update("PartitionName=condo", "AllowQos=owner")
        yield cluster


def hold(cluster, *options, user=None):
    return cluster.hold("-t120", "--mem=1G", *options, user=user or cluster.bob)


def pending(cluster):
    return {row["id"]: row for row in cluster.report.json("--pending")["pending"]}


def condo_node(cluster, *flags, user=None):
    (node,) = cluster.report.json("--free", "--node=gpu01", *flags, user=user)["clusters"][0]["nodes"]
    return node, [gpu["status"] for gpu in node["gpus"]]


def test_condo_gpus_are_free_only_for_their_owners(cluster):
    node, statuses = condo_node(cluster, user=cluster.bob)
    assert statuses == ["unavailable"] * 4 and "owner" in node["reason"]
    node, statuses = condo_node(cluster, "--me", user=cluster.alice)
    assert statuses == ["free"] * 4 and {"--account=chem", "--qos=owner"} <= set(node["sbatch"])
    assert condo_node(cluster, "-Aoptics", user=cluster.alice)[1] == ["unavailable"] * 4
    assert "a job has one --account" in cluster.report.error("--free", "-Aoptics,chem", user=cluster.alice)
    assert condo_node(cluster, "--user", cluster.bob)[1] == ["unavailable"] * 4
    node, statuses = condo_node(cluster)
    assert statuses == ["free"] * 4 and "owner" in node["restricted"]
    assert "only admins" in cluster.report.error(
        "--free", "--user", cluster.alice, user=cluster.bob, code=None
    )


def test_flags_try_all_that_i_hold_and_a_script_only_what_sbatch_would(cluster):
    answer = ask_fit(cluster, cluster.alice, "--gpus=a100:4", "-t60")
    assert [(option["account"], option["qos"]) for option in answer["options"]] == [("chem", "owner")]
    check_options_start(cluster, answer, cluster.alice)
    script = cluster.out / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:a100:4 -t60 -o /dev/null\nsleep 900\n")
    answer = ask_fit(cluster, cluster.alice, "--fit", script)
    assert not answer["fits"] and answer["sbatch_refusal"]
    variables = {"SBATCH_PARTITION": "condo", "SBATCH_ACCOUNT": "chem", "SBATCH_QOS": "owner"}
    assert cluster.report.json("--fit", script, "--wait", user=cluster.alice, env=variables)["fits"] == [
        "gpu01"
    ]
    job = cluster.run("sbatch", "--parsable", script, user=cluster.alice, env=variables)
    cluster.wait_for_state(job.strip(), "RUNNING")


def test_a_sites_own_rule_is_given_in_its_words(cluster):
    script = cluster.out / "no-time.sh"
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:1\ntrue\n")
    answer = ask_fit(cluster, cluster.bob, "--fit", script)
    assert (
        not answer["fits"] and not answer["alternatives"] and "time limit" in answer["sbatch_refusal"].lower()
    )


def test_an_option_that_is_not_modelled_gives_no_verdict(cluster):
    script = cluster.out / "after.sh"
    script.write_text(f"#!/bin/sh\n#SBATCH -G1 -t5 --dependency=afterany:{hold(cluster)}\ntrue\n")
    assert "--dependency" in cluster.report.text("--fit", script, user=cluster.bob, code=3)


def test_each_partition_of_a_job_is_judged(cluster):
    first = hold(cluster, "-wgpu03", "--gres=gpu:3")
    job = cluster.sbatch(
        "-pshort,gpu", "-t300", "--gres=gpu:a100:3", "--mem=1G", script="sleep 900", user=cluster.bob
    )
    wait_until(lambda: cluster.squeue("Reason", job) != "None", "Slurm has tried it")
    row = pending(cluster)[job]
    assert row["can_start"] and "never" not in row["explanation"] and row["expected_start"]
    cluster.run("scancel", first)
    cluster.wait_for_state(job, "RUNNING")


def test_jobs_that_were_requeued_and_held_are_listed(cluster):
    exited = cluster.sbatch("--gres=gpu:1", "-t5", "--requeue", script="exit 9", user=cluster.bob)
    held = hold(cluster, "--gres=gpu:1", "--requeue")
    cluster.run("scontrol", "requeuehold", held)
    cluster.wait_for_state(exited, "SPECIAL_EXIT")
    wait_until(lambda: {exited, held} <= pending(cluster).keys(), "both are listed")
    assert all(
        "scontrol release" in row["explanation"] and not row["expected_start"]
        for row in pending(cluster).values()
    )


def test_an_array_keeps_its_throttle_after_a_requeue(cluster):
    array = cluster.sbatch(
        "--array=1-2%1", "--gres=gpu:1", "-t60", "--mem=1G", "--requeue", script="sleep 900", user=cluster.bob
    )
    wait_until(lambda: cluster.run("squeue", "-h", "-tR"), "the first task runs")
    cluster.run("scontrol", "requeue", f"{array}_1")
    wait_until(
        lambda: cluster.run("squeue", "-h", "-tR", "-o%i").strip() == f"{array}_2", "the second task runs"
    )
    wait_until(lambda: not cluster.run("squeue", "-h", "-tCG") and pending(cluster), "the first task waits")
    (row,) = pending(cluster).values()
    assert epoch(row["expected_start"]) == pytest.approx(time.time() + 3600, abs=120)


def test_a_job_that_a_limit_holds_starts_no_sooner_than_that_allows(cluster):
    first = hold(cluster, "-c4", "--gres=gpu:1", user=cluster.carol)
    job = cluster.sbatch("--gres=gpu:1", "-t5", "--mem=1G", user=cluster.carol)
    wait_until(lambda: cluster.squeue("Reason", job) == "AssocGrpBilling", "the limit holds it")
    row = pending(cluster)[job]
    assert row["slurm_start"] is None and epoch(row["expected_start"]) >= int(
        cluster.squeue("EndTime", first)
    )
    (limit,) = cluster.report.json("--allocation", user=cluster.carol)["other_limits"]
    assert (limit["resource"], limit["limit"], limit["used"], limit["left"]) == ("billing", 4, 4, 0)
    assert cluster.report.json("--free", user=cluster.carol)["clusters"][0]["free"] == 0


def test_my_budgets_and_my_group_follow_slurms_associations(cluster):
    cluster.srun("-t1", "--gres=gpu:1", user=cluster.carol)
    cluster.manage(
        f"add user {cluster.carol} account=chem", f"modify user {cluster.carol} set defaultaccount=chem"
    )
    cluster.wait_for_queue()
    cluster.report.run("sync")
    cluster.manage(f"delete user {cluster.carol} account=art")
    try:
        config = "".join(f"[budget account {name}]\nmonth = 10\n" for name in ("art", "chem", "optics"))
        (cluster.out / "budgets.conf").write_text(config)
        mine = cluster.report.json(
            "--budgets", "--me", "--config", cluster.out / "budgets.conf", user=cluster.carol
        )
        assert [budget["account"] for budget in mine["budgets"]] == ["chem"]
        with Sidecar(cluster.report, tokens=f"{'c' * 40} {cluster.carol}") as sidecar:
            wait_until(
                lambda: sidecar.get("names", bearer("c" * 40)).json["own_accounts"] == ["chem"],
                "it is her group",
            )
    finally:
        cluster.manage(
            f"add user {cluster.carol} account=art", f"modify user {cluster.carol} set defaultaccount=art"
        )


def test_sync_scores_a_sample_of_the_forecasts(cluster):
    for _ in range(2):
        cluster.sbatch("--array=1-12", "--gres=gpu:1", "-t10", "--mem=1G", script="sleep 2", user=cluster.bob)
    cluster.wait_for_queue()
    cluster.wait_for_delivery()
    first = hold(cluster, "--gres=gpu:t4:4")
    jobs = [cluster.sbatch("--gres=gpu:t4:1", "-t10", "--mem=1G", user=cluster.bob) for _ in range(3)]
    wait_until(lambda: all(cluster.squeue("Reason", job) != "None" for job in jobs), "Slurm has tried them")
    cluster.report.run("sync")
    assert len((cluster.state / "forecasts/test.tsv").read_text().splitlines()) == 3
    assert "forecasts" not in cluster.report.json("--waits")
    cluster.run("scancel", jobs[0], first)
    cluster.wait_for_queue()
    cluster.report.run("sync")
    # The window ends before the present second.
    time.sleep(1.1)
    score = cluster.report.json("--waits")["forecasts"]
    assert score["jobs"] == 2 and score["median_error_seconds"] is not None
    assert "For a sample of 2 jobs" in cluster.report.text("--waits")
    assert "forecasts" not in cluster.report.json("--waits", "--user", cluster.bob)


def test_the_plugins_record_gives_the_indices_on_a_node_of_several_types(cluster):
    cluster.srun("-t1", "-wgpu02", "--gres=gpu:t4:1", user=cluster.bob)
    cluster.wait_for_delivery()
    cluster.wait_for_queue()
    rows = cluster.report.csv("--free", "--node=gpu02")
    assert [(row["type"], row["free_indices"]) for row in rows] == [("v100", "0-7"), ("t4", "8-11")]


def test_filters_pick_the_same_jobs_on_the_map_and_in_the_queue(cluster):
    first = hold(cluster, "-Jtrain-1", "-wgpu02", "--gres=gpu:1")
    second = hold(cluster, "-Jeval", "-Achem", "-qowner", "-pcondo", "--gres=gpu:1", user=cluster.alice)
    waiting = cluster.sbatch("-t5", "-Jtrain-2", "--hold", "--gres=gpu:1", script="true", user=cluster.bob)
    for flag, running, queued in [
        ("--name=train*", [first], [waiting]),
        ("--account=chem", [second], []),
        ("--account=root", [first, second], [waiting]),
        ("--qos=owner", [second], []),
        (f"--user={cluster.bob}", [first], [waiting]),
    ]:
        (shown,) = cluster.report.json("--map", flag)["clusters"]
        assert (sorted(job["id"] for job in shown["jobs"]), shown["used"]) == (running, 2), flag
        assert [job["id"] for job in cluster.report.json("--pending", flag)["pending"]] == queued, flag
    assert "# other jobs" in cluster.report.text("-i", "-Achem")


def test_an_allocation_of_one_partition_leaves_out_the_accounts_that_cannot_run_there(cluster):
    def accounts(*flags):
        rows = cluster.report.json("--allocation", *flags, user=cluster.alice)["allocations"]
        return sorted(row["account"] for row in rows)

    assert accounts() == accounts("--type=t4") == ["chem", "optics"]
    assert accounts("-pcondo") == accounts("-qowner") == accounts("--node=gpu01") == ["chem"]
