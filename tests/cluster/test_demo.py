import json
import pwd
import re
import subprocess
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from harness.program import BUILD, CLEAN_ENV, ROOT, wait_until
from harness.slurm import reserve_ports


def demo_accounts():
    return {account.pw_name for account in pwd.getpwall()} & {"alice", "bob", "carol"}


class Demo:
    def __init__(self, port):
        self.port, self.dir = port, Path(f"{tempfile.gettempdir()}/grt-demo-{port}")

    def run(self, *flags):
        env = {**CLEAN_ENV, "DEMO_BUILD": str(BUILD), "DEMO_DIR": str(self.dir), "DEMO_PORT": str(self.port)}
        return subprocess.run(
            [ROOT / "scripts/demo", *flags],
            env=env,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            timeout=200,
        ).stdout


@pytest.fixture
def demo():
    """Afterwards, it has left no file, account or process."""
    port, lock = reserve_ports()
    accounts, made = demo_accounts(), Demo(port)
    with lock:
        yield made
    assert not made.dir.exists() and demo_accounts() == accounts
    # A step's last processes end a moment after the queue has let go of it.
    search = f"grep -lsF {made.dir}/ /proc/[0-9]*/environ"
    wait_until(
        lambda: not subprocess.run(search, shell=True, capture_output=True).stdout, "all have ended", 10
    )


def test_a_kept_demo_serves_labelled_history_until_it_is_stopped(demo):
    demo.run("--keep")
    try:

        def get(route):
            return json.load(
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{demo.port + 8}/api/v1/{route}")
            )

        assert "made up" in get("session")["banner"] and get("free")["clusters"][0]["free"] == 10
        assert (
            len([row for row in get("usage?since=1y&by=month&cluster=generated")["rows"] if row["jobs"]]) > 3
        )
    finally:
        demo.run("--stop")


def test_the_demo_prints_its_reports(demo):
    output = demo.run()
    assert "demo: 10 of 19 GPUs free" in output
    assert re.search(r"alice +\d+ +train .* 1/2 .* gpu01:1", output) and "mean utilisation" in output
    assert re.search(r"alice: >=0\.\d+ GPU-hours .* in 5 jobs", output)
