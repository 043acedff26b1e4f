"""The guest as a plain host, with real logins under systemd-logind. Each alias is the user of that name."""

import json

import pytest
from harness.gpus import Gpus
from harness.guest import wait_until

USERS = "alice", "bob", "carol"
WAIT = "nohup sh -c 'touch began.$GPUQ_JOB_ID; until [ -e go ]; do sleep 3; done' &"
QUEUE = "XDG_RUNTIME_DIR=/root gpu-report queue --config /root/queue.conf"
KILL = "KillUserProcesses=yes"


class Host:
    def __init__(self, guest):
        self.guest = guest

    def queue(self, user, words):
        return self.guest.result(f"{QUEUE} {user} {words}")

    def ask(self, user, words):
        result = self.queue(user, f"{words} --json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def add(self, user, gpus):
        self.guest.run(f'{QUEUE} {user} add --gpus {gpus} -- "$(cat)"', input=WAIT)

    def states(self, user):
        return [job["state"] for job in self.ask(user, "status")["jobs"]]

    def set_logind(self, settings):
        self.guest.write("/run/systemd/logind.conf.d/test.conf", f"[Login]\nUserStopDelaySec=0\n{settings}\n")
        self.guest.run("systemctl restart systemd-logind")

    def disconnect(self):
        self.guest.run("find /root/gpu-report -type s -exec ssh -S {} -O exit gpu01 ';'")

    def log_out(self, user):
        self.disconnect()
        self.guest.wait_for(
            f"[[ $(loginctl show-user --value --property=State {user}) != @(active|online) ]]"
        )

    def lingers(self, user):
        return self.guest.succeeds(f"test -e /var/lib/systemd/linger/{user}")


@pytest.fixture(scope="module")
def running_host(running_site, tmp_path_factory):
    guest = running_site.guest
    running_site.simulate_nvidia_smi(Gpus(tmp_path_factory.mktemp("host") / "gpus", range(4)))
    guest.write("/root/queue.json", json.dumps([{"alias": u, "hostname": "gpu01", "user": u} for u in USERS]))
    guest.write(
        "/root/queue.conf",
        "[general]\nstate_dir = /root/queue-ledger\n[servers]\nfile = /root/queue.json\ntimeout = 5min\n",
    )
    return Host(guest)


@pytest.fixture
def host(running_host):
    yield running_host
    running_host.disconnect()
    running_host.guest.run(
        f"""systemctl unmask --runtime polkit
        mount -o remount,hidepid=0 /proc
        loginctl disable-linger {" ".join(USERS)}
        for user in {" ".join(USERS)}; do systemctl stop user-$(id -u $user).slice; done
        rm -rf /home/*/{{.gpuq-runner,go,began.*}} /root/queue-ledger"""
    )
    running_host.set_logind("")


@pytest.mark.parametrize(
    "settings, kills",
    [
        ("", False),
        (KILL, True),
        ("KillOnlyUsers=bob alice", True),
        (f"{KILL}\nKillExcludeUsers=root alice", False),
    ],
    ids=["default", "all", "only", "excluded"],
)
def test_logging_out_kills_no_job_and_the_next_one_starts(host, settings, kills):
    guest = host.guest
    host.set_logind(settings)
    host.ask("alice", "install")
    for gpus in 1, 3, 4:
        host.add("alice", gpus)
    host.ask("alice", "start")
    guest.wait_for("test -e /home/alice/began.2")
    # This shows what logind does to any other process.
    guest.run("ssh alice@gpu01 'setsid -f sleep 4242 >/dev/null 2>&1'")
    host.log_out("alice")
    guest.wait_for("pgrep -fx 'sleep 4242'" + " && exit 1 || true" * kills)
    assert host.lingers("alice") == kills
    assert host.states("alice") == ["running", "running", "waiting"]
    host.log_out("alice")
    guest.run("touch /home/alice/go")
    guest.wait_for("test -e /home/alice/.gpuq-runner/gpu01/jobs/00000003/exit")
    assert host.states("alice") == ["done"] * 3


def test_start_refuses_with_the_remedy_where_users_may_not_linger(host):
    host.guest.run("systemctl mask --runtime --now polkit")
    host.set_logind(KILL)
    host.ask("alice", "install")
    host.add("alice", 1)
    refusal = host.queue("alice", "start")
    assert refusal.returncode == 2 and host.states("alice") == ["waiting"]
    host.guest.run(refusal.stderr.split("to run '")[1].split("'")[0])
    host.ask("alice", "start")
    host.guest.wait_for("test -e /home/alice/began.1")
    host.log_out("alice")
    assert host.states("alice") == ["running"]


def test_jobs_outlast_an_sshd_that_ends_with_its_connection(host):
    host.ask("alice", "install")
    host.add("alice", 1)
    host.log_out("alice")
    host.guest.run(
        "systemd-run --wait --unit=sshd@test --uid=alice /home/alice/.gpuq-runner/gpuq start 10 1024"
    )
    assert host.ask("alice", "status")["running"]
    wait_until(lambda: host.states("alice") == ["running"], "it runs")


def test_users_who_cannot_see_each_others_processes_share_no_gpu(host):
    guest = host.guest
    guest.run("mount -o remount,hidepid=2 /proc")
    for user, gpus in zip(USERS, (2, 1, 3)):
        host.ask(user, "install")
        host.add(user, gpus)
        host.ask(user, "start")
        if user != "carol":
            guest.wait_for(f"test -e /home/{user}/began.1")
            guest.run("systemd-tmpfiles --clean -", input="e /tmp - - - 0\nx /tmp/systemd-private-*\n")
    guest.run("sleep 15")
    assert [host.ask(user, "status")["jobs"][0]["gpus"] for user in USERS] == [[0, 1], [2], []]
    guest.run("systemctl kill --signal=KILL user-$(id -u alice).slice")
    guest.wait_for("test -e /home/carol/began.1")
    assert host.ask("carol", "status")["jobs"][0]["gpus"] == [0, 1, 3] and host.states("alice") == ["lost"]
