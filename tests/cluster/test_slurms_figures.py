"""Billing, capacity and sums beside a real slurmdbd's own. Its rows are moved into the past, which it has added up."""

import contextlib
import subprocess
import time
from collections import Counter

import pytest
from harness.program import Reporter, epoch, wait_until
from harness.slurm import Cluster

CONF = """AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100,gres/gpu:t4,gres/shard
AccountingStorageEnforce=limits,qos
PriorityType=priority/multifactor
PriorityDecayHalfLife=7-0
PartitionName=dear Nodes=gpu0[1-3] TRESBillingWeights=CPU=1,GRES/gpu=10
PartitionName=free Nodes=gpu0[1-3] TRESBillingWeights=CPU=0
PartitionName=owned Nodes=gpu02 AllowAccounts=vision
PartitionName=kept Nodes=gpu03 AllowQos=high"""
DAY = 86400
AGO = 3 * DAY


def sql(cluster, statement):
    command = ["mariadb", "--no-defaults", f"--socket={cluster.dir}/run/mariadbd.sock", "-NB"]
    listed = subprocess.check_output([*command, "-e", "show databases"], text=True).split()
    (database,) = set(listed) - {"information_schema", "mysql", "performance_schema", "sys"}
    return subprocess.check_output([*command, database, "-e", statement], text=True)


def sacct(cluster, *columns):
    text = cluster.run("sacct", "-aXDnP", "-Snow-10days", "-o", ",".join(columns))
    return [line.split("|") for line in text.splitlines()]


def run_jobs(cluster):
    alice, bob, carol = cluster.users
    cluster.jobs = {
        "dear": cluster.hold("-pdear", "-wgpu01", "--gres=gpu:2", "-c2", user=alice),
        "high": cluster.hold("-pdear", "-wgpu01", "--gres=gpu:1", "--qos=high", user=bob),
        "free": cluster.hold("-pfree", "-wgpu02", "--gres=gpu:t4:1", user=bob),
        "own": cluster.hold("-powned", "--gres=gpu:v100:1", user=alice),
        "shard": cluster.hold("-pdear", "--gres=shard:1", user=carol),
        "cpu": cluster.hold("-pdear", "-wgpu02", "-c1", user=carol),
    }
    cluster.run("scontrol", "suspend", cluster.jobs["dear"])
    time.sleep(2)
    cluster.run("scontrol", "resume", cluster.jobs["dear"])
    cluster.cancel_all()
    cluster.run(
        "scontrol",
        "create",
        "reservation",
        "reservationname=idle",
        "starttime=now",
        "duration=5",
        "nodes=gpu01",
        "partition=dear",
        f"users={bob}",
    )
    cluster.update("NodeName=gpu02", "State=drain", "Reason=fan")
    time.sleep(3)
    cluster.update("NodeName=gpu02", "State=resume")
    cluster.run("scontrol", "delete", "reservationname=idle")
    wait_until(
        lambda: [row[0].isdigit() for row in sacct(cluster, "End")] == [True] * 6, "slurmdbd has every end"
    )
    wait_until(
        lambda: sql(cluster, "select 1 from test_event_table where reason='fan' and time_end>0"),
        "and the node's",
    )
    wait_until(
        lambda: sql(cluster, "select 1 from test_resv_table where time_end<=unix_timestamp()"),
        "and the reservation's",
    )
    cluster.wait_for_delivery()


def move_into_the_past(cluster):
    """The cluster has stood for five days before that, at first with two nodes that are gone."""
    for table, columns in {
        "job": ["time_submit", "time_eligible", "time_start", "time_end"],
        "step": ["time_start", "time_end"],
        "suspend": ["time_start", "time_end"],
        "resv": ["time_start", "time_end"],
        "event": ["time_start", "time_end"],
    }.items():
        changes = ", ".join(f"{column} = if({column} > 0, {column} - {AGO}, 0)" for column in columns)
        sql(cluster, f"update test_{table}_table set {changes}")
    cluster.midnight = midnight = int(time.time()) // DAY * DAY
    ids = dict(
        line.split("\t")
        for line in sql(cluster, "select name, id from tres_table where type='gres'").splitlines()
    )
    nodes, tres = sql(
        cluster, "select cluster_nodes, tres from test_event_table where node_name='' and time_end=0"
    ).split()
    more = Counter({key: int(count) for key, count in (part.split("=") for part in tres.split(","))})
    more.update({ids["gpu"]: 6, ids["gpu:v100"]: 6})
    sql(
        cluster,
        f"""delete from test_event_table where node_name='' and time_end>0;
        update test_event_table set time_start={midnight - 6 * DAY} where node_name='';
        insert into test_event_table (time_start, time_end, cluster_nodes, reason, tres) values
            ({midnight - 8 * DAY}, {midnight - 6 * DAY}, '{nodes},old[1-2]', '', '{",".join(f"{k}={v}" for k, v in more.items())}');
        update test_event_table set time_start=time_end - 7200 where reason='fan'""",
    )
    roll_up(cluster)


