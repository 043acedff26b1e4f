import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from harness.accounts import account
from harness.gpus import AMD_CARD, INTEL_CARD, NVIDIA_CARD, NVSWITCH, Gpus, daemon, install_tools
from harness.mail import mailbox
from harness.mounts import hanging_state
from harness.program import ROOT, epoch, wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster, bus_id_of, uuid_of
from harness.sshd import make_key, sshd

MINORS = {"gpu01": range(4), "gpu02": range(12), "gpu03": (0, 2, 5)}
ECC = {"ecc.errors.uncorrected.volatile.total": 3}
NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
DRAIN = "[misc]\ndo_drain_nodes = True\n"


class Site:
    def __init__(self, cluster, user, mails):
        self.cluster, self.mails, self.dir = cluster, mails, cluster.dir
        self.gpus = {node: Gpus(self.dir / "gpus" / node, minors) for node, minors in MINORS.items()}
        self.path = f"{self.dir}/tools:/usr/bin:/bin"
        hosts = [f"Host {node}\nSetEnv SIMULATED={gpus.dir}\n" for node, gpus in self.gpus.items()]
        (self.dir / "ssh_config").write_text(
            "".join(hosts)
            + f"Host *\nHostName 127.0.0.1\nPort {cluster.port + 6}\nUserKnownHostsFile {self.dir}/known_hosts\n"
        )
        self.base = (
            f"[ssh]\nuser = {user}\nkeyfile = {self.dir}/user_key\noptions = -F {self.dir}/ssh_config\n"
            f"[email]\nenabled = True\nto = admin@example.org\nfrom = Checker <gpu@example.org>\nsignature = Regards,\n  the checker\nsendmail = {mails.sendmail}\n"
            "[misc]\ntimeout_s = 10\n"
        )

    def config(self, more="", nodes="include_nodes = gpu01"):
        (self.dir / "check.ini").write_text(f"{self.base}[nodes]\n{nodes}\n{more}")
        return self.dir / "check.ini"

    def check(self, more="", *flags, code, **nodes):
        answer = self.cluster.report.json(
            "check",
            "--once",
            "--config",
            self.config(more, **nodes),
            *flags,
            code=code,
            env={"HOME": str(self.dir)},
        )
        return {node["name"]: node for node in answer["nodes"]}

    def check_here(self, launcher, **env):
        """Checks gpu01 with --local, from a command that first changes what the checker can see."""
        env = {"PATH": self.path, "SIMULATED": str(self.gpus["gpu01"].dir), "SLURMD_NODENAME": "gpu01", **env}
        env["PATH"] += ":" + self.cluster.env["PATH"]
        command = [self.cluster.report.program, "check", "--local", "--json", "--config", self.config(DRAIN)]
        output = self.cluster.run(*launcher, *command, env={"HOME": str(self.dir), **env}, check=False)
        return json.loads(output)["nodes"][0]

    def reason(self, node="gpu01"):
        """Some releases keep the reason of a node that has been resumed."""
        return self.cluster.run("sinfo", "-h", "-n", node, "-t", "drain", "-o", "%E").strip() or "none"


@pytest.fixture(scope="module")
def running_site():
    with Cluster() as cluster, account() as user, mailbox(cluster.port + 7) as mails:
        path = install_tools(cluster.dir / "tools")
        with sshd(cluster.dir, cluster.port + 6, f"AcceptEnv SIMULATED\nSetEnv PATH={path}"):
            cluster.srun("-N3", "--gres=gpu:1")
            wait_until(lambda: len(cluster.records(kind="devices")) == 3, "the UUIDs are recorded")
            yield Site(cluster, user, mails)


@pytest.fixture
def site(running_site):
    yield running_site
    running_site.cluster.cancel_all()
    running_site.mails.clear()
    for node, gpus in running_site.gpus.items():
        gpus.heal()
        running_site.cluster.run("scontrol", "update", f"NodeName={node}", "State=resume", check=False)
    subprocess.run(
        [
            "rm",
            "-rf",
            running_site.cluster.state / "health",
            running_site.cluster.state / "faults",
            running_site.dir / ".local",
        ],
        check=True,
    )


def lose(gpus, handle):
    gpus.remove(1)
    gpus.run_first(f"echo 'Unable to determine the device handle for {handle}: Unknown Error'; status=255")


def remap_on_an_old_driver(gpus):
    gpus.is_old_driver = True
    gpus.set(1, {"remapped_rows.failure": "Yes"})


