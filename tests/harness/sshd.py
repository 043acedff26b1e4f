"""A real sshd on loopback, with keys of its own."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .program import wait_until


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def sshd(directory, port):
    """Yields the options with which ssh logs in there."""
    for key in "host_key", "user_key":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
    (directory / "known_hosts").write_text(f"[127.0.0.1]:{port} {(directory / 'host_key.pub').read_text()}")
    (directory / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host_key\nAuthorizedKeysFile {directory}/user_key.pub\n"
        f"PidFile {directory}/sshd.pid\nStrictModes no\nUsePAM yes\nPasswordAuthentication no\n"
    )
    Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    server = subprocess.Popen(
        ["/usr/sbin/sshd", "-D", "-f", directory / "sshd_config", "-E", directory / "sshd.log"]
    )
    try:
        wait_until(lambda: is_listening(port), "sshd listens")
        yield f"-F /dev/null -p {port} -i {directory}/user_key -o UserKnownHostsFile={directory}/known_hosts"
    finally:
        server.terminate()
        server.wait()
