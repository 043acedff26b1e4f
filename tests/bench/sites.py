"""Two generated sites of different shapes, each as a ledger, as sacct's file and as DuckDB's own file."""

import json
import subprocess
from dataclasses import dataclass

from harness.program import BUILD, epoch

YEAR = 2025
FIRST = epoch(f"{YEAR}-01-01T00:00Z")


@dataclass
class Shape:
    users: int
    accounts: int
    nodes: int
    sizes: list  # GPUs a job, each as likely as the others
    mean_wait: int
    is_billed: bool = False  # it has prices, and a budget for each account
    is_measured: bool = False


SHAPES = {
    "campus": Shape(2000, 100, 1000, [1] * 12 + [2] * 3 + [4, 4, 8, 8, 16], 600),
    "centre": Shape(6000, 5000, 200, [1, 4, 8, 16], 86400, is_billed=True, is_measured=True),
}
# Seeded by the job's id. A user's share of the jobs falls with their number.
JOBS = """create macro chance(id, salt) as (hash(id * 16 + salt) % 1000000 + 0.5) / 1000000;
create table jobs as
with picked as (
    select id, floor({users} ** chance(id, 0))::int as person, {sizes}[1 + floor(chance(id, 1) * len({sizes}))::int] as gpus,
        1 + floor(chance(id, 2) * ({nodes} - 1))::int as node, {first} + id * 29000000 // {count} as submit
    from range(1, {count} + 1) ids(id)
), started as (select *, submit - ({mean_wait} * ln(chance(id, 3)))::bigint as start from picked)
select id, 'u' || person as user, 'a' || person % {accounts} as account, ['a100', 'v100', 'h100'][1 + node * 3 // ({nodes} + 1)] as type,
    node, greatest(gpus // 8, 1) as nodes, (1 << least(gpus, 8)) - 1 as mask, gpus, gpus * 8 as cpus, gpus * 48000 as mib, submit, start,
    start + (60 * 3000 ** chance(id, 4))::bigint as stop, [3, 3, 3, 3, 3, 3, 4, 5, 6][1 + floor(chance(id, 5) * 9)::int] as state
from started order by id"""
AS_SACCT = """select id as JobID, 'hist' as Cluster, user as User, account as Account, 'gpu' as Partition, 'normal' as QOS,
    ['COMPLETED', 'CANCELLED', 'FAILED', 'TIMEOUT'][state - 2] as State, strftime(make_timestamp(start * 1000000), '%xT%X') as Start,
    strftime(make_timestamp(stop * 1000000), '%xT%X') as "End", stop - start as ElapsedRaw, printf('gpu%04d', node) as NodeList,
    format('billing={0},cpu={0},gres/gpu:{1}={2},gres/gpu={2},mem={3}M', cpus, type, gpus, mib) as AllocTRES, 'train' as JobName from jobs"""

# With all the columns of the manual's command.
AS_FULL_SACCT = """select JobID, JobID as JobIDRaw, Cluster, User, 1000 + User[2:]::int as UID, 'users' as "Group", Account, Partition, QOS, State,
    epoch(Start::timestamp)::bigint - JobID % 3000 as Submit, Submit as Eligible, epoch(Start::timestamp)::bigint as Start,
    epoch("End"::timestamp)::bigint as "End", '7-00:00:00' as Timelimit, ElapsedRaw, '00:00:00' as Suspended, NodeList, AllocTRES,
    '0:0' as ExitCode, '00:00:00' as TotalCPU, null as TRESUsageInTot, JobName from"""


class Site:
    """A later run uses what an earlier one has made."""

    def __init__(self, work, name, count, duckdb):
        self.name, self.count, self.shape = name, count, SHAPES[name]
        self.dir = work / f"{name}-{count}"
        self.state, self.config, self.database = (
            self.dir / file for file in ("state", "conf", "jobs.duckdb")
        )
        if not self.config.exists():
            self.state.mkdir(parents=True)
            self.make_jobs(duckdb)
            self.describe()

    def make_jobs(self, duckdb):
        making = JOBS.format(first=FIRST, count=self.count, **vars(self.shape))
        subprocess.run([duckdb, self.database, "-c", making], check=True)
        listing = [duckdb, self.database, "-c", "copy jobs to '/dev/stdout' (delimiter ' ', header false)"]
        with subprocess.Popen(listing, stdout=subprocess.PIPE) as jobs:
            measured = ["measured"] if self.shape.is_measured else []
            subprocess.run(
                [BUILD / "bin/generate-ledger", self.state, "hist", *measured], stdin=jobs.stdout, check=True
            )

    def save_as_sacct(self, duckdb, path, is_full):
        rows = f"{AS_FULL_SACCT} ({AS_SACCT})" if is_full else AS_SACCT
        subprocess.run(
            [duckdb, "-readonly", self.database, "-c", f"copy ({rows}) to '{path}' (delimiter '|')"],
            check=True,
        )

    def describe(self):
        """Its accounts, nodes, faults and settings."""
        shape = self.shape
        parents = {
            **{f"a{n}": f"d{n % 12}" for n in range(shape.accounts)},
            **{f"d{n}": "root" for n in range(12)},
        }
        records = [
            {"kind": "account", "account": name, "parent_account": parent} for name, parent in parents.items()
        ]
        (self.state / "faults/hist").mkdir(parents=True)
        for number in range(1, shape.nodes + 1):
            node, kind = f"gpu{number:04}", ["a100", "v100", "h100"][number * 3 // (shape.nodes + 1)]
            records.append({"kind": "node", "node": node, "installed": {kind: 8}})
            times = [
                FIRST + (turn * 7919 + number * 104729) * 3571 % 29_000_000
                for turn in range(8000 // shape.nodes)
            ]
            faults = [
                {
                    "kind": "xid",
                    "text": "Xid 79",
                    "slurm_index": since % 8,
                    "since": since,
                    "cleared": since + 3600,
                }
                for since in times
            ]
            (self.state / f"faults/hist/{node}.json").write_text(
                json.dumps({"v": 1, "cluster": "hist", "node": node, "faults": faults})
            )
        common = {"v": 1, "cluster": "hist", "source": "controller", "time": FIRST}
        (self.state / f"ledger/hist/{YEAR}-01/site.jsonl").write_text(
            "".join(json.dumps({**common, **record}) + "\n" for record in records)
        )
        text = "[general]\ntimezone = UTC\nprivate = no\n"
        if shape.is_billed:
            text += "[prices]\ncurrency = EUR\na100 = 2.5\nv100 = 1\nh100 = 4\n"
            text += "".join(f"[budget account {name}]\nyear = 50000 EUR\n" for name in parents)
        self.config.write_text(text)
