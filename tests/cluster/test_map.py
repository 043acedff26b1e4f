"""The map, as text and in a real terminal."""

import re
import secrets
import signal
import subprocess
import unicodedata

import pytest
from harness.program import wait_until, without_guessed_indices
from harness.slurm import Cluster

LONG_NAME = "训练" * 30 + "\x1b[2J"


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf="MessageTimeout=2\nPrologFlags=Alloc") as cluster:
        cluster.train = cluster.hold(
            "-wgpu01", "--gres=gpu:2", "-c16", "--mem=48G", "-Jtrain", user=cluster.alice
        )
        cluster.wide = cluster.hold("-wgpu[01-02]", "-N2", "--gres=gpu:1", "-J", LONG_NAME, user=cluster.bob)
        cluster.array = cluster.hold("--array=7", "--gres=gpu:t4:1", "-Jsweep", user=cluster.bob)
        cluster.update("NodeName=gpu03", "State=drain", "Reason=fan replacement")
        cluster.wait_for_delivery()
        yield cluster


def columns(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def words(text):
    return [line.split() for line in text.splitlines()]


def test_nodes_and_legend(cluster):
    text = cluster.report.text()
    lines = words(text)
    assert ["gpu01", "a100", "***-", "3/4", "17/32", "48/125G"] in lines
    assert ["gpu02", "v100", "*-------", "t4", "*---", "2/12", "2/32", "1/125G"] in lines
    assert ["gpu03", "a100", "xxx", "0/3", "0/32", "0/125G", "drained:", "fan", "replacement"] in lines
    assert [cluster.alice, str(cluster.train), "train", "gpu01", "0-1", "16", "48G"] in lines
    assert [cluster.bob, f"{cluster.array}_7", "sweep", "gpu02", "8", "1", "1000M"] in lines
    assert [cluster.bob, str(cluster.wide), "gpu02", "0"] in lines
    legend = text.split("\n\n")[-1].splitlines()
    assert len({columns(line[: line.index("gpu0")]) for line in legend[1:]}) == 1
    assert "\x1b" not in text


@pytest.mark.parametrize(
    "flags", ["", "-i", "--index -gm", "-gu", "--gpu-memory --gpu-util", "-f", "--full -m"]
)
def test_it_fits_80_columns(cluster, flags):
    result = cluster.report.run(*flags.split())
    assert max(map(columns, result.stdout.splitlines())) <= 80
    assert len(re.findall(r"\[ ?\d*[*#x-][^]]*]", result.stdout)) == (19 if flags else 0)


def test_the_ledger_and_slurm_name_the_same_holders(cluster, tmp_path):
    cluster.run("sdiag", "--reset")
    with_ledger = cluster.report.json()
    assert re.search(r"REQUEST_JOB_INFO .* count:1 ", cluster.run("sdiag"))
    assert cluster.report.json("--state-dir", tmp_path) == without_guessed_indices(with_ledger)
    assert re.search(r"REQUEST_JOB_INFO .* count:3 ", cluster.run("sdiag"))


def test_only_mine(cluster):
    text = cluster.report.text("-m", user=cluster.alice)
    assert "**#-" in text and "#------- t4 #---" in text and cluster.bob not in text


def test_a_site_can_force_only_mine_on_all_but_its_admins(cluster):
    config = cluster.dir / "forced.conf"
    config.write_text(f"only_mine = yes\nadmins = @{cluster.carol}\n")
    for form in [], ["--json"], ["--csv"], ["--free", "--json"]:
        assert cluster.bob not in cluster.report.text(*form, "--config", config, user=cluster.alice)
        assert cluster.bob in cluster.report.text(*form, "--config", config, user=cluster.carol)


def test_a_snapshot_replays_with_no_slurm(cluster, tmp_path):
    questions = [[], ["-i", "--node", "gpu02"], ["--free", "--json"], ["--free", "--gpus", "3"]]
    cluster.report.run("--snapshot", tmp_path / "bug", "--keep-job-names")
    for question in questions:
        replayed = cluster.report.text(
            *question, "-t", tmp_path / "bug", env={"PATH": "/nonexistent", "SLURM_CONF": "/nonexistent"}
        )
        assert replayed == cluster.report.text(*question)
    assert "holds other files" in cluster.report.error("--snapshot", tmp_path)
    assert "holds no snapshot" in cluster.report.error("--test-from-log", "/nonexistent")
    assert "1 second" in cluster.report.error("-l", "0.2")


def test_alike_idle_nodes_fold(cluster, tmp_path):
    cluster.report.run("--snapshot", tmp_path / "big")
    nodes = tmp_path / "big/local/nodes.txt"
    idle = nodes.read_text().splitlines()[2].replace("IDLE+DRAIN", "IDLE")
    nodes.write_text(
        nodes.read_text() + "".join(idle.replace("gpu03", f"n{n:04}") + "\n" for n in range(1000))
    )
    assert ["n[0000-0999]", "a100", "---", "0/3", "0/32", "0/125G"] in words(
        cluster.report.text("-t", tmp_path / "big")
    )


class Terminal:
    def __init__(self, cluster):
        self.cluster = cluster
        # The server of the test before may still be leaving its socket.
        self.socket = cluster.dir / f"tmux-{secrets.token_hex(4)}"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "bash --norc")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(
            command, env=self.cluster.report.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, text, present=True):
        wait_until(
            lambda: (text in self.screen()) == present,
            f"'{text}' is {'' if present else 'not '}on the screen",
        )


@pytest.fixture
def terminal(cluster):
    terminal = Terminal(cluster)
    terminal.tmux(
        "send-keys",
        f"a=$(stty -g); {cluster.report.program} -l 1; [ $a = $(stty -g) ] && echo restored-$?",
        "Enter",
    )
    terminal.wait_for("fan replacement")
    yield terminal
    terminal.tmux("kill-server")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_the_loop_gives_the_terminal_back(terminal, key):
    terminal.tmux("send-keys", key)
    terminal.wait_for("restored-0")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").split() == [
        "0",
        "1",
        "1",
    ]


def test_the_loop_follows_changes_resizes_and_a_controller_restart(cluster, terminal):
    job = cluster.hold("--gres=gpu:v100:2", "-Jnewcomer")
    terminal.wait_for("newcomer")
    assert re.search(r"\x1b\[1m\x1b\[38;5;\d+m\*\*", terminal.screen("-e")), "the caller's own job is bold"
    terminal.tmux("resize-window", "-x", "50", "-y", "8")
    terminal.wait_for("1-7 of")
    terminal.tmux("send-keys", "G")
    terminal.wait_for("sweep")
    second = cluster.hold("--gres=gpu:v100:1", "-Jlatecomer")
    terminal.wait_for("latecomer")
    assert "sweep" in terminal.screen(), "the end stays in view"
    cluster.run("scancel", second)
    terminal.tmux("resize-window", "-x", "80", "-y", "24")
    cluster.kill("slurmctld", signal.SIGTERM)
    terminal.wait_for("STALE")
    assert "newcomer" in terminal.screen()
    cluster.up()
    terminal.wait_for("STALE", present=False)
    cluster.run("scancel", job)
    terminal.wait_for("newcomer", present=False)
