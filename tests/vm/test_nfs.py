"""The state directory on NFS 4.2, with root_squash and a hard mount, and outages of its server."""

import pytest
from harness.guest import wait_until
from harness.guest_site import SPOOL
from harness.program import gpu_seconds


def assert_whole(site, jobs):
    """Each job succeeded, and is recorded once, with its devices and Slurm's own times."""
    site.settle()
    for job, minors in jobs:
        view = site.slurms_view(job)
        assert (view["JobState"], view["ExitCode"]) == ("COMPLETED", "0:0")
        assert minors and site.recorded_minors(job) == minors
        (run,) = site.report(f"--job {job}")["jobs"]
        assert gpu_seconds(run) == len(minors) * (int(view["EndTime"]) - int(view["StartTime"]))
    assert not site.guest.succeeds(f"test -e {SPOOL}/problem")


def test_root_is_squashed_and_the_plugin_writes_as_its_account(site, guest):
    assert guest.run("findmnt -n -o FSTYPE /shared") == "nfs4"
    assert "Permission denied" in guest.result("touch /shared/gpu-report/root").stderr
    assert_whole(site, [site.srun("--gres=gpu:2")])
    assert guest.run("find /srv/shared/gpu-report -printf '%u\\n' | sort -u") == "gpu-report"


@pytest.mark.parametrize("kind", ["silent", "stopped"])
def test_an_outage_harms_no_job_and_loses_no_record(site, guest, kind):
    before = site.hold("--gres=gpu:1")
    wait_until(lambda: any(record.get("job") == before[0] for record in site.records()), "its start arrives")
    with site.outage(kind):
        after = site.hold("--gres=gpu:1")
        within = [site.srun("--gres=gpu:2")]
        site.release(before[0])
        guest.wait_for(f"grep -q /shared/gpu-report {SPOOL}/problem")
        guest.run("systemctl restart slurmd")
        # Long enough for the worker to give up on one delivery, and to begin another.
        guest.run("sleep 45")
        within.append(site.srun("--gres=gpu:3"))
        guest.wait_for("[[ $(sinfo -h -o %T) == mixed ]]")
        delivered = {record.get("job") for record in site.records()}
        assert delivered.isdisjoint(job for job, _ in [after, *within]) and site.waiting_records()
    # No hook runs meanwhile, so the worker delivers of its own accord.
    wait_until(lambda: not site.waiting_records(), "the records arrive")
    site.release(after[0])
    assert_whole(site, [before, after, *within])


def test_records_that_wait_outlast_a_power_cut(site, guest):
    guest.run("sync")
    with site.outage("silent"):
        job, minors = site.srun("--gres=gpu:3")
        guest.wait_for(f"""grep -rq '"kind":"end"' {SPOOL}/ready && [[ -z $(ls {SPOOL}/observed) ]]""")
        guest.cut_power()
    # Until it is mounted, /shared is an empty directory of the node's own.
    guest.wait_for(f"grep -q 'No such file' {SPOOL}/problem")
    assert guest.run("ls -A /shared") == ""
    guest.run("systemctl start shared.mount")
    # The controller lost its power too, and may not have saved that the job ended.
    guest.run("scancel --user=alice")
    site.wait_for_idle_node()
    site.settle()
    assert site.recorded_minors(job) == minors and len(minors) == 3
