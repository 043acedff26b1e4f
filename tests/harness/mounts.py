"""File systems that misbehave, for a cluster's state directory."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from .program import wait_until


@contextmanager
def mounted(*arguments):
    subprocess.run(["mount", *arguments], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", arguments[-1]], check=True)


@contextmanager
def served_by_fuse(cluster, bindfs=("bindfs",), place=None, backing=None):
    """Puts a file server, which can be stopped, behind the state directory, or another empty one."""
    place = place or cluster.state
    backing = backing or cluster.dir / "backing"
    backing.mkdir(exist_ok=True)
    server = subprocess.Popen([*bindfs, "-f", "-o", "attr_timeout=0,entry_timeout=0", backing, place])
    try:
        wait_until(lambda: str(place) in Path("/proc/mounts").read_text(), "it is mounted")
        # Until its server has answered once, a caller waits in a way that SIGKILL can end.
        with suppress(PermissionError):
            os.stat(place)
        yield server
    finally:
        server.send_signal(signal.SIGCONT)
        subprocess.run(["umount", "--lazy", "--no-canonicalize", place])
        server.kill()
        server.wait()


@contextmanager
def hanging(server):
    """Until it has stopped it could take one more request, whose caller could then not even exit."""
    server.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        server.send_signal(signal.SIGCONT)


@contextmanager
def unkillable(cluster):
    """The state directory's server takes each request and never answers, so not even SIGKILL frees the caller."""
    middle = cluster.dir / "middle"
    middle.mkdir()
    with served_by_fuse(cluster, place=middle) as disk:
        with served_by_fuse(cluster, ("bindfs", "--multithreaded"), backing=middle), hanging(disk):
            yield


@contextmanager
def hanging_state(cluster):
    """For a cluster with no jobs, whose state directory is a plain one. It keeps its content."""
    cluster.settle()
    backing = cluster.state.rename(cluster.dir / "backing")
    cluster.state.mkdir()
    with served_by_fuse(cluster) as server, hanging(server):
        yield
    backing.rename(cluster.state)
