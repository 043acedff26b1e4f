"""Every report of the history and every ledger action, through each interface, beside DuckDB where SQL can answer.

Run from tests/:  python3 -m bench.everything DUCKDB WORK [--jobs N ...] [--sites NAME ...] [--only PATTERN]
WORK needs 5 GB for each million jobs and site, and is reused by a later run.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness.program import CLEAN_ENV, PROGRAM, Reporter
from harness.sidecar import Sidecar

from .measure import run_once, run_with_memory
from .sites import FIRST, SHAPES, YEAR, Site

ENV = {**CLEAN_ENV, "PATH": "/nonexistent"}
HOURS = "sum(gpus * (stop - start)) / 3600, sum(cpus * (stop - start)) / 3600, count(*)"
WAITS = "count(*), median(start - submit), quantile_disc(start - submit, 0.9), max(start - submit)"
BY_NODE = "(select *, unnest(range(node, node + nodes)) as place from jobs)"
DAYS = "(select *, unnest(range(start // 86400, (stop - 1) // 86400 + 1)) as day from jobs)"
IN_DAY = "sum(gpus * (least(stop, (day + 1) * 86400) - greatest(start, day * 86400))) / 3600, count(*)"
CHANGES = "(select type, start as time, gpus from jobs union all select type, stop, -gpus from jobs)"
JUNE = f"start < {FIRST + 181 * 86400} and stop > {FIRST + 151 * 86400}"
LISTED = "select *, to_timestamp(start), to_timestamp(stop), gpus * (stop - start) / 3600, cpus * (stop - start) / 3600 from jobs"
# Our question, and the nearest in SQL. That leaves out capacity, prices, measurements and the edges of the window.
QUESTIONS = {
    f"--user u1 --period {YEAR}-06": f"select {HOURS} from jobs where user = 'u1' and {JUNE}",
    "--by user": f"select user, {HOURS} from jobs group by all order by 2",
    "--by account,month": f"select account, month(make_timestamp(start * 1000000)), {HOURS} from jobs group by all order by all",
    "--by node": f"select place, {HOURS} from {BY_NODE} group by all order by all",
    "--by gpu": f"select place, card, {HOURS} from (select *, unnest(range(least(gpus, 8))) as card from {BY_NODE}) group by all order by all",
    "--by day,type": f"select day, type, {IN_DAY} from {DAYS} group by all order by all",
    "--by user,week": f"select user, day // 7, {IN_DAY} from {DAYS} group by all order by all",
    "--by type --peak": f"select type, max(held) from (select type, sum(sum(gpus)) over (partition by type order by time) as held from {CHANGES} group by type, time) group by all",
    "--jobs --top 20 --sort gpu-hours": "select * from jobs order by gpus * (stop - start) desc limit 20",
    "--jobs --top 20 --sort wait": "select * from jobs order by start - submit desc limit 20",
    "--jobs --user u7": f"{LISTED} where user = 'u7' order by start",
    "--jobs": f"{LISTED} order by start",
    "--waits --by user,size": f"select user, gpus, {WAITS} from jobs group by all order by all",
    "--failures --by account": f"select account, state, {HOURS} from jobs group by all order by all",
    "--who gpu0007": "select * from jobs where node <= 7 and node + nodes > 7 order by start",
    "--job 5000": "select * from jobs where id = 5000",
    "--name train-7": None,
    "--waste": None,
    "--demand": None,
    "--faults": None,
    "--budgets": None,
    "--bill": None,
    "--period-summary": None,
    "--period-summary --account d3": None,
}
ROUTES = {
    "period-summary": "summary",
    **{name: name for name in "waits failures who job waste demand faults budgets bill".split()},
}
# In this order, on a copy.
ACTIONS = [
    "status",
    "verify",
    "imports",
    "forget --user u9 --yes",
    "compact",
    f"prune --before {YEAR}-03-01 --yes",
]


@dataclass
class Result:
    site: Site
    work: str
    interface: str
    ms: float
    mb: float = None
    peer_ms: float = None

    @property
    def ratio(self):
        return self.ms / self.peer_ms if self.peer_ms else 0

    def __str__(self):
        memory = f"{self.mb:6,.0f} MB" if self.mb else " " * 9
        beside = f"{self.ratio:6.2f} of DuckDB's {self.peer_ms:,.0f} ms" if self.peer_ms else ""
        return f"{self.site.name:7}{self.site.count:11,} {self.work:38}{self.interface:9}{self.ms:11,.1f} ms {memory} {beside}"


def in_turns(runs):
    """The median of each. They get as many rounds as fit about two seconds."""
    rounds = [[run() for run in runs]]
    while len(rounds) < 9 and sum(map(sum, rounds)) < 2000:
        rounds.append([run() for run in runs])
    return [statistics.median(times) for times in zip(*rounds)]


def ask_api(sidecar, words):
    pairs = re.findall(r"--(\S+)(?: ([^-\s]\S*))?", " ".join(words))
    route = next((ROUTES[name] for name, _ in pairs if name in ROUTES), "usage")
    began = time.perf_counter()
    reply = sidecar.get(route, status=None, **{name: value or 1 for name, value in pairs})
    assert reply.status == 200 or "limit" in reply.text or "more than" in reply.text, reply.text
    return (time.perf_counter() - began) * 1000 if reply.status == 200 else float("nan")


def time_question(site, sidecar, question, duckdb):
    words = question.split() + ([] if re.search("--period |--job ", question) else ["--period", str(YEAR)])
    command = [PROGRAM, "--state-dir", site.state, "--config", site.config, *words]
    formats = {"terminal": [], "JSON": ["--json"], "CSV": ["--csv"]}
    if "summary" in question:
        formats = {"terminal": [], "JSON": ["--json"], "HTML": ["--html"]}
    elif question == "--jobs" and site.count > 1_000_000:
        # A table needs all its rows before it can be drawn.
        del formats["terminal"]
    first = {name: run_with_memory(command + flags, ENV) for name, flags in formats.items()}
    runs = [
        lambda name=name: first[name].ms if first[name].ms > 2000 else run_once(command + formats[name], ENV)
        for name in formats
    ]
    runs.append(lambda: ask_api(sidecar, words))
    if sql := QUESTIONS[question]:
        runs.append(
            lambda: run_once(
                [duckdb, "-readonly", site.database, "-c", f"copy ({sql}) to '/dev/stdout'"], ENV
            )
        )
    times = in_turns(runs)
    for name, ms in zip([*formats, "API"], times):
        # The API refuses very long lists.
        if ms == ms:
            yield Result(
                site,
                question,
                name,
                ms,
                first[name].mb if name in first else None,
                times[-1] if sql else None,
            )


def time_actions(site, duckdb, wanted):
    copy = site.dir / "copy"

    def timed(work, *words, peer_ms=None):
        figures = run_with_memory([PROGRAM, *words, "--state-dir", copy, "--config", site.config], ENV)
        return Result(site, work, "terminal", figures.ms, figures.mb, peer_ms)

    for work, is_full in ("import", False), ("import of all columns", True):
        if not wanted(work):
            continue
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        saved = site.dir / "sacct.txt"
        site.save_as_sacct(duckdb, saved, is_full)
        os.sync()
        peer_ms = run_once(
            [duckdb, copy / "peer.duckdb", "-c", f"create table jobs as from read_csv('{saved}')"], ENV
        )
        yield timed(work, "import", saved, peer_ms=peer_ms)
        saved.unlink()
        if not is_full:
            (done,) = Reporter(PROGRAM).json("ledger", "imports", "--state-dir", copy)["imports"]
            yield timed("ledger undo-import", "ledger", "undo-import", str(done["id"]), "--yes")
    if actions := [action for action in ACTIONS if wanted(f"ledger {action}")]:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(site.state, copy, ignore=shutil.ignore_patterns("index"))
        yield timed("the index from nothing", "sync", "--index-only")
        for action in actions:
            yield timed(f"ledger {action.split()[0]}", "ledger", *action.split())
    shutil.rmtree(copy, ignore_errors=True)


def time_site(site, duckdb, wanted):
    subprocess.run(
        [PROGRAM, "sync", "--index-only", "--state-dir", site.state, "--config", site.config],
        env=ENV,
        check=True,
    )
    reporter = Reporter(PROGRAM, GPU_REPORT_STATE_DIR=site.state, PATH=ENV["PATH"])
    with Sidecar(reporter, "sync_every = 1d\n" + site.config.read_text(), poll="1h") as sidecar:
        for question in filter(wanted, QUESTIONS):
            if site.shape.is_billed or question not in ("--bill", "--budgets"):
                yield from time_question(site, sidecar, question, duckdb)
    yield from time_actions(site, duckdb, wanted)


def outgrowing(results):
    """By more than half again, which the machine's noise and the processor's caches do not explain."""
    last = {}
    for result in sorted(results, key=lambda result: result.site.count):
        key = result.site.name, result.work, result.interface
        if (before := last.get(key)) and result.ms / before.ms > 1.5 * result.site.count / before.site.count:
            yield f"{result}  is {result.ms / before.ms:.0f} times that of {before.site.count:,} jobs"
        last[key] = result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("duckdb")
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--sites", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--only", default="")
    asked = parser.parse_args()
    results = []
    with open(asked.work / "so-far.txt", "w", buffering=1) as log:
        for count in asked.jobs:
            for name in asked.sites:
                for result in time_site(
                    Site(asked.work, name, count, asked.duckdb), asked.duckdb, re.compile(asked.only).search
                ):
                    results.append(result)
                    print(result, file=log)
    print(*sorted(results, key=lambda result: (result.ratio, result.ms), reverse=True), sep="\n")
    print("\nGrows faster than its input:", *(list(outgrowing(results)) or ["nothing"]), sep="\n")


if __name__ == "__main__":
    main()
