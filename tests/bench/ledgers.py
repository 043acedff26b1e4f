"""Ledgers that hold the jobs of acct-cluster's jobs.tsv."""

import json
import subprocess
from collections import Counter
from datetime import date, timedelta

from harness.program import BUILD, CLEAN_ENV, PROGRAM, gpu_seconds

HEAVIEST, A_TENTH_AS_HEAVY, MEDIAN = "sd_u001", "sd_u010", "sd_u250"
# With several copies, each job is repeated across 5,000 nodes, so every user has that many times the jobs.
REPEAT = """{
    for (copy = 0; copy < copies; ++copy) {
        node = copies == 1 ? $5 : ($5 - 1 + copy * 997) % 4996 + 1
        id = copies == 1 ? $1 : ((2 - ago) * 1000000 + $1) * copies + copy
        printf "%d %s %s %s %d %s %s %s %s %s %.0f %.0f %.0f %s\\n", id, $2, $3, $4, node, $6, $7, $8, $9, $10,
            $11 - ago * 31536000, $12 - ago * 31536000, $13 - ago * 31536000, $14
    }
}"""


def add_year(jobs_file, state, copies=1, years_ago=0):
    state.mkdir(exist_ok=True)
    awk = ["awk", "-v", f"copies={copies}", "-v", f"ago={years_ago}", REPEAT, jobs_file]
    with subprocess.Popen(awk, stdout=subprocess.PIPE) as jobs:
        subprocess.run([BUILD / "bin/generate-ledger", state, "hist"], stdin=jobs.stdout, check=True)
    assert jobs.returncode == 0


def check_totals(jobs_file, copies_by_state):
    """Every user's total for the last year must equal the sum over the file."""
    expected = Counter()
    for fields in map(str.split, open(jobs_file)):
        expected[fields[1]] += int(fields[7]) * (int(fields[12]) - int(fields[11]))
    since = str(date.fromtimestamp(jobs_file.stat().st_mtime) - timedelta(365))
    for state, copies in copies_by_state.items():
        command = [PROGRAM, "--state-dir", state, "--since", since, "--json"]
        answer = json.loads(subprocess.check_output(command, env=CLEAN_ENV, stderr=subprocess.DEVNULL))
        assert {row["user"]: gpu_seconds(row) for row in answer["rows"]} == {
            user: copies * seconds for user, seconds in expected.items()
        }