def roll_up(cluster):
    # slurmdbd would leave the sums of hours in which nothing runs any more.
    sql(cluster, ";".join(f"delete from test_assoc_usage_{unit}_table" for unit in ("hour", "day", "month")))
    cluster.run("sacctmgr", "-i", "rollup", f"uts{cluster.midnight - 8 * DAY}", f"uts{cluster.midnight}")


@contextlib.contextmanager
def changed_rows(cluster, *statements):
    """slurmdbd adds up its rows as these leave them, and afterwards as they were."""
    tables = ["test_job_table", "test_suspend_table"]
    sql(
        cluster,
        ";".join([*(f"create table {table}_kept select * from {table}" for table in tables), *statements]),
    )
    try:
        roll_up(cluster)
        yield
    finally:
        for table in tables:
            sql(
                cluster,
                f"delete from {table}; insert into {table} select * from {table}_kept; drop table {table}_kept",
            )
        roll_up(cluster)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=CONF, database="", shards=4) as cluster:
        alice, bob, carol = cluster.users
        cluster.manage(
            "add qos high UsageFactor=2.5",
            "add account science",
            "add account vision,speech parent=science",
            "modify account vision set GrpTRESMins=gres/gpu=60000",
            "add account art",
            f"add user {alice} account=vision",
            f"add user {bob} account=speech qos=normal,high",
            f"add user {carol} account=art",
        )
        run_jobs(cluster)
        cluster.of_plugin = cluster.records()
        cluster.of_sacct = sacct(cluster, "JobIDRaw", "AllocTRES", "Start", "End")
        move_into_the_past(cluster)
        yield cluster


@pytest.fixture
def imported(cluster, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "gpu-report").mkdir()
    report = Reporter(
        cluster.report.program,
        SLURM_CONF=cluster.env["SLURM_CONF"],
        GPU_REPORT_STATE_DIR=tmp_path / "state",
        XDG_CONFIG_HOME=tmp_path,
        TZ="UTC",
    )
    report.configure = (tmp_path / "gpu-report/gpu-report.conf").write_text
    assert report.json("import", "--since", "10d")["warnings"] == []
    return report


def billing_in(tres):
    return int(dict(part.split("=") for part in tres.split(",")).get("billing", 0))


def billing_seconds(cluster):
    return {
        int(job): billing_in(tres) * (int(end) - int(start)) for job, tres, start, end in cluster.of_sacct
    }


def test_the_plugin_and_import_have_slurms_billing(cluster, imported):
    expected = {int(job): billing_in(tres) for job, tres, *_ in cluster.of_sacct}
    assert expected[cluster.jobs["dear"]] == 22 and expected[cluster.jobs["free"]] == 0
    recorded = {
        record["job"]: record["slurm"]["billing"] for record in cluster.of_plugin if "slurm" in record
    }
    assert recorded == {job: billing for job, billing in expected.items() if job != cluster.jobs["cpu"]}
    runs = imported.json("--since", "10d", "--all-jobs", "--jobs")["jobs"]
    assert {run["id"]: run["billing"] for run in runs} == expected
    assert {run["id"]: round(run["billing_hours"] * 3600) for run in runs} == billing_seconds(cluster)


