"""Usage queries and import beside sacct and sreport, at one and ten million jobs.

Run from tests/, with a cluster from acct-cluster up:  python3 -m bench.accounting ACCT_CLUSTER DIR WORK
WORK needs 20 GB, and is reused by a later run.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from harness.program import BUILD, PROGRAM, gpu_seconds

from .measure import compare, environment_from, run_with_memory

HEAVIEST, MEDIAN = "sd_u001", "sd_u250"
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
SAVED_COLUMNS = "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,Start,End,ElapsedRaw,Suspended,NodeList,AllocTRES,JobName"


def make_ledger(jobs_file, state, copies):
    """With several copies, each job is repeated on other nodes, so every user has that many times the jobs."""
    if state.exists():
        return
    state.mkdir()
    writer = subprocess.Popen(
        [BUILD / "bin/generate-ledger", state, "hist"], stdin=subprocess.PIPE, text=True
    )
    with writer, open(jobs_file) as jobs:
        for line in jobs:
            job, user, account, kind, node, rest = line.split("\t", 5)
            for copy in range(copies):
                place = (int(node) - 1 + copy * 7) % 996 + 1 if copy else node
                writer.stdin.write(f"{int(job) * copies + copy}\t{user}\t{account}\t{kind}\t{place}\t{rest}")
    assert writer.returncode == 0


def check_totals(jobs_file, states, since, env):
    expected = Counter()
    for fields in map(str.split, open(jobs_file)):
        expected[fields[1]] += int(fields[7]) * (int(fields[12]) - int(fields[11]))
    for state, copies in states.items():
        answer = json.loads(
            subprocess.check_output(
                [PROGRAM, "--state-dir", state, "--since", since, "--json"],
                env=env,
                stderr=subprocess.DEVNULL,
            )
        )
        assert {row["user"]: gpu_seconds(row) for row in answer["rows"]} == {
            user: copies * seconds for user, seconds in expected.items()
        }


def main(script, cluster, work):
    env = environment_from(script, "env", cluster)
    jobs_file, work = Path(cluster) / "jobs.tsv", Path(work)
    work.mkdir(exist_ok=True)
    program = shutil.copy(PROGRAM, work)
    million, ten_million, imported = work / "1m", work / "10m", work / "imported"
    today = date.fromtimestamp(jobs_file.stat().st_mtime)
    month, year = (str(today - timedelta(days)) for days in (30, 365))

    def ours(state, since, *question):
        return [program, "--state-dir", state, "--since", since, "--until", today, *question]

    def peers(since, user=None):
        sacct = ["sacct", "-X", "-n", "-P", "-S", since, "-E", today, "-o", "JobID,User,Start,End,AllocTRES"]
        sreport = [
            "sreport",
            "-T",
            "gres/gpu,cpu",
            "cluster",
            "UserUtilizationByAccount",
            f"start={since}",
            f"end={today}",
        ]
        return {
            "sacct": sacct + ([f"-u{user}"] if user else ["-a"]),
            "sreport": sreport + ([f"user={user}"] if user else []),
        }

    print("Building the index")
    for state, copies in (million, 1), (ten_million, 10):
        make_ledger(jobs_file, state, copies)
        sync = [program, "sync", "--index-only", "--state-dir", state]
        compare({f"{state.name}, {'again' if (state / 'index').exists() else 'from nothing'}": sync}, env, 0)

    for title, since, user in (
        ("heaviest user, 30 days", month, HEAVIEST),
        ("median user, 30 days", month, MEDIAN),
        ("all users, 12 months", year, None),
    ):
        print(title)
        question = ["--user", user] if user else ["--by", "user"]
        peer = min(result.ms for result in compare(peers(since, user), env, 9 if user else 0).values())
        one, ten, _ = compare(
            {
                "gpu-report, 1,000,000 jobs": ours(million, since, *question),
                "gpu-report, 10,000,000 jobs": ours(ten_million, since, *question),
                "1,000,000, read-only user (with setpriv's start-up)": AS_NOBODY
                + ours(million, since, *question),
            },
            env,
            200 if user else 15,
        ).values()
        print(
            f"  {peer / one.ms:,.0f}x faster than the faster peer; ten times the jobs take {ten.ms / one.ms:.2f}x as long"
        )

    print("Import of 1,000,000 jobs")
    saved = work / "sacct.txt"
    printed = run_with_memory(
        ["sacct", "-a", "-X", "-D", "-P", "-S", year, "-E", today, "-o", SAVED_COLUMNS], env, saved
    )
    print(f"  {'sacct prints them':52} {printed}")
    shutil.rmtree(imported, ignore_errors=True)
    imported.mkdir()
    command = [program, "import", saved, "--state-dir", imported]
    first, _ = compare(
        {"gpu-report import, with the index": command, "the same again, adding nothing": command}, env, 0
    ).values()
    print(f"  {printed.ms / first.ms:.1f}x faster than sacct")

    check_totals(jobs_file, {million: 1, ten_million: 10, imported: 1}, year, env)
    print("Every user's total equals the sum over jobs.tsv, in all three ledgers.")


if __name__ == "__main__":
    main(*sys.argv[1:])
