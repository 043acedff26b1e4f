"""Months that were moved away or compressed, and the time for which the nodes are known."""

import gzip
import shutil

import pytest
from harness.program import epoch

WINDOW = ("--since", "2026-01-01", "--until", "2026-03-01")


def list_node(ledger, node, time, **installed):
    ledger.write(
        "sync@head", kind="node", source="controller", node=node, time=epoch(time), installed=installed
    )


@pytest.fixture
def site(ledger):
    """Two nodes of 2 GPUs, half of which are busy throughout January and February."""
    ledger.enter_month("2026-01")
    for node in "gpu01", "gpu02":
        list_node(ledger, node, "2026-01-01T00:00Z", a100=2)
    for account, parent in ("vision", "science"), ("science", "root"):
        ledger.write(
            "sync@head", kind="account", source="sacct", time=0, account=account, parent_account=parent
        )
    ledger.job(1, "2026-01-01T00:00Z", 31 * 24, gpus=[0, 1], account="vision")
    ledger.enter_month("2026-02")
    ledger.job(2, "2026-02-01T00:00Z", 28 * 24, gpus=[0, 1], account="vision")
    return ledger


def compress(month):
    for path in list(month.iterdir()):
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


def archive(month):
    shutil.make_archive(month, "gztar", month)
    shutil.rmtree(month)


def link_to_nowhere(month):
    shutil.rmtree(month)
    month.symlink_to("/nonexistent")


def lose_a_file(month):
    (month / "gpu01.jsonl").unlink()


@pytest.mark.parametrize("lose", [shutil.rmtree, compress, archive, link_to_nowhere, lose_a_file])
def test_a_lost_month_is_named_and_capacity_stays_right(site, lose, tmp_path):
    january = site.month.with_name("2026-01")
    site.report.run("sync", "--index-only")
    shutil.copytree(january, tmp_path / "backup")
    lose(january)
    for then in (
        lambda: None,
        lambda: site.report.run("sync", "--index-only"),
        lambda: shutil.rmtree(site.dir / "index"),
    ):
        then()
        answer = site.report.json("--by", "type", *WINDOW)
        assert "from 2026-01-01 00:00:00 to 2026-02-01 00:00:00 are missing" in answer["warnings"][0]
        assert (answer["total"]["gpu_hours"], answer["total"]["lower_bound"]) == (28 * 48, True)
        assert answer["rows"][0]["capacity_share"] == 0.5
        february = site.report.json("--by", "node", "--account", "science", "--period", "2026-02", "--strict")
        assert february["rows"][0]["capacity_share"] == 1 and not february["total"]["lower_bound"]
    assert [row["month"] for row in site.report.json("--by", "month", *WINDOW)["rows"]] == ["2026-02"]
    assert "missing" in site.report.json("--who", "gpu01", "--at", "2026-01-09")["warnings"][0]
    assert "2026-01 has been moved" in site.report.error("--job", "1")

    site.report.run("sync", "--index-only")
    if january.is_symlink():
        january.unlink()
    shutil.copytree(tmp_path / "backup", january, dirs_exist_ok=True)
    assert site.report.json(*WINDOW, "--strict")["total"]["gpu_hours"] == 59 * 48


@pytest.mark.parametrize("lose", [compress, archive])
def test_a_compressed_month_is_noticed_though_sync_never_saw_it(site, lose):
    lose(site.month.with_name("2026-01"))
    list_node(site, "gpu02", "2026-02-10T00:00Z", a100=2)
    answer = site.report.json("--by", "type", *WINDOW)
    assert "from 2026-01-01 00:00:00 to 2026-02-01 00:00:00 are missing" in answer["warnings"][0]
    # Only the idle node is known, so the other's use is not set against it.
    assert answer["rows"][0]["capacity_share"] == 0 and "capacity" in answer["warnings"][1]


def test_an_end_with_no_start_shows_that_older_months_are_gone(ledger):
    ledger.enter_month("2026-02")
    start, end = epoch("2026-01-20T00:00Z"), epoch("2026-02-03T00:00Z")
    ledger.write(
        "gpu01", kind="end", job=1, user="alice", node="gpu01", start=start, time=end, gpus=[{"index": 0}]
    )
    warnings = ledger.report.json("--since", "2026-01-25", "--until", "2026-03-01")["warnings"]
    assert "from 2026-01-25 00:00:00 to 2026-02-01 00:00:00 are missing" in warnings[0]


def test_a_budget_says_that_its_period_has_a_gap(site):
    site.configure("[budget user alice]\nquarter = 5000\n")
    site.report.run("sync", "--index-only")
    shutil.rmtree(site.month.with_name("2026-01"))
    (warning,) = site.report.json("--period", "2026-02")["warnings"]
    assert "budgets may have been used more" in warning