def test_prices_and_budgets_in_billing_units_with_the_usage_factor(cluster, imported):
    seconds = billing_seconds(cluster)
    text = "[prices]\ncurrency = EUR\nbilling = 3600\nusage_factor = {}\n[budget account speech]\n2020..2099 = 9 billing-hours\n"
    for asked, factor in ("no", 1), ("yes", 2.5):
        imported.configure(text.format(asked))
        due = seconds[cluster.jobs["high"]] * factor
        assert imported.json("--since", "10d", "-A", "speech")["total"]["cost"] == due > 0
        (statement,) = imported.json("bill", "--period", "2020..2099", "-A", "speech")["statements"]
        assert [(line["kind"], line["amount"]) for line in statement["lines"]] == [("billing", due)]
        (budget,) = imported.json("--budgets")["budgets"]
        assert (budget["unit"], budget["used"] * 3600) == ("billing-hours", pytest.approx(due))


def test_a_fit_request_is_priced_with_the_factor_of_its_qos(cluster, imported):
    def price(qos):
        asked = ["--user", cluster.users[1], "-pdear", "--gres=gpu:a100:1", "-c1", "--qos", qos]
        return imported.json(*asked)["clusters"][0]["options"][0]["price_per_hour"]

    imported.configure("[prices]\nbilling = 2\nusage_factor = no\n")
    assert (price("normal"), price("high")) == (22, 22)
    imported.configure("[prices]\nbilling = 2\nusage_factor = yes\n")
    assert (price("normal"), price("high")) == (22, 55)


def differences(report, code=0, since="10d"):
    accounts = report.json("ledger", "verify", "--against-sacct", "--since", since, code=code)["sacct"][
        "sreport"
    ]["accounts"]
    for sums in accounts:
        assert sums["ledger_hours"] - sums["sreport_hours"] == pytest.approx(
            sum(cause["hours"] for cause in sums["causes"]), abs=1e-9
        )
    return {
        (sums["account"], sums["tres"]): [cause["cause"] for cause in sums["causes"]] for sums in accounts
    }


def test_verify_names_why_an_account_differs_from_sreport(cluster, imported):
    found = differences(imported)
    assert found == {
        ("art", "billing"): [],
        ("art", "gres/gpu"): ["shards"],
        ("art", "cpu"): [],
        ("speech", "billing"): found["speech", "billing"]
        and ["idle_reservations"],  # where Slurm's have billing
        ("speech", "cpu"): ["idle_reservations"],
        ("vision", "cpu"): [],
        ("speech", "gres/gpu"): [],
        ("vision", "billing"): [],
        ("vision", "gres/gpu"): [],
    }
    assert "idle time of reservations" in imported.text(
        "ledger", "verify", "--against-sacct", "--since", "10d"
    )
    change = f"update test_job_table set time_end = time_end + %d where id_job = {cluster.jobs['own']}"
    sql(cluster, change % 60)
    try:
        assert differences(imported, code=1)["vision", "gres/gpu"] == []
        imported.run("import", "--since", "10d")
        assert differences(imported)["vision", "gres/gpu"] == ["not_rolled_up"]
    finally:
        sql(cluster, change % -60)


def test_verify_names_a_job_whose_end_slurmdbd_lost(cluster, imported):
    with changed_rows(
        cluster, f"update test_job_table set time_end = 0, state = 1 where id_job = {cluster.jobs['own']}"
    ):
        found = differences(imported)
    # slurmdbd has not added up today's hours.
    assert [found["vision", tres][0] for tres in ("gres/gpu", "billing", "cpu")] == ["runaway_jobs"] * 3
    assert "unexplained" not in sum(found.values(), []) and found["speech", "gres/gpu"] == []


def test_verify_names_a_job_that_was_suspended_across_the_windows_edge(cluster, imported):
    edge = cluster.midnight - 5 * DAY
    job = f"where id_job = {cluster.jobs['dear']}"
    with changed_rows(
        cluster,
        f"update test_job_table set time_submit = {edge - 7200}, time_eligible = {edge - 7200}, "
        f"time_start = {edge - 7200}, time_end = {edge + 7200}, time_suspended = 3600, id_job = 900 {job}",
        f"update test_suspend_table set time_start = {edge - 5400}, time_end = {edge - 1800}",
    ):
        imported.run("import", "--since", "10d")
        # The ledger also has the job as it was.
        assert differences(imported, code=1)["vision", "cpu"] == ["jobs_differ"]
        found = differences(imported, code=1, since=time.strftime("%F", time.gmtime(edge)))
    assert found["vision", "cpu"] == ["jobs_differ", "suspended_jobs"]
    assert found["vision", "gres/gpu"] == ["jobs_differ"]


