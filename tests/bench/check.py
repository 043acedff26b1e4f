"""A round of `check` over 200 nodes, 10 of them hanging, beside a serial ssh loop. One sshd serves them all.

Run from tests/:  python3 -m bench.check
"""

import json
import subprocess
import time
from collections import Counter

from harness.accounts import account
from harness.gpus import Gpus, daemon, install_tools
from harness.slurm import Cluster
from harness.sshd import sshd

NODES = [f"n{number:03}" for number in range(1, 201)]
HANGING = NODES[19::20]
TIMEOUT = 50
# What the checker allows one call of nvidia-smi.
PATIENCE = 20


def timed(command, **options):
    began = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options).stdout
    return time.perf_counter() - began, output


def main():
    conf = "NodeName=n[001-200] Gres=gpu:8 State=CLOUD\nPrivateData=cloud"
    with Cluster(conf=conf) as cluster, account() as user:
        home, path = cluster.dir, install_tools(cluster.dir / "tools")
        Gpus(home / "well", range(8))
        Gpus(home / "hung", range(8)).run_first(f"exec sleep {2 * PATIENCE}")
        (home / "ssh_config").write_text(
            f"Host {' '.join(HANGING)}\nSetEnv SIMULATED={home}/hung\nHost *\nSetEnv SIMULATED={home}/well\nHostName 127.0.0.1\n"
            f"Port {cluster.port + 6}\nUser {user}\nIdentityFile {home}/user_key\nUserKnownHostsFile {home}/known_hosts\n"
        )
        (home / "check.ini").write_text(
            f"[nodes]\ninclude_nodes = n[001-200]\n[ssh]\noptions = -F {home}/ssh_config\n[misc]\ntimeout_s = {TIMEOUT}\n"
        )
        ssh = f"ssh -n -F {home}/ssh_config"
        server = sshd(home, cluster.port + 6, f"AcceptEnv SIMULATED\nSetEnv PATH={path}")
        # Without this daemon a healthy card can be as slow, and the checker waits much longer.
        with server, daemon(home, "nvidia-persistenced"):
            logins, _ = timed(f"xargs -P 64 -I @ {ssh} @ true", shell=True, input="\n".join(NODES))
            ours, output = timed(
                [cluster.report.program, "check", "--json", "--config", home / "check.ini"], env=cluster.env
            )
            serial, _ = timed(
                f"for node in {' '.join(NODES)}; do timeout {PATIENCE} {ssh} $node nvidia-smi -L; done",
                shell=True,
            )
    found = Counter((node["name"] in HANGING, node["status"]) for node in json.loads(output)["nodes"])
    assert found == {(False, "healthy"): 190, (True, "sick"): 10}, found
    print(f"  200 logins {logins:.1f} s, serial loop {serial:.1f} s, check {ours:.1f} s")
    print(
        f"  {ours / (TIMEOUT + logins):.2f}x the time-out plus the logins, {serial / ours:.1f}x faster than the loop"
    )


if __name__ == "__main__":
    main()
