"""The units as they are packaged, under systemd. Slurm's commands are only in /opt/slurm/bin."""

import json

import pytest
from harness.gpus import Gpus
from harness.guest import wait_until
from harness.guest_site import CHECK, CONFIG, SAMPLE, SERVE, SYNC, TIMER, UNITS
from harness.sampler import BUSY
from harness.slurm import uuid_of

pytestmark = pytest.mark.usefixtures("units_at_rest")
CURL = "curl --silent --fail --max-time 120 http://127.0.0.1:8080"


def show(guest, unit, name):
    return guest.run(f"systemctl show --value --property={name} {unit}")


def api(guest, route):
    guest.wait_for(f"{CURL}/api/v1/{route}")
    return json.loads(guest.run(f"{CURL}/api/v1/{route}"))


def synced_jobs(site):
    return {record["job"] for record in site.records() if record["kind"] == "run"}


def test_these_are_all_the_units_and_systemd_has_no_complaint(guest):
    files = guest.run("dpkg --listfiles gpu-report gpu-report-plugin | grep /systemd/system/").split()
    assert sorted(file.rpartition("/")[2] for file in files) == UNITS
    assert guest.run(f"systemd-analyze verify {' '.join(files)} 2>&1") == ""
    assert not guest.succeeds("PATH=$(systemd-path search-binaries-default) type scontrol")


def test_the_timer_runs_sync_again_and_again(site, guest):
    first, _ = site.hold("--gres=gpu:1")
    guest.run(f"systemctl start {TIMER}")
    wait_until(lambda: first in synced_jobs(site), "sync has seen the first job")
    guest.wait_for(f"[[ $(systemctl is-active {SYNC}) == inactive ]]")
    second, _ = site.hold("--gres=gpu:1")
    wait_until(lambda: second in synced_jobs(site), "sync has seen the second job")
    guest.wait_for(f"[[ $(systemctl is-active {SYNC}) != activating ]]")
    assert [show(guest, SYNC, name) for name in ("Result", "User")] == ["success", "gpu-report"]
    # An earlier suite's stand-in lists other cards than the driver's files, which doctor would find.
    guest.run("rm -f /usr/local/bin/nvidia-smi")
    site.simulate_nvml(dict.fromkeys(range(8), BUSY))
    for user in "root", "alice":
        answer = guest.run("SIMULATED_GPUS=/var/lib/simulated/nvml gpu-report doctor --json", user=user)
        assert json.loads(answer)["problems"] == 0


def test_a_slurm_in_another_place_is_named_in_the_environment_file(guest):
    guest.run("mv /opt/slurm /opt/elsewhere")
    try:
        assert not guest.succeeds(f"systemctl start {SYNC}")
        guest.write("/etc/gpu-report/environment", "PATH=/opt/elsewhere/bin:/usr/bin\n")
        guest.run(f"systemctl start {SYNC}")
    finally:
        guest.run("mv /opt/elsewhere /opt/slurm")


def test_the_sidecar_serves_and_syncs_under_its_hardening(site, guest):
    job, _ = site.hold("--gres=gpu:3")
    guest.run(f"systemctl start {SERVE}")
    assert api(guest, "free")["clusters"][0]["free"] == 1
    wait_until(lambda: job in synced_jobs(site), "the sidecar has run sync")
    assert api(guest, f"job?job={job}")["jobs"][0]["nodes"][0]["gpus"] == [0, 1, 2]
    assert "<html" in guest.run(f"{CURL}/")

    pid = show(guest, SERVE, "MainPID")
    assert guest.run(f"ps -o user:20= {pid}") == "gpu-report"
    for path in "/usr/new", "/etc/new":
        assert "Read-only file system" in guest.result(f"nsenter -m -t {pid} touch {path}").stderr
    assert guest.run(f"ls -A /proc/{pid}/root/tmp") == "" and guest.run("ls -A /tmp") != ""

    guest.write(CONFIG, "[serve]\nsocket = /run/gpu-report-serve/proxy.sock\nproxy_users = root\n")
    guest.run(f"systemctl reload {SERVE}")
    guest.wait_for(f"{CURL}/healthz --unix-socket /run/gpu-report-serve/proxy.sock")
    assert show(guest, SERVE, "MainPID") == pid

    guest.run(f"kill -KILL {pid}")
    assert api(guest, "free")["clusters"][0]["free"] == 1 and show(guest, SERVE, "NRestarts") == "1"
    guest.run(f"systemctl stop {SERVE}")
    assert show(guest, SERVE, "Result") == "success"


def test_pam_logins_need_the_group_that_the_unit_names(guest):
    def log_in(password):
        guest.wait_for(f"{CURL}/healthz")
        body = json.dumps({"user": "alice", "password": password})
        return guest.succeeds(f"{CURL}/api/v1/login --json @-", input=body)

    guest.run("chpasswd", input="alice:open sesame\n")
    guest.write(CONFIG, "[serve]\nlogin = pam\n")
    guest.run(f"systemctl start {SERVE}")
    assert not log_in("open sesame")
    hint = guest.run(f"systemctl cat {SERVE} | sed -n 's/^#Supp/Supp/p'")
    guest.write(f"/run/systemd/system/{SERVE}.d/shadow.conf", f"[Service]\n{hint}\n")
    try:
        guest.run(f"systemctl daemon-reload; systemctl restart {SERVE}")
        assert log_in("open sesame") and not log_in("open")
    finally:
        guest.run(f"systemctl revert {SERVE}")


