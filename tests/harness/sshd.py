"""A real sshd on loopback, with keys of its own."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .program import wait_until


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_key(path):
    if not path.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)


@contextmanager
def sshd(directory, port, config=""):
    """Yields the options with which ssh logs in there. Several may share a directory, and so their keys."""
    # Newer servers block an address after failed logins, and here all logins have one.
    if subprocess.run(["grep", "-qi", "PerSourcePenalties", "/usr/sbin/sshd"]).returncode == 0:
        config += "\nPerSourcePenalties no"
    make_key(directory / "host_key")
    make_key(directory / "user_key")
    with open(directory / "known_hosts", "a") as known:
        known.write(f"[127.0.0.1]:{port} {(directory / 'host_key.pub').read_text()}")
    (directory / f"sshd_config.{port}").write_text(
        f"{config}\nListenAddress 127.0.0.1:{port}\nHostKey {directory}/host_key\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {directory}/user_key.pub\nUsePAM yes\nPasswordAuthentication no\n"
        "KbdInteractiveAuthentication no\nMaxStartups 300\n"
    )
    Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    server = subprocess.Popen(
        [
            "/usr/sbin/sshd",
            "-D",
            "-f",
            directory / f"sshd_config.{port}",
            "-E",
            directory / f"sshd.{port}.log",
        ]
    )
    try:
        wait_until(lambda: is_listening(port), "sshd listens")
        yield f"-F /dev/null -p {port} -i {directory}/user_key -o UserKnownHostsFile={directory}/known_hosts"
    finally:
        server.terminate()
        server.wait()
