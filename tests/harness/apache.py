"""Real Apache on loopback, as a site would put it before the sidecar."""

import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .program import CLEAN_ENV, wait_until

MODULES = "mpm_event authn_core authz_core authz_user alias env headers proxy proxy_http"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def apache(port, user, modules, config):
    with tempfile.TemporaryDirectory(prefix="grt-apache") as name:
        directory = Path(name)
        subprocess.run(["chown", user, directory], check=True)
        directory.chmod(0o755)
        loads = "".join(
            f"LoadModule {module}_module /usr/lib/apache2/modules/mod_{module}.so\n"
            for module in [*MODULES.split(), *modules]
        )
        (directory / "conf").write_text(
            f"ServerName 127.0.0.1\nListen 127.0.0.1:{port}\nPidFile pid\nErrorLog log\nDefaultRuntimeDir .\n"
            f"DocumentRoot {directory}\n{loads}{config}"
        )
        as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        command = [*as_user, "/usr/sbin/apache2", "-d", directory, "-f", "conf", "-DFOREGROUND"]
        # It signals its whole process group as it ends.
        with subprocess.Popen(
            command, env={**CLEAN_ENV, "TMPDIR": name}, cwd=directory, preexec_fn=os.setsid
        ) as server:
            try:
                wait_until(lambda: server.poll() is not None or listens(port), "Apache listens")
                assert server.poll() is None
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()
                log = directory / "log"
                print(log.read_text() if log.exists() else "")