FAULTS = {
    "mismatch": (
        "smi_failed",
        lambda gpus: gpus.fail("Failed to initialize NVML: Driver/library version mismatch", 18),
    ),
    "no driver": ("smi_failed", lambda gpus: gpus.fail(NO_DRIVER, 9)),
    "exit 255": ("smi_failed", lambda gpus: gpus.fail("Unknown Error", 255)),
    "hang": ("smi_hung", lambda gpus: gpus.run_first("exec sleep 100")),
    "absent": ("gpu_missing", lambda gpus: gpus.remove(1)),
    "lost": ("gpu_lost", lambda gpus: lose(gpus, f"GPU2: {bus_id_of(1).upper()}")),
    "lost, old driver": (
        "gpu_lost",
        lambda gpus: gpus.fail(
            f"Unable to determine the device handle for GPU {bus_id_of(1)}: GPU is lost.", 15
        ),
    ),
    "reset": ("gpu_error", lambda gpus: gpus.set(1, {"pstate": "[GPU requires reset]"})),
    "recovery": ("gpu_error", lambda gpus: gpus.set(1, {"gpu_recovery_action": "Reset"})),
    "ecc": ("ecc", lambda gpus: gpus.set(1, ECC)),
    "remap": ("row_remapping", lambda gpus: gpus.set(1, {"remapped_rows.failure": "Yes"})),
    "remap, old driver": ("row_remapping", remap_on_an_old_driver),
    "xid": ("xid", lambda gpus: gpus.xid(1, 48)),
    "xid under MIG, with a caller": (
        "xid",
        lambda gpus: gpus.log(f"[ T1234] NVRM: Xid (PCI:{bus_id_of(1)[:-2]} GPU-I:05 GPU-CI:00): 119, pid=7"),
    ),
    **{f"xid {code}": ("xid", lambda gpus, code=code: gpus.xid(1, code)) for code in (136, 155, 156, 158)},
    "off the bus": ("xid", lambda gpus: gpus.log(f"NVRM: GPU {bus_id_of(1)}: GPU has fallen off the bus.")),
}


@pytest.mark.parametrize("kind, break_it", FAULTS.values(), ids=FAULTS)
def test_each_fault_is_found_and_placed_and_by_default_nothing_is_drained(site, kind, break_it):
    break_it(site.gpus["gpu01"])
    node = site.check(code=1)["gpu01"]
    (fault,) = node["faults"]
    assert (fault["kind"], node["action"], site.reason()) == (kind, "would_drain", "none")
    assert (fault["uuid"], fault["slurm_index"]) == (
        (None, None) if kind.startswith("smi") else (uuid_of(1), 1)
    )


def assert_unchecked(site, node, cause):
    assert (node["status"], node["faults"], site.reason()) == ("unchecked", [], "none")
    assert cause in node["error"]


@pytest.mark.parametrize(
    "card, cause",
    [(AMD_CARD, "no card of AMD's"), (NVIDIA_CARD, "not on the PATH")],
    ids=["amd", "nvidia"],
)
def test_a_missing_nvidia_smi_is_no_fault_and_hides_no_xid(site, card, cause):
    site.gpus["gpu01"].put_on_bus(*[card] * 4)
    tool = site.dir / "tools/nvidia-smi"
    tool.rename(site.dir / "away")
    try:
        assert_unchecked(site, site.check(DRAIN, code=3)["gpu01"], cause)
        site.gpus["gpu01"].xid(1, 79)
        assert [fault["kind"] for fault in site.check(code=1)["gpu01"]["faults"]] == ["xid"]
    finally:
        (site.dir / "away").rename(tool)


@pytest.mark.parametrize(
    "card, message, status, cause",
    [
        (AMD_CARD, NO_DRIVER, 9, "no card of AMD's"),
        (INTEL_CARD, "No devices were found", 6, "not NVIDIA's"),
        (NVIDIA_CARD, "Failed to initialize NVML: Insufficient Permissions", 4, "permission"),
        (
            NVIDIA_CARD,
            "Failed to initialize NVML: GPU access blocked by the operating system",
            255,
            "permission",
        ),
        (NVIDIA_CARD, "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.", 12, "by hand"),
        (NVIDIA_CARD, 'Field "pstate" is not a valid field to query.', 2, "by hand"),
        (NVIDIA_CARD, "Killed", 137, "by hand"),
        (NVIDIA_CARD, "Please use srun to see the GPUs", 0, "cannot be read"),
    ],
    ids=["amd", "intel", "rights", "blocked", "library", "argument", "killed", "wrapper"],
)
def test_a_failure_that_says_nothing_of_the_gpus_is_unchecked(site, card, message, status, cause):
    site.gpus["gpu01"].put_on_bus(*[card] * 4)
    site.gpus["gpu01"].fail(message, status)
    assert_unchecked(site, site.check(DRAIN, code=3)["gpu01"], cause)


