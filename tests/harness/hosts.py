"""Plain GPU servers: a real sshd and account for each, with simulated GPUs."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .accounts import account, set_password
from .gpus import Gpus, install_tools
from .program import Reporter
from .sidecar import Sidecar
from .slurm import reserve_ports
from .sshd import sshd
from .wine import ON_WINDOWS, windows_reporter

# With these, conda on a server trusts what this machine trusts.
PASSED_ON = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "https_proxy", "HTTPS_PROXY")


def end_processes_of(user):
    for pid in subprocess.run(["pgrep", "-u", user], capture_output=True, text=True).stdout.split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


class Server:
    def __init__(self, lab, alias, port, with_password, gpus):
        self.lab, self.alias, self.port = lab, alias, port
        self.home = lab.dir / alias
        self.home.mkdir()
        self.user = lab.stack.enter_context(account(self.home))
        lab.stack.callback(end_processes_of, self.user)
        shutil.chown(self.home, self.user)
        self.password = set_password(self.user) if with_password else ""
        self.gpus = Gpus(lab.dir / "gpus" / alias, range(gpus))
        # The servers share this machine's /tmp, and their GPUs have the same UUIDs.
        self.locks = self.gpus.dir / "locks"
        self.locks.mkdir()
        self.locks.chmod(0o1777)
        self.running = lab.stack.enter_context(ExitStack())
        self.entry = {
            "alias": alias,
            "hostname": "127.0.0.1",
            "user": self.user,
            "port": port,
            "password": self.password,
        }
        self.start()

    def start(self):
        variables = {
            "PATH": self.lab.path,
            "SIMULATED": self.gpus.dir,
            "GPUQ_LOCK_DIR": self.locks,
            **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
        }
        config = "SetEnv " + " ".join(f"{name}={value}" for name, value in variables.items())
        config += "\nPasswordAuthentication yes\nPubkeyAuthentication no" * bool(self.password)
        self.running.enter_context(sshd(self.lab.dir, self.port, config))

    def share_machine_of(self, other):
        """Makes this a second user's login on the other server."""
        self.stop()
        self.gpus, self.locks = other.gpus, other.locks
        self.start()

    def stop(self):
        self.running.close()
        end_processes_of(self.user)

    def logins(self, outcome="Accepted"):
        return (self.lab.dir / f"sshd.{self.port}.log").read_text().count(f"{outcome} ")

    def run(self, code, check=True):
        return subprocess.run(
            ["runuser", "-u", self.user, "--", "bash", "-c", code],
            cwd=self.home,
            check=check,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout


class Lab:
    def __init__(self, stack, directory, port):
        self.stack, self.dir, self.port, self.servers = stack, directory, port, []
        self.path = install_tools(directory / "bin")
        self.home = directory / "laptop"
        self.list = self.home / ".config/gpu-report/servers.json"
        self.list.parent.mkdir(parents=True)
        self.ssh_options = (
            f"-F /dev/null -i {directory}/user_key -o UserKnownHostsFile={directory}/known_hosts"
        )
        self.config = f"[servers]\nssh_options = {self.ssh_options}\n"
        self.configure()
        # The machine that asks has no Slurm.
        (self.home / "bin").mkdir()
        for tool in "ssh", "ssh-keygen", "timeout", "mv", "rm", "false":
            (self.home / "bin" / tool).symlink_to(shutil.which(tool))
        self.report = Reporter(HOME=self.home, XDG_RUNTIME_DIR=self.home, PATH=self.home / "bin")
        if ON_WINDOWS:
            self.report = stack.enter_context(windows_reporter(directory, self.home))
        stack.callback(self.disconnect)

    def configure(self, more=""):
        self.list.with_name("gpu-report.conf").write_text(self.config + more)

    def add(self, alias, with_password=False, gpus=4):
        self.servers.append(Server(self, alias, self.port + len(self.servers), with_password, gpus))
        self.save()
        return self.servers[-1]

    def save(self, *more):
        self.list.write_text(json.dumps([server.entry for server in self.servers] + list(more)))
        self.list.chmod(0o600)

    def disconnect(self):
        for socket in self.home.glob("gpu-report/*"):
            if socket.is_socket():
                subprocess.run(
                    ["ssh", "-F", "/dev/null", "-S", socket, "-O", "exit", "x"], capture_output=True
                )
            socket.unlink(missing_ok=True)

        for note in self.home.glob("AppData/Local/gpu-report/*"):
            note.unlink()

    @contextmanager
    def ui(self):
        """Yields `gpu-report ui`, with the headers of a browser that has followed its link."""
        with Sidecar(self.report, self.list.with_name("gpu-report.conf").read_text(), verb=("ui",)) as ui:
            cookie = ui.request("GET", ui.printed_url.removeprefix(ui.url)).headers["Set-Cookie"]
            yield ui, {"Cookie": cookie.split(";")[0]}

    def free(self, *flags):
        return {cluster["name"]: cluster for cluster in self.report.json("--free", *flags)["clusters"]}


@contextmanager
def new_lab():
    port, lock = reserve_ports()
    with lock, tempfile.TemporaryDirectory(prefix="grt") as directory, ExitStack() as stack:
        Path(directory).chmod(0o755)
        yield Lab(stack, Path(directory), port)