def test_the_sidecar_outlasts_an_outage_of_nfs(site, guest):
    guest.run(f"systemctl start {SERVE}")
    assert api(guest, "free")["clusters"][0]["free"] == 4
    with site.outage("silent"):
        job, _ = site.hold("--gres=gpu:2")
        wait_until(lambda: api(guest, "free")["clusters"][0]["free"] == 2, "the sidecar sees the job")
    wait_until(lambda: job in synced_jobs(site), "the sidecar runs sync again")
    assert show(guest, SERVE, "NRestarts") == "0"


def test_the_sampler_measures_each_jobs_own_gpus_and_listens_only_where_it_is_told(site, guest):
    def sockets():
        lines = guest.run("ss --no-header --listening --tcp --udp --numeric --processes").splitlines()
        return [line.split()[4] for line in lines if "gpu-report" in line]

    def figures(job):
        (run,) = site.report(f"--job {job}")["jobs"]
        return run["measured_gpu_hours"] and run["utilisation"]

    uses = dict(zip(site.minors, (20, 50, 70, 90)))
    site.simulate_nvml({minor: {**BUSY, "use": use} for minor, use in uses.items()})
    guest.run(f"systemctl start {SAMPLE}")
    jobs = dict(site.hold(f"--gres=gpu:{count}") for count in (1, 3))
    for job in jobs:
        wait_until(lambda: figures(job), "the job is measured")
    assert sockets() == []

    guest.write(CONFIG, "[sample]\nlisten = 127.0.0.1:9410\n")
    guest.run(f"systemctl restart {SAMPLE}")
    guest.wait_for(f"[[ $(curl --silent http://127.0.0.1:9410/metrics) == *{uuid_of(site.minors[3])}* ]]")
    assert sockets() == ["127.0.0.1:9410"]
    for job in jobs:
        site.release(job)
    guest.run(f"systemctl stop {SAMPLE}")
    assert [show(guest, SAMPLE, name) for name in ("Result", "NRestarts")] == ["success", "0"]
    site.settle()
    for job, minors in jobs.items():
        assert figures(job) == pytest.approx(sum(uses[minor] for minor in minors) / len(minors), abs=1)


@pytest.mark.parametrize("mode", ["unit", "HealthCheckProgram"])
def test_the_checker_drains_a_sick_node_and_resumes_it(site, guest, tmp_path, mode):
    def wait_for_state(state):
        # slurmd gives its program no PATH.
        check = "" if mode == "unit" else "env -i /usr/lib/gpu-report/gpu-report-health-check || true;"
        guest.wait_for(f"{check} [[ $(sinfo -h -o %T) == {state} ]]")

    gpus = Gpus(tmp_path / "gpus", site.minors)
    gpus.set(5, {"ecc.errors.uncorrected.volatile.total": 3})
    site.simulate_nvidia_smi(gpus)
    guest.write(
        CONFIG,
        "[nodes]\npartitions_to_check = gpu\nstates_to_check =\n[logger]\ninfo_filename = check.log\n"
        "[misc]\ndo_drain_nodes = True\ndo_resume_nodes = True\npost_check_wait_time_s = 10\ntimeout_s = 300\n",
    )
    if mode == "unit":
        guest.run(f"systemctl start {CHECK}")
    wait_for_state("drained")
    assert guest.run("sinfo -h -o %E").startswith("gpu-report:")

    # It runs as root, whom NFS squashes, and its finding must reach the users all the same.
    def faults():
        return site.report("--free")["clusters"][0]["nodes"][0]["faults"]

    assert [(fault["kind"], fault["slurm_index"]) for fault in wait_until(faults, "it shows")] == [("ecc", 2)]
    gpus.heal()
    site.simulate_nvidia_smi(gpus)
    wait_for_state("idle")
    wait_until(lambda: not faults(), "the finding is gone")
    if mode == "unit":
        guest.run(f"systemctl stop {CHECK}; grep gpu01 /var/log/gpu-report/check.log")
        assert not guest.succeeds("ls /var/log/gpu-report", user="alice")
        assert show(guest, CHECK, "Result") == "success"


def test_an_upgrade_restarts_the_sidecar_and_a_removal_stops_it(site, guest):
    site.srun("--gres=gpu:1")
    site.settle()
    guest.write(CONFIG, "[nodes]\npartitions_to_check = gpu\n")
    guest.run(f"systemctl enable --now {SERVE} {TIMER} {CHECK} {SAMPLE}")
    pid = show(guest, SERVE, "MainPID")
    guest.run("dpkg --install /root/*.deb")
    assert api(guest, "free")["clusters"][0]["free"] == 4 and show(guest, SERVE, "MainPID") != pid
    before = site.records()
    try:
        guest.run("dpkg --purge gpu-report")
        assert [show(guest, unit, "ActiveState") for unit in (SERVE, TIMER, CHECK, SAMPLE)] == [
            "inactive"
        ] * 4
        assert guest.run("find /etc/systemd -name 'gpu-report*'") == ""
        after = site.records()
        assert before and all(record in after for record in before)
    finally:
        guest.run("dpkg --install /root/*.deb")