def test_on_a_node_of_two_makes_only_a_recorded_card_can_be_missing(site, tmp_path):
    gpus = site.gpus["gpu01"]
    gpus.put_on_bus(*[NVIDIA_CARD] * 3, AMD_CARD)
    gpus.remove(1)
    assert_unchecked(site, site.check(DRAIN, "--state-dir", tmp_path, code=3)["gpu01"], "another make")
    assert site.check(code=1)["gpu01"]["faults"][0]["uuid"] == uuid_of(1)


@pytest.mark.parametrize(
    "cgroup, status",
    [
        ("5:devices:/slurm/uid_1000/job_7/step_extern", "unchecked"),
        ("0::/system.slice/slurmstepd.scope/job_7/step_extern/user/task_special", "unchecked"),
        ("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_extern/user/task_special", "unchecked"),
        ("0::/system.slice/gpu01_slurmstepd.scope/sEKNKTV3WPV500", "unchecked"),
        ("0::/system.slice/slurmd.service", "sick"),
    ],
)
def test_inside_a_job_no_gpu_is_missing(site, tmp_path, cgroup, status):
    (tmp_path / "cat").write_text(
        f'#!/bin/sh\n[ "$1" != /proc/self/cgroup ] || exec echo {cgroup}\nexec {shutil.which("cat")} "$@"\n'
    )
    (tmp_path / "cat").chmod(0o755)
    site.gpus["gpu01"].remove(1)
    assert site.check_here([], PATH=f"{tmp_path}:{site.path}")["status"] == status
    assert (site.reason() == "none") == (status == "unchecked")


@pytest.mark.parametrize(
    "setup, cause",
    [
        ("mkdir -p gpus/a && echo 'Device Minor: 77' >gpus/a/information", "/dev/nvidia77"),
        ("mount -t tmpfs none $PWD", "container mounts"),
    ],
    ids=["no device file", "trimmed list"],
)
def test_a_gpu_that_is_hidden_is_not_missing(site, setup, cause):
    if subprocess.run(["unshare", "--mount", "test", "-d", "/proc/driver"]).returncode != 0:
        pytest.skip("the driver's files cannot be simulated here")
    site.gpus["gpu01"].remove(1)
    script = f'mount -t tmpfs none /proc/driver && mkdir /proc/driver/nvidia && cd $_ && {setup} && cd / && exec "$@"'
    assert_unchecked(site, site.check_here(["unshare", "--mount", "bash", "-c", script, "bash"]), cause)


def test_a_node_whose_kernel_log_is_closed_is_not_called_healthy(site):
    gpus = site.gpus["gpu01"]
    gpus.write("dmesg", "")
    site.check(code=0)
    (gpus.dir / "dmesg").unlink()
    assert_unchecked(site, site.check(DRAIN, code=3)["gpu01"], "Xid errors were not checked")
    site.check("[misc]\ndrain_xids = none\n", code=0)
    gpus.set(1, ECC)
    assert [fault["kind"] for fault in site.check(code=1)["gpu01"]["faults"]] == ["ecc"]


def test_it_works_when_started_with_signals_ignored(site):
    launcher = ["env", "--ignore-signal=CHLD,TERM,PIPE"]
    assert site.check_here(launcher)["status"] == "healthy"
    site.gpus["gpu01"].fail("Unknown Error", 255)
    assert site.check_here(launcher)["action"] == "drained"


def test_what_is_no_hardware_fault_drains_nothing(site):
    gpus = site.gpus["gpu01"]
    gpus.set(0, dict.fromkeys([*ECC, "remapped_rows.failure", "gpu_recovery_action"], "[N/A]"))
    gpus.set(1, {"remapped_rows.pending": "Yes"})
    for code in 13, 31, 43, 45, 63:
        gpus.xid(2, code)
    gpus.xid(2, 145, "RLW_CTRL Nonfatal XC0 i0 Link 00")
    gpus.xid(3, 79, seconds_ago=120)
    gpus.log(f"x[9]: segfault NVRM: Xid (PCI:{bus_id_of(0)[:-2]}): 79, made up")
    node = site.check(DRAIN + "xid_window = 1min\n", code=0)["gpu01"]
    assert len(node["notes"]) == 2 and site.reason() == "none" and site.mails == []
    assert [fault["xid"] for fault in site.check("[misc]\ndrain_xids = 31\n", code=1)["gpu01"]["faults"]] == [
        31
    ]


