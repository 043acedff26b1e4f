"""Usage queries and import beside sacct and sreport, at a million jobs.

Run from tests/, with a cluster from acct-cluster up:  python3 -m bench.accounting ACCT_CLUSTER DIR WORK
WORK needs 3 GB, and is reused by a later run.
"""

import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

from harness.program import PROGRAM

from .ledgers import HEAVIEST, MEDIAN, add_year, check_totals
from .measure import compare, environment_from, run_once, run_with_memory

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
SAVED_COLUMNS = "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,Start,End,ElapsedRaw,Suspended,NodeList,AllocTRES,JobName"


def main(script, cluster, work):
    env = environment_from(script, "env", cluster)
    jobs_file, work = Path(cluster) / "jobs.tsv", Path(work)
    work.mkdir(exist_ok=True)
    program = shutil.copy(PROGRAM, work)
    million, imported = work / "1m", work / "imported"
    today = date.fromtimestamp(jobs_file.stat().st_mtime)
    month, year = (today - timedelta(days) for days in (30, 365))
    # For whole months sreport reads its monthly sums, which is its best case.
    this_month = today.replace(day=1)
    last_month, first_month = (
        (day.replace(day=1) + timedelta(days)).replace(day=1) for day, days in ((today, -1), (year, 31))
    )

    def ours(state, since, until, *question):
        return [program, "--state-dir", state, "--since", since, "--until", until, *question]

    def peers(since, until, user=None):
        sacct = ["sacct", "-X", "-n", "-P", "-S", since, "-E", until, "-o", "JobID,User,Start,End,AllocTRES"]
        sreport = [
            "sreport",
            "-T",
            "gres/gpu,cpu",
            "cluster",
            "UserUtilizationByAccount",
            f"start={since}",
            f"end={until}",
        ]
        return {
            "sacct": sacct + ([f"-u{user}"] if user else ["-a"]),
            "sreport": sreport + ([f"user={user}"] if user else []),
        }

    if not million.exists():
        add_year(jobs_file, million)
    run_once([program, "sync", "--index-only", "--state-dir", million], env)

    for title, since, until, user in (
        ("heaviest user, last month", last_month, this_month, HEAVIEST),
        ("heaviest user, 30 days", month, today, HEAVIEST),
        ("median user, last month", last_month, this_month, MEDIAN),
        ("all users, 11 whole months", first_month, this_month, None),
    ):
        print(title)
        question = ["--user", user] if user else ["--by", "user"]
        sacct, sreport = compare(peers(since, until, user), env, 9 if user else 0).values()
        command = ours(million, since, until, *question)
        commands = {
            "gpu-report": command,
            "as a read-only user, with setpriv's start-up": AS_NOBODY + command,
        }
        one, _ = compare(commands, env, 200 if user else 15).values()
        print(f"  {sacct.ms / one.ms:,.0f}x faster than sacct, and {sreport.ms / one.ms:,.0f}x than sreport")

    print("One job, and a year of failures")
    job = jobs_file.open().read(100_000).splitlines()[-2].split("\t")[0]
    commands = {"sacct": ["sacct", "-j", job], "gpu-report": [program, "--state-dir", million, "--job", job]}
    sacct, one = compare(commands, env, 30).values()
    print(f"  {one.ms / sacct.ms:.2f} of sacct's time")
    commands = {
        words: ours(million, year, today, *words.split())
        for words in ("--by node", "--failures", "--failures --by node")
    }
    by_node, *failures = compare(commands, env, 9).values()
    print("  " + " and ".join(f"{each.ms / by_node.ms:.2f}" for each in failures) + " times usage by node")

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

    check_totals(jobs_file, {million: 1, imported: 1})
    print("Every user's total equals the sum over jobs.tsv, in both ledgers.")


if __name__ == "__main__":
    main(*sys.argv[1:])
