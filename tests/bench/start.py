"""The start of the portable program, beside that of the one in the package.

Run from tests/, after scripts/build-portable:  python3 -m bench.start
"""

import tempfile
import time
from pathlib import Path

from harness.ledger import Ledger
from harness.program import CLEAN_ENV, PROGRAM, ROOT, Reporter
from harness.sidecar import Sidecar

from .measure import compare


def main():
    with tempfile.TemporaryDirectory() as directory:
        ledger = Ledger(Path(directory))
        ledger.job(1, int(time.time()) - 7200, 1)
        with Sidecar(Reporter(GPU_REPORT_STATE_DIR=ledger.dir), "public = yes\n") as sidecar:
            for words in (
                ["--version"],
                ["--since=30d", f"--state-dir={ledger.dir}"],
                ["--since=30d", f"--sidecar={sidecar.url}"],
            ):
                print(*words)
                commands = {
                    "packaged": [PROGRAM, *words],
                    "portable": [ROOT / "build/portable/gpu-report", *words],
                }
                packaged, portable = compare(commands, CLEAN_ENV, 300).values()
                print(f"  {portable.ms / packaged.ms:.2f}x the packaged one")


if __name__ == "__main__":
    main()