def recovery(gpus, minor, before, after):
    gpus.xid(minor, 154, f"GPU recovery action changed from {before} to {after}")


def test_an_xid_that_the_driver_withdraws_or_that_nvidia_disputes_is_no_fault(site):
    gpus = site.gpus["gpu01"]
    gpus.xid(0, 109, "pid=7, name=python, Ch 00000008, errorString CTX SWITCH TIMEOUT")
    for minor in 1, 2:
        recovery(gpus, minor, "0x0 (None)", "0x1 (GPU Reset Required)")
    recovery(gpus, 1, "0x1 (GPU Reset Required)", "0x0 (None)")
    assert [fault["uuid"] for fault in site.check(DRAIN, code=1)["gpu01"]["faults"]] == [uuid_of(2)]
    recovery(gpus, 2, "0x1 (GPU Reset Required)", "0x0 (None)")
    (note,) = site.check(DRAIN, "--resume", code=0)["gpu01"]["notes"]
    assert "Xid 109" in note and site.reason() == "none"
    recovery(gpus, 1, "0x0 (None)", "0x2 (Node Reboot Required)")
    assert [fault["uuid"] for fault in site.check(code=1)["gpu01"]["faults"]] == [uuid_of(1)]


@pytest.mark.parametrize("slow_calls", ["-L", "--query-gpu=*"], ids=["one call", "all calls"])
def test_a_slow_nvidia_smi_drains_nothing_and_hides_no_fault(site, slow_calls):
    gpus, quick = site.gpus["gpu01"], DRAIN + "timeout_s = 3\n"
    gpus.run_first(f"case $1 in {slow_calls}) sleep {1.5 if slow_calls == '-L' else 0.6} ;; esac")
    with daemon(site.dir, "nvidia-persistenced", "--no-persistence-mode"):
        (note,) = site.check(quick, code=0)["gpu01"]["notes"]
    assert "nvidia-persistenced" in note and site.reason() == "none"
    gpus.set(1, ECC)
    assert [fault["kind"] for fault in site.check(quick, code=1)["gpu01"]["faults"]] == ["ecc"]


def test_under_nhc_only_a_driver_that_is_kept_ready_can_hang(site):
    site.gpus["gpu01"].run_first("exec sleep 100")
    env = {"PATH": f"{site.path}:{site.cluster.env['PATH']}", "SIMULATED": str(site.gpus["gpu01"].dir)}
    env.update(SLURMD_NODENAME="gpu01", HOME=str(site.dir))
    flags = "check", "--nhc", "--config", site.config("[misc]\ntimeout_s = 5\n")
    with daemon(site.dir, "nvidia-persistenced", user=site.cluster.alice):
        assert "is slow to answer" in site.cluster.report.text(*flags, env=env, code=3)
    with daemon(site.dir, "nvidia-persistenced"):
        assert "hangs" in site.cluster.report.text(*flags, env=env, code=1)


def test_only_a_fatal_error_of_an_nvswitch_is_a_fault(site):
    gpus, switch = site.gpus["gpu01"], "nvidia-nvswitch3: SXid (PCI:0000:05:00.0)"
    gpus.log(f"{switch}: 12028, Non-fatal, Link 32 egress non-posted PRIV error (First)")
    gpus.log(f"x[9]: segfault {switch}: 20034, Fatal, made up")
    (note,) = site.check(DRAIN, code=0)["gpu01"]["notes"]
    assert "SXid 12028" in note
    gpus.log(f"{switch}: 20034, Fatal, Link 30 LTSSM Fault Up")
    gpus.log(f"{switch}: 20034, Severity 1 Engine instance 30 Sub-engine instance 00")
    (fault,) = site.check(DRAIN, code=1)["gpu01"]["faults"]
    assert (fault["kind"], fault["uuid"]) == ("sxid", None) and "SXid 20034" in site.reason()
    site.cluster.run("scontrol", "update", "NodeName=gpu01", "State=resume")
    site.check(DRAIN, code=0)


