"""How soon each page can be used, with 1,000 nodes, 8,000 GPUs, 5,000 users and 1,000,000 jobs.

Run from tests/, with a cluster from big-cluster up:  python3 -m bench.pages BIG_CLUSTER DIR
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.browser import chromium
from harness.program import PROGRAM, Reporter, wait_until
from harness.sidecar import Sidecar

from .live import make_ledger
from .measure import environment_from
from .sidecar import add_history

CONFIG = "[prices]\ncurrency = EUR\n* = 2.5\ncpu = 0.02\n[budget account lab1]\nyear = 900000 EUR\n"
PAGES = [
    "mine?user=sd_b02",
    "group?account=lab1",
    "cluster",
    "free",
    "pending",
    "allocation?user=sd_b02",
    "usage",
    "usage?user=u1",
    "usage?since=1y",
    "demand",
    "timeline?node=gpu0012&days=30",
    "waste",
    "faults",
    "job?id=900000",
]
# The end of the last frame in which the page changed, once it has been still, and asked nothing, for a second and a half.
WATCH = """
const frame = () => requestAnimationFrame(() => setTimeout(() => (window.drawn = performance.now())));
const counts = ({ target }) => target.closest?.("main") && target.id !== "age";
new MutationObserver((changes) => changes.some(counts) && frame())
  .observe(document, { childList: true, subtree: true });
const send = fetch;
window.asking = 0;
window.fetch = (...request) => (++asking, send(...request).finally(() => --asking));
"""
STILL = "return !asking && performance.now() - window.drawn > 1500 && window.drawn"


def load(browser, url):
    browser.get(url)
    drawn = wait_until(lambda: browser.execute_script(STILL), f"{url} is drawn")
    assert not browser.all("main .notice.bad"), browser.texts("main .notice.bad")
    return drawn


def main(script, cluster):
    env = environment_from(script, "env", cluster)
    with tempfile.TemporaryDirectory() as directory:
        state = Path(directory) / "state"
        make_ledger(state, env)
        add_history(state, lambda chance: chance.randrange(5000))
        subprocess.run([PROGRAM, "sync", "--state-dir", state], env=env, check=True)
        reporter = Reporter(SLURM_CONF=env["SLURM_CONF"], GPU_REPORT_STATE_DIR=state)
        with Sidecar(reporter, CONFIG, poll="15s") as sidecar, chromium() as browser:
            wait_until(lambda: "sync_timestamp_seconds 1" in sidecar.get("/metrics").text, "the first sync")
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
            for page in PAGES:
                times = [load(browser, f"{sidecar.url}/{page}") for _ in range(3)]
                print(
                    f"  {page:30} {statistics.median(times):5.0f} ms, at worst {max(times):.0f}", flush=True
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