def test_verify_names_a_shrunk_job_that_slurm_counts_twice(cluster, imported):
    def gpu_sums():
        roll_up(cluster)
        imported.run("import", "--since", "10d")
        return differences(imported)["vision", "gres/gpu"]

    with changed_rows(cluster):
        job = cluster.hold("-pdear", "-wgpu[02-03]", "-N2", "--gres=gpu:1", user=cluster.users[0])
        time.sleep(2)
        cluster.update(f"JobId={job}", "NodeList=gpu02")
        time.sleep(2)
        cluster.cancel_all()
        rows = f"from test_job_table where id_job = {job}"
        wait_until(
            lambda: sql(cluster, f"select count(*) {rows} and time_end > 0") == "2\n", "both parts have ended"
        )
        changes = ", ".join(
            f"time_{name} = time_{name} - {AGO}" for name in ("submit", "eligible", "start", "end")
        )
        sql(cluster, f"update test_job_table set {changes} where id_job = {job}")
        first, last = sql(cluster, f"select min(time_start), max(time_start) {rows}").split()
        assert gpu_sums() == (["resized_jobs"] if first == last else [])
        # As Slurm 24.11 writes them.
        sql(cluster, f"update test_job_table set time_start = {first} where id_job = {job}")
        assert gpu_sums() == ["resized_jobs"]


def test_import_learns_past_capacity_and_down_time(cluster, imported, tmp_path):
    def day(ago):
        return time.strftime("%F", time.gmtime(cluster.midnight - ago * DAY))

    def installed(ago):
        return {row["type"]: row["gpus"] for row in imported.json("--demand", "--period", day(ago))["types"]}

    today = {node["name"]: node["gpus"] for node in imported.json("--map")["clusters"][0]["nodes"]}
    now = Counter(gpu["type"] for gpus in today.values() for gpu in gpus)
    assert installed(5) == now and installed(7) == now + Counter(v100=6) and not any(installed(9).values())

    rows = {
        row["type"]: row for row in imported.json("--period", f"{day(8)}..{day(1)}", "--by", "type")["rows"]
    }
    assert rows["a100"]["capacity_share"] == pytest.approx(rows["a100"]["gpu_hours"] / (now["a100"] * 8 * 24))
    assert rows["v100"]["capacity_share"] == pytest.approx(
        rows["v100"]["gpu_hours"] / ((now["v100"] * 8 + 6 * 2) * 24)
    )
    assert (rows["a100"]["down_share"], rows["t4"]["down_share"]) == (0, pytest.approx(2 / (8 * 24)))
    # Which of those that are gone was down, and with how many GPUs, is not known.
    assert rows["v100"]["down_share"] is None
    by_node = imported.json("--period", f"{day(8)}..{day(1)}", "--by", "node")["rows"]
    assert [row["node"] for row in by_node] == sorted(today)

    def size():
        return sum(path.stat().st_size for path in (tmp_path / "state").glob("ledger/*/*/*"))

    before = size()
    imported.run("import", "--since", "10d")
    assert size() == before
    assert epoch(imported.json("--since", "10d")["coverage"]["recording_began"]) > time.time() - 11 * DAY


def test_a_groups_summary_has_its_allocation_and_what_it_lent_and_borrowed(cluster, imported):
    held = {run["id"]: run["gpu_hours"] for run in imported.json("--since", "10d", "--jobs")["jobs"]}
    summary = imported.json("summary", "--since", "10d", "-A", "vision")
    (own,) = summary["own_nodes"]
    assert (own["partitions"], own["nodes"]) == (["owned"], ["gpu02"])
    assert [own[f"{kind}_gpu_hours"] for kind in ("own", "lent", "borrowed")] == pytest.approx(
        [held[cluster.jobs[job]] for job in ("own", "free", "dear")]
    )
    (allocation,) = summary["allocations"]
    assert allocation["limit_gpu_hours"] == 1000 and allocation["lasting_per_day"] == pytest.approx(
        1000 * 0.693147 / 7
    )

    def own_nodes(account):
        return [
            own["nodes"] for own in imported.json("summary", "--since", "10d", "-A", account)["own_nodes"]
        ]

    assert own_nodes("science") == [["gpu02", "gpu03"]]
    assert own_nodes("speech") == [["gpu03"]] and own_nodes("art") == []