def test_an_hgx_board_needs_its_fabric_manager(site, tmp_path):
    gpus = site.gpus["gpu01"]
    (tmp_path / "cat").write_text(
        f'#!/bin/sh\n[ "$2" != /proc/uptime ] || exec printf "boot\\n$UPTIME 0\\n"\nexec {shutil.which("cat")} "$@"\n'
    )
    (tmp_path / "cat").chmod(0o755)

    def check(uptime=9000):
        node = site.check_here([], PATH=f"{tmp_path}:{site.path}", UPTIME=str(uptime))
        return node["status"], [fault["text"] for fault in node["faults"]]

    gpus.put_on_bus(*[NVIDIA_CARD] * 4, *[NVSWITCH] * 6)
    assert check(uptime=60) == ("unchecked", []) and site.reason() == "none"
    with daemon(site.dir, "nv-fabricmanager"):
        gpus.set(1, {"fabric.state": "Completed", "fabric.status": "Success"})
        assert check() == ("healthy", [])
    assert check() == ("sick", ["Fabric Manager is not running, and the node's NVSwitch needs it"])
    # The switches of a B200 board are not on the bus.
    gpus.put_on_bus(*[NVIDIA_CARD] * 4)
    assert check() == ("healthy", [])
    gpus.set(1, {"fabric.state": "In Progress", "fabric.status": "N/A"})
    assert "still wait" in check()[1][0]


def test_a_sick_node_is_drained_and_mailed_once_with_who_was_hit(site):
    cluster = site.cluster
    before = cluster.srun("-w", "gpu01", "--gres=gpu:4", user=cluster.bob)
    cluster.hold("-w", "gpu01", "--gres=gpu:1", user=cluster.carol)
    now = cluster.hold("-w", "gpu01", "--gres=gpu:1", user=cluster.alice)
    cluster.wait_for_delivery()
    site.gpus["gpu01"].set(1, ECC)
    (fault,) = site.check(DRAIN, code=1)["gpu01"]["faults"]
    assert [[(job["job"], job["user"]) for job in fault[key]] for key in ("jobs_now", "jobs_before")] == [
        [(now, cluster.alice)],
        [(before, cluster.bob)],
    ]
    assert site.reason() == f"gpu-report: GPU 2 ({uuid_of(1)}, Slurm's 1): 3 uncorrectable ECC errors"
    assert cluster.squeue("State", now) == "RUNNING" and site.gpus["gpu01"].looks() == 2

    site.gpus["gpu01"].set(1, dict.fromkeys(ECC, 9))
    assert site.check(DRAIN, code=1)["gpu01"]["action"] == "already_drained"
    (mail,) = site.mails
    assert mail.recipients == ["admin@example.org"] and uuid_of(1) in mail["Subject"]
    assert all(
        text in mail.get_content()
        for text in (f"job {now} of {cluster.alice}", f"job {before} of {cluster.bob}", "the checker")
    )
    site.gpus["gpu01"].xid(3, 79)
    site.check(DRAIN, code=1)
    assert len(site.mails) == 2 and "ECC" not in site.mails[1].get_content()


def test_a_fault_that_a_second_look_does_not_confirm_is_only_noted(site):
    site.gpus["gpu01"].run_first("grep -q -e -L $SIMULATED/calls || { echo Unknown Error; exit 255; }")
    assert "did not confirm" in site.check(DRAIN, code=0)["gpu01"]["notes"][0]
    assert site.reason() == "none"


@pytest.mark.parametrize(
    "setting, cause",
    [
        ("keyfile = {}/other_key", "Permission denied"),
        ("options = -o UserKnownHostsFile=/dev/null -F {}/ssh_config", "host key is not known"),
        ("options = -p 1 -F {}/ssh_config", "refused"),
    ],
)
def test_a_failed_login_is_no_gpu_fault(site, setting, cause):
    make_key(site.dir / "other_key")
    for _ in range(2):
        nodes = site.check(
            f"{DRAIN}[ssh]\n{setting.format(site.dir)}\n", code=3, nodes="partitions_to_check = gpu"
        )
    assert all(
        node["error"].startswith("could not log in") and cause in node["error"] for node in nodes.values()
    )
    assert [site.reason(node) for node in nodes] == ["none"] * 3 and len(site.mails) == 1


