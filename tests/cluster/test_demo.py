import pwd
import re
import subprocess
import tempfile
from pathlib import Path

from harness.program import BUILD, CLEAN_ENV, ROOT
from harness.slurm import reserve_ports


def demo_accounts():
    return {account.pw_name for account in pwd.getpwall()} & {"alice", "bob", "carol"}


def test_the_demo_prints_its_reports_and_leaves_nothing_behind():
    port, lock = reserve_ports()
    directory = Path(f"{tempfile.gettempdir()}/grt-demo-{port}")
    accounts = demo_accounts()
    env = {**CLEAN_ENV, "DEMO_BUILD": str(BUILD), "DEMO_DIR": str(directory), "DEMO_PORT": str(port)}
    with lock:
        output = subprocess.run(
            [ROOT / "scripts/demo"], env=env, check=True, stdout=subprocess.PIPE, text=True, timeout=200
        ).stdout
    assert "demo: 10 of 19 GPUs free" in output
    assert re.search(r"alice: 0\.\d+ GPU-hours .* in 5 jobs", output)
    assert not directory.exists() and demo_accounts() == accounts
    assert (
        subprocess.run(f"grep -lsF {directory}/ /proc/[0-9]*/environ", shell=True, capture_output=True).stdout
        == b""
    )