def test_a_month_that_is_gone_for_good_is_made_up_for_by_an_import_of_all_its_time(site):
    site.report.run("sync", "--index-only")
    shutil.rmtree(site.month.with_name("2026-01"))
    jobs = (
        "JobID|User|Account|State|Start|End|NodeList|AllocTRES\n"
        "1|alice|vision|COMPLETED|2026-01-01T00:00:00|2026-02-01T00:00:00|gpu01|cpu=8,gres/gpu=2\n"
    )
    site.report.run("import", "-", "-Mtest", "--period", "2026-01-01..2026-01-20", input=jobs)
    assert "are missing" in site.report.json(*WINDOW)["warnings"][0]
    site.report.run("import", "-", "-Mtest", "--period", "2026-01", input=jobs)
    for _ in range(2):
        (row,) = site.report.json("--by", "type", "-A", "science", *WINDOW, "--strict")["rows"]
        assert (row["type"], row["gpu_hours"], row["capacity_share"]) == ("a100", 59 * 48, 0.5)
        site.report.run("sync", "--index-only")


def test_deleting_a_damaged_line_is_no_loss(site):
    path = site.month / "gpu01.jsonl"
    whole = path.read_text()
    path.write_text(whole + 'torn\n{"v":1,"job":3,"kind":"what"}\n')
    site.report.run("sync", "--index-only")
    path.write_text(whole)
    site.report.run("sync", "--index-only")
    assert site.report.json(*WINDOW)["warnings"] == []


def test_a_damaged_log_of_months_is_told_and_mended(site):
    site.report.run("sync", "--index-only")
    (site.dir / "sync/months.json").write_text("{")
    shutil.rmtree(site.dir / "index")
    assert "months.json" in site.report.json(*WINDOW)["warnings"][0]
    site.report.run("sync", "--index-only")
    assert site.report.json(*WINDOW)["warnings"] == []


@pytest.mark.parametrize("key", ["node", "type", "gpu", "type,month"])
@pytest.mark.parametrize("ran_before", [True, False])
def test_capacity_is_of_the_time_since_the_first_list_of_nodes(ledger, key, ran_before):
    if ran_before:
        ledger.job(1, "2026-03-01T00:00Z", 24, gpus=[0, 1])
    ledger.job(2, "2026-03-10T00:00Z", 6 * 24, gpus=[0, 1])
    list_node(ledger, "gpu01", "2026-03-11T00:00Z", a100=2)
    answer = ledger.report.json("--by", key, "--since", "2026-03-01", "--until", "2026-03-21")
    assert answer["rows"][0]["capacity_share"] == 0.5
    assert answer["total"]["gpu_hours"] == (7 if ran_before else 6) * 48
    assert "leaves out 2026-03-01 00:00:00 to 2026-03-11 00:00:00" in answer["warnings"][-1]


def test_capacity_is_unknown_before_any_list_of_nodes(ledger):
    ledger.job(1, "2026-03-01T00:00Z", 24)
    list_node(ledger, "gpu01", "2026-04-11T00:00Z", a100=2)
    answer = ledger.report.json("--by", "node", "--period", "2026-03")
    assert answer["rows"][0]["capacity_share"] is None and "unknown" in answer["warnings"][0]


def test_each_cluster_has_its_own_known_time(ledger):
    for cluster, listed in ("test", "2026-03-01T00:00Z"), ("fox", "2026-03-11T00:00Z"):
        ledger.job(1, "2026-03-01T00:00Z", 15 * 24, cluster=cluster)
        ledger.write(
            "sync", kind="node", cluster=cluster, node="gpu01", time=epoch(listed), installed={"a100": 1}
        )
    answer = ledger.report.json("--by", "node", "--since", "2026-03-01", "--until", "2026-03-21")
    assert {row["cluster"]: row["capacity_share"] for row in answer["rows"]} == {"test": 0.75, "fox": 0.5}
    assert "capacity" in answer["warnings"][0]


@pytest.mark.parametrize("first_job", ["2023-01-01", "2024-01-01", "2025-01-01"])
def test_down_time_counts_in_the_years_before_the_first_job(ledger, first_job):
    ledger.begin_recording()
    list_node(ledger, "gpu01", "2023-01-01T00:00Z", a100=2)
    ledger.job(1, f"{first_job}T00:00Z", 24)
    (ledger.dir / "sync").mkdir()
    for year, days in (2023, 10), (2024, 20), (2025, 40):
        begin, end = (epoch(f"{year + more}-01-01T00:00Z") for more in (0, 1))
        lines = f"gpu01\t{end - days * 86400}\t{end}\n*\t{begin}\t{end}\n"
        (ledger.dir / f"sync/test.down-{year}.tsv").write_text(lines)
    for since in "2023-01-01", "2010-01-01":
        answer = ledger.report.json("--by", "type", "--since", since, "--until", "2026-01-01")
        assert answer["rows"][0]["down_share"] == pytest.approx(70 / 1096)
