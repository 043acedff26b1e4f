"""The ledger at 1, 10 and 30 million jobs, with the calls to the state directory counted.

Run from tests/:  python3 -m bench.history JOBS_TSV WORK [PART...]
JOBS_TSV is that of acct-cluster. The parts are 1m, 10m and 30m, and the last needs 65 GB in WORK.
"""

import json
import shutil
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

from harness.calls import count_calls
from harness.program import CLEAN_ENV, PROGRAM, Reporter
from harness.sidecar import Sidecar

from .ledgers import A_TENTH_AS_HEAVY, HEAVIEST, MEDIAN, add_year, check_totals
from .measure import compare
from .sidecar import load

VARIED_QUESTIONS = """
request = function()
    local path = string.format("/api/v1/usage?user=sd_u%03d&since=%dd", math.random(500), math.random(365))
    return wrk.format(nil, path)
end
"""


class Bench:
    def __init__(self, jobs_file, work):
        self.jobs_file, self.work = Path(jobs_file), Path(work)
        self.today = date.fromtimestamp(self.jobs_file.stat().st_mtime)
        self.million, self.large = self.work / "1m", self.work / "large"

    def since(self, days):
        return ["--since", self.today - timedelta(days), "--until", self.today]

    def measure(self, title, state, *words, rounds=0):
        compare({title: [PROGRAM, *words, "--state-dir", state]}, CLEAN_ENV, rounds)

    def build_index(self, state, size):
        shutil.rmtree(state / "index", ignore_errors=True)
        self.measure(f"The index from nothing, {size}", state, "sync", "--index-only")

    def at_1m(self):
        if not self.million.exists():
            add_year(self.jobs_file, self.million)
        self.build_index(self.million, "1,000,000 jobs")
        check_totals(self.jobs_file, {self.million: 1})
        for form in "--json", "--csv":
            self.measure(f"--jobs {form} of 110 days", self.million, "--jobs", form, *self.since(110))

        print("/api/v1/usage under 200 connections, with varied users and windows")
        (self.work / "varied.lua").write_text(VARIED_QUESTIONS)
        with Sidecar(Reporter(GPU_REPORT_STATE_DIR=self.million), poll="1h") as sidecar:
            time.sleep(3)
            load(sidecar, "gpu-report", "usage", 20, ["-s", self.work / "varied.lua"])

        print("Sealed")
        sealed = self.work / "sealed"
        shutil.rmtree(sealed, ignore_errors=True)
        subprocess.run(["cp", "-a", self.million, sealed], check=True)
        self.measure("ledger compact", sealed, "ledger", "compact")
        self.measure("ledger verify", sealed, "ledger", "verify")
        status = json.loads(
            subprocess.check_output([PROGRAM, "ledger", "status", "--json", "--state-dir", sealed])
        )
        (cluster,) = status["clusters"]
        months = [month for month in cluster["months"] if month["sealed"]]
        files = sum(month["bytes"] for month in months) / sum(month["jobs"] for month in months)
        index = status["index_bytes"] / cluster["jobs"]
        print(f"  {files:.0f} bytes a job in the files and {index:.0f} in the index: {files + index:.0f}")
        check_totals(self.jobs_file, {sealed: 1})
        shutil.rmtree(sealed)

    def at_10m(self):
        if not self.large.exists():
            add_year(self.jobs_file, self.large, copies=10)
        if not (self.large / "index").exists():
            self.build_index(self.large, "10,000,000 jobs")
        check_totals(self.jobs_file, {self.large: 10})
        self.measure("All users' year", self.large, "--by", "user", *self.since(365), rounds=15)

    def at_30m(self):
        if len(list((self.large / "ledger/hist").iterdir())) < 36:
            for years_ago in 1, 2:
                add_year(self.jobs_file, self.large, copies=10, years_ago=years_ago)
            shutil.rmtree(self.large / "index")
        sync = [PROGRAM, "sync", "--index-only", "--state-dir", self.large]
        is_new = not (self.large / "index").exists()
        compare({f"The index {'from nothing' if is_new else 'again'}, 30,000,000 jobs": sync}, CLEAN_ENV, 0)
        subprocess.run([*sync[:-1], self.million], check=True, stdout=subprocess.DEVNULL)
        for user, there in (HEAVIEST, HEAVIEST), (MEDIAN, MEDIAN), (HEAVIEST, A_TENTH_AS_HEAVY):
            print("One user's 30 days")
            question = [PROGRAM, *self.since(30), "--user"]
            commands = {
                f"{user} among 1,000,000 jobs": [*question, user, "--state-dir", self.million],
                f"{there} among 30,000,000": [*question, there, "--state-dir", self.large],
            }
            few, many = compare(commands, CLEAN_ENV, 200).values()
            print(f"  {many.ms / few.ms:.2f}x as long")
        self.count_calls(sync)

    def count_calls(self, sync):
        month = max((self.large / "ledger/hist").iterdir())
        line = (month / "gpu0007.jsonl").read_text().split()[-1]
        record = json.loads(line)
        uuid, day = record["gpus"][0]["uuid"], self.today - timedelta(10)
        questions = {
            "the heaviest user's 30 days": ["--user", HEAVIEST, "--since", "30d"],
            "the median user's year": ["--user", MEDIAN, "--since", "1y"],
            "all users' year": ["--by", "user", "--since", "1y"],
            "--who, by node, at one time": ["--who", "gpu0007", "--at", day],
            "--who, by UUID, at one time": ["--who", uuid, "--at", day],
            "--who, by node, for 30 days": ["--who", "gpu0007", "--since", "30d"],
            "--who, by UUID, for 30 days": ["--who", uuid, "--since", "30d"],
            "--job": ["--job", record["job"]],
        }
        for writers in 0, 100:
            print(f"Calls at 5,000 nodes and 36 months, after {writers} nodes have written")
            for path in sorted(month.glob("gpu*"))[:writers]:
                # As the plugin does it.
                last = path.read_text().split()[-1]
                with open(path, "a") as file:
                    file.write(f"\n{last}\n")
                (
                    self.large
                    / f"marks/hist+{month.name}+{path.name}+{path.stat().st_ino}+{path.stat().st_size}"
                ).touch()
            commands = {
                name: [PROGRAM, *words, "--state-dir", self.large] for name, words in questions.items()
            }
            for name, command in {**commands, "sync": sync}.items():
                calls = count_calls(command, self.large, CLEAN_ENV)
                print(
                    f"  {name:30} {calls.count:6,} calls, {calls.ledger_bytes:,} bytes of the ledger, {calls.manifests} manifests"
                )
                compare({"": command}, CLEAN_ENV, 5)


if __name__ == "__main__":
    bench = Bench(*sys.argv[1:3])
    bench.work.mkdir(exist_ok=True)
    for part in sys.argv[3:] or ["1m", "10m", "30m"]:
        getattr(bench, f"at_{part}")()
