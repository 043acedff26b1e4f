"""A second NFS client of the state directory, whose cache of attributes is far behind."""

import json

import pytest

MONTH = "gpu-report/ledger/vm/$(date -u +%Y-%m)"


@pytest.fixture
def stale(site, guest):
    """Another address makes it another client, with a cache of its own."""
    guest.run("mkdir -p /stale; mount -t nfs -o vers=4.1,nosharecache,actimeo=3600 127.0.0.2:/ /stale")
    yield "--state-dir /stale/gpu-report"
    guest.run("umount /stale")


def append_unmarked(guest, job, nodes):
    """As a writer does that dies before it leaves its mark."""
    slurm = {"start": 1_780_000_000, "end": 1_780_003_600, "gpus": {"a100": 1}}
    for number, node in enumerate(nodes):
        record = {
            "v": 1,
            "kind": "run",
            "job": job + number,
            "cluster": "vm",
            "time": 1,
            "user": "bob",
            "slurm": slurm,
            "source": "sacct",
        }
        guest.run(
            f"mkdir -p /shared/{MONTH}; cat >>/shared/{MONTH}/{node}.jsonl",
            input=json.dumps(record) + "\n",
            user="gpu-report",
        )


def jobs_of_bob(guest, stale):
    result = guest.result(f"gpu-report --user bob --period 2026-05 --json {stale}", user="alice")
    assert result.returncode == 0 and "ledger alone" not in result.stderr, result.stderr
    return json.loads(result.stdout)["total"]["jobs"]


def test_files_that_look_shorter_do_not_cost_the_index(guest, stale):
    sync = "gpu-report sync --index-only"
    append_unmarked(guest, 900_000, ["old1", "old2"])
    guest.run(sync, user="gpu-report")
    assert jobs_of_bob(guest, stale) == 2
    append_unmarked(guest, 900_010, ["old1", "old2"])
    guest.run(sync, user="gpu-report")
    sizes = guest.run(f"stat -c %s /stale/{MONTH}/old1.jsonl /shared/{MONTH}/old1.jsonl").split()
    assert int(sizes[0]) < int(sizes[1])
    assert jobs_of_bob(guest, stale) == 4

    # sync itself looks past the cache.
    append_unmarked(guest, 900_020, ["old1", "old2"])
    assert guest.result(f"{sync} {stale}", user="gpu-report").stderr == ""
    assert jobs_of_bob(guest, stale) == 6


def test_a_job_shows_at_once_on_a_site_that_goes_by_marks(site, guest, stale):
    guest.run(f"mkdir -p /shared/{MONTH}; touch /shared/{MONTH}/idle{{1..20}}.jsonl", user="gpu-report")
    for _ in range(2):
        guest.run("gpu-report sync --index-only", user="gpu-report")
        site.report(f"--since 1d {stale}")
        job, minors = site.srun("--gres=gpu:2")
        site.settle()
        (run,) = site.report(f"--job {job} {stale}")["jobs"]
        assert run["end"] and len(run["nodes"][0]["gpus"]) == len(minors)


def test_history_is_sealed_and_scrubbed_over_nfs(site, guest, stale):
    old = "/shared/gpu-report/ledger/vm/2026-05"
    guest.run(f"mkdir {old}; cp /shared/{MONTH}/old1.jsonl {old}", user="gpu-report")
    before = jobs_of_bob(guest, stale)
    guest.run("gpu-report ledger compact", user="gpu-report")
    assert jobs_of_bob(guest, stale) == before
    pseudonym = site.report("ledger forget --user bob --yes", user="gpu-report")["pseudonym"]
    assert site.report(f"--user {pseudonym} --period 2026-05 {stale}")["total"]["jobs"] == before
    assert site.report(f"ledger verify {stale}")["ok"]