def test_drains_are_capped(site):
    for gpus in site.gpus.values():
        gpus.set(0, ECC)
    more = DRAIN + "max_drains_per_round = 1\nmax_drained_nodes = 2\n"
    rounds = [
        [node["action"] for node in site.check(more, code=1, nodes="partitions_to_check = gpu").values()]
        for _ in range(3)
    ]
    assert rounds == [
        ["drained", "capped", "capped"],
        ["already_drained", "drained", "capped"],
        ["already_drained", "already_drained", "capped"],
    ]


def test_an_admins_drain_is_neither_overwritten_nor_resumed(site):
    site.gpus["gpu01"].set(0, ECC)
    site.check(DRAIN, code=1)
    site.cluster.update("NodeName=gpu01", "State=drain", "Reason=ticket 12")
    assert site.check(DRAIN, code=1)["gpu01"]["action"] == "left_alone"
    site.gpus["gpu01"].heal()
    site.check(DRAIN, "--resume", code=0)
    assert site.reason() == "ticket 12"


def test_its_own_drain_is_resumed_only_when_asked(site):
    site.gpus["gpu01"].set(0, ECC)
    site.check(DRAIN, code=1)
    site.gpus["gpu01"].heal()
    site.check(DRAIN, code=0)
    assert site.reason().startswith("gpu-report: ")
    nodes = site.check(
        DRAIN, "--resume", code=0, nodes="partitions_to_check = gpu\nstates_not_to_check = drain"
    )
    assert nodes["gpu01"]["action"] == "resumed" and site.reason() == "none"


def test_an_xid_holds_until_an_admin_resumes_and_is_then_forgiven(site):
    site.gpus["gpu01"].xid(0, 119, seconds_ago=30)
    site.check(DRAIN, code=1)
    site.check(DRAIN + "xid_window = 1s\n", "--resume", code=1)
    site.cluster.update("NodeName=gpu01", "State=resume")
    site.check(DRAIN, code=0)
    site.check(DRAIN, code=0)
    site.gpus["gpu01"].xid(0, 119)
    assert site.check(DRAIN, code=1)["gpu01"]["action"] == "drained"


def test_a_nodes_output_stays_text(site):
    site.gpus["gpu01"].fail('x" State=DOWN \x1b[2J\rBcc: bob@example.org =?utf-8?q?=0A?= $(id) é\n.\nmore', 9)
    site.check(f"{DRAIN}[logger]\ninfo_filename = {site.dir}/text.log\n", code=1)
    (mail,) = site.mails
    assert (
        mail.recipients == ["admin@example.org"]
        and "Bcc" not in mail
        and "\n" not in mail["Subject"]
        and "Regards" in mail.get_content()
    )
    assert "$(id)" in site.reason() and site.cluster.run("sinfo", "-h", "-n", "gpu01", "-o", "%T").startswith(
        "drained"
    )
    assert not {"\x1b", "\r"} & set((site.dir / "text.log").read_bytes().decode() + site.reason())


def test_a_mail_that_failed_is_sent_in_the_next_round(site):
    site.gpus["gpu01"].set(0, ECC)
    site.check("[email]\nsendmail = msmtp --host=127.0.0.1 --port=1\n", code=1)
    assert site.mails == []
    site.check(code=1)
    assert len(site.mails) == 1


@pytest.mark.parametrize(
    "nodes, chosen",
    [
        ("partitions_to_check = GPU\nexclude_nodes = GPU01", ["gpu02", "gpu03"]),
        ("partitions_to_check = gpu\nstates_to_check = Drain", ["gpu03"]),
        (
            "partitions_to_check = gpu\nstates_to_check = idle,\n  mixed\nstates_not_to_check = drained",
            ["gpu01", "gpu02"],
        ),
        (
            "partitions_to_check = gpu\nstates_to_check = mixed\ninclude_nodes = gpu[02-03]",
            ["gpu02", "gpu03"],
        ),
    ],
)
def test_the_choice_of_nodes(site, nodes, chosen):
    site.cluster.update("NodeName=gpu03", "State=drain", "Reason=fan")
    assert list(site.check(code=0, nodes=nodes)) == chosen


def test_a_partition_that_does_not_exist_selects_nothing(site):
    assert "Did you mean 'gpu'" in site.cluster.report.error(
        "check", "--config", site.config(nodes="partitions_to_check = gpus")
    )


def test_a_sick_gpu_is_not_offered_and_shows_everywhere(site):
    report = site.cluster.report
    site.gpus["gpu01"].set(1, ECC)
    site.check(code=1)
    node = report.json("--free", user=site.cluster.bob)["clusters"][0]["nodes"][0]
    assert [gpu["status"] for gpu in node["gpus"]] == [
        "free",
        "unavailable",
        "free",
        "free",
    ] and "ECC" in node["reason"]
    assert "a100 -!--" in report.text()
    fit = report.json("--gpus=1", "--type=a100")
    assert fit["fits"] == ["gpu03"] and "--exclude=gpu01" in fit["clusters"][0]["options"][0]["sbatch"]
    with Sidecar(report) as sidecar:
        page = sidecar.get("/metrics").text
    assert (
        f'gpu_fault{{cluster="test",node="gpu01",index="1",uuid="{uuid_of(1)}",kind="ecc",xid=""}} 1' in page
    )
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    site.gpus["gpu01"].heal()
    site.check(code=0)
    assert report.json("--free")["clusters"][0]["free"] == 19


def test_the_loop_rotates_its_logs_and_ends_on_a_signal(site, tmp_path):
    site.gpus["gpu01"].set(0, ECC)
    more = "[misc]\npost_check_wait_time_s = 0\n[logger]\ninfo_filename = info.log\nerror_filename = error.log\nmax_filesize_megabytes = 0.0004\nbackup_count = 2\n"
    loop = subprocess.Popen(
        [site.cluster.report.program, "check", "--config", site.config(more)],
        cwd=tmp_path,
        env=site.cluster.env,
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_until(lambda: site.gpus["gpu01"].looks() > 8, "several rounds have run")
    finally:
        loop.terminate()
    assert loop.wait(30) == 0 and len(site.mails) == 1
    assert sorted(path.name for path in tmp_path.glob("info*")) == ["info.log", "info.log.1", "info.log.2"]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.log*")} == {0o600}
    assert (
        "ECC" in (errors := "".join(path.read_text() for path in tmp_path.glob("error*")))
        and "info:" not in errors
    )


def test_slurm_runs_it_as_its_health_check_program(site):
    shipped = (ROOT / "conf/gpu-report-health-check").read_text()
    program = site.dir / "health-check"
    setup = f"export SIMULATED={site.dir}/gpus/$SLURMD_NODENAME SLURM_CONF={site.dir}/slurm.conf\nPATH={site.dir}:{site.path}\nexec"
    program.write_text(
        shipped.replace("\nexec", "\n" + setup).replace(
            "--local", f"--local --config {site.config(DRAIN, nodes='')}"
        )
    )
    program.chmod(0o755)
    site.gpus["gpu03"].set(5, ECC)
    conf = site.dir / "slurm.conf"
    original = conf.read_text()
    conf.write_text(original + f"HealthCheckProgram={program}\nHealthCheckInterval=1000\n")
    try:
        site.cluster.kill("gpu03", signal.SIGTERM)
        site.cluster.up()
        wait_until(lambda: site.mails, "the fault is mailed")
        assert uuid_of(5) in site.reason("gpu03")
    finally:
        conf.write_text(original)


def test_a_hanging_state_directory_stops_neither_a_drain_nor_the_map(site):
    site.gpus["gpu01"].set(0, ECC)
    with hanging_state(site.cluster):
        assert "sick GPU may be shown as free" in site.cluster.report.run("--free").stderr
        for _ in range(2):
            assert site.check(DRAIN, code=1)["gpu01"]["faults"][0]["jobs_now"] is None
    assert site.reason().startswith("gpu-report: ") and len(site.mails) == 1


CONDITIONS = {
    "overheating": lambda gpus: gpus.set(1, {"temperature.gpu": 97}),
    "hw_slowdown": lambda gpus: gpus.set(1, {"clocks_throttle_reasons.hw_slowdown": "Active"}),
    "pcie_degraded": lambda gpus: gpus.set(1, {"pcie.link.width.current": 4}),
    "nvlink_degraded": lambda gpus: gpus.nvlinks({1: 1}),
}


@pytest.mark.parametrize("kind", CONDITIONS)
def test_a_condition_is_noted_and_drains_only_where_the_site_says_so(site, kind):
    CONDITIONS[kind](site.gpus["gpu01"])
    (note,) = site.check(DRAIN, code=0)["gpu01"]["notes"]
    assert uuid_of(1) in note and site.reason() == "none"
    (fault,) = site.check(f"{DRAIN}drain_conditions = {kind}\n", code=1)["gpu01"]["faults"]
    assert (fault["kind"], fault["slurm_index"]) == (kind, 1) and uuid_of(1) in site.reason()


def test_a_cards_faults_follow_it_to_another_node(site):
    report, both = site.cluster.report, {"nodes": "include_nodes = gpu[01,03]"}
    assert "no fault" in report.text("--faults")
    site.cluster.hold("-w", "gpu01", "--gres=gpu:1")
    job = site.cluster.hold("-w", "gpu01", "--gres=gpu:1", user=site.cluster.alice)
    site.gpus["gpu01"].set(1, ECC)
    site.check(DRAIN, code=1, **both)
    site.gpus["gpu01"].heal()
    site.gpus["gpu03"].set(5, {"uuid": uuid_of(1), "remapped_rows.failure": "Yes"})
    time.sleep(1)
    site.check("", "--resume", code=1, **both)
    (card,) = report.json("--faults")["cards"]
    first, second = card["faults"]
    assert (card["uuid"], first["node"], first["kind"], second["node"], second["until"]) == (
        uuid_of(1),
        "gpu01",
        "ecc",
        "gpu03",
        None,
    )
    assert card["out_of_service_hours"] * 3600 == pytest.approx(
        epoch(first["until"]) - epoch(first["since"]), abs=1.01
    )
    hit = [entry["job"] for entry in first["jobs"]]
    assert job in hit and job - 1 not in hit and card["out_of_service_hours"] > 0
    assert [row["node"] for row in report.csv("--faults", "-w", "gpu03")] == ["gpu03"]
    assert not report.json("--faults", "--since", "9d", "--until", "2d")["cards"]
    assert "2 faults" in report.text("--faults")


def test_amd_cards_are_checked_through_sysfs(site, tmp_path):
    site.gpus["gpu01"].put_on_bus(*[AMD_CARD] * 4)
    site.gpus["gpu01"].fail(NO_DRIVER, 9)
    for card in range(4):
        device = tmp_path / f"drm/renderD{128 + card}/device"
        (device / "ras").mkdir(parents=True)
        for name, text in {
            "vendor": "0x1002",
            "unique_id": f"abc{card}",
            "uevent": f"PCI_SLOT_NAME=0000:1{card}:00.0",
            "ras/umc_err_count": "ue: 0\nce: 7",
        }.items():
            (device / name).write_text(text + "\n")
    launcher = ["unshare", "-m", "sh", "-c", f'mount --bind {tmp_path} /sys/class && exec "$@"', "sh"]
    assert site.check_here(launcher)["status"] == "healthy"
    (device / "ras/umc_err_count").write_text("ue: 2\nce: 7\n")
    assert [(fault["kind"], fault["uuid"]) for fault in site.check_here(launcher)["faults"]] == [
        ("ecc", "GPU-abc3")
    ]
    (device / "ras/umc_err_count").unlink()
    # An MI300 has no first sensor. Reading xgmi_error would clear it, and here would hang.
    (device / "hwmon/hwmon2").mkdir(parents=True)
    (device / "hwmon/hwmon2/temp2_input").write_text("104000\n")
    (device / "ras/xgmi_wafl_err_count").write_text("ue: 0\nce: 3\n")
    os.mkfifo(device / "xgmi_error")
    node = site.check_here(launcher)
    assert node["status"] == "healthy" and len(node["notes"]) == 2 and "104" in node["notes"][1]
    shutil.rmtree(device.parent)
    assert "gpu_missing" in [fault["kind"] for fault in site.check_here(launcher)["faults"]]


def test_the_check_for_nhc_fails_with_the_fault_and_leaves_the_draining_to_nhc(site):
    script = f'die() {{ echo "died: $2"; }}; log() {{ echo "$1"; }}; . {ROOT}/conf/gpu-report.nhc; check_gpu_report --config {site.config(DRAIN)}; echo $?'
    env = {
        "PATH": f"{site.dir}:{site.path}:{site.cluster.env['PATH']}",
        "SIMULATED": str(site.gpus["gpu01"].dir),
        "SLURMD_NODENAME": "gpu01",
        "HOME": str(site.dir),
    }
    assert site.cluster.run("bash", "-c", script, env=env) == "0\n"
    site.gpus["gpu01"].set(1, ECC)
    assert (
        site.cluster.run("bash", "-c", script, env=env).endswith("3 uncorrectable ECC errors\n1\n")
        and site.reason() == "none"
    )
    site.gpus["gpu01"].fail("Killed", 137)
    assert site.cluster.run("bash", "-c", script, env=env).endswith("by hand\n0\n")
