"""A history long enough to be scanned on two threads and listed in parts, beside sums made here."""

import random
import re
import shutil
import statistics
import subprocess
from collections import Counter, defaultdict, namedtuple

import pytest
from harness.program import BUILD, Reporter, epoch, gpu_seconds

Job = namedtuple("Job", "id user account type node nodes mask gpus cpus mib submit start end state")
YEAR = ("--period", "2025", "--timezone", "UTC")
NUMBER = r"(?<=:)[0-9][-0-9.e]*"
PRICES = {"a100": 3.6, "v100": 7.2}
STATES = {3: "COMPLETED", 4: "CANCELLED", 5: "FAILED", 6: "TIMEOUT"}


def make_jobs():
    chance, first = random.Random(27), epoch("2025-01-02T00:00Z")
    for number in range(1, 36001):
        user, nodes, each = chance.randrange(30), chance.choice([1, 1, 1, 2]), chance.choice([1, 2, 4])
        submit = first + number * 700
        # Some wait for weeks, so that the order of starts is far from that of ids.
        start = submit + round(chance.lognormvariate(6, 3)) % 3_000_000
        end = start + 10 * chance.randrange(1, 20_000)
        kind, gpus = chance.choice(list(PRICES)), nodes * each
        yield Job(
            number * 3,
            f"u{user}",
            f"a{user % 7}",
            kind,
            chance.randrange(1, 20),
            nodes,
            2**each - 1,
            gpus,
            gpus * chance.choice([2, 8]),
            1000,
            submit,
            start,
            end,
            chance.choice(list(STATES)),
        )


JOBS = list(make_jobs())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    home = tmp_path_factory.mktemp("long")
    (home / "state").mkdir()
    lines = "".join(" ".join(map(str, job)) + "\n" for job in JOBS)
    subprocess.run(
        [BUILD / "bin/generate-ledger", home / "state", "test", "measured"],
        input=lines,
        text=True,
        check=True,
    )
    (home / "gpu-report").mkdir()
    (home / "gpu-report/gpu-report.conf").write_text(
        "[prices]\n" + "".join(f"{kind} = {price}\n" for kind, price in PRICES.items())
    )
    report = Reporter(GPU_REPORT_STATE_DIR=home / "state", XDG_CONFIG_HOME=home, PATH="/nonexistent")
    report.run("sync", "--index-only")
    return report


def held(job):
    return job.gpus * (job.end - job.start)


ORDERS = {
    "gpu-hours": lambda job: -held(job),
    "+gpu-hours": held,
    "cpu-hours": lambda job: -job.cpus * (job.end - job.start),
    "gpus": lambda job: -job.gpus,
    "time": lambda job: job.start - job.end,
    "wait": lambda job: job.submit - job.start,
    "cost": lambda job: -round(held(job) * PRICES[job.type]),
    "idle": lambda job: -job.nodes
    * (job.end - job.start)
    * sum((job.start + index * 37) % 101 < 10 for index in range(job.mask.bit_length())),
    "-start": lambda job: -job.start,
    "end": lambda job: job.end,
    "-job": lambda job: -job.id,
    "user": lambda job: job.user,
    "account": lambda job: job.account,
    "state": lambda job: STATES[job.state],
    "name": lambda job: f"train-{job.start % 1000}",
}


def ids_in_order(key, jobs=JOBS):
    return [job.id for job in sorted(jobs, key=lambda job: (key(job), job.start, job.id))]


@pytest.mark.parametrize("order", ORDERS)
def test_the_top_of_a_list(report, order):
    answer = report.json(*YEAR, "--jobs", "--top", "25", f"--sort={order}")
    assert [run["id"] for run in answer["jobs"]] == ids_in_order(ORDERS[order])[:25]
    assert answer["jobs_left_out"] == len(JOBS) - 25 and answer["total"]["jobs"] == len(JOBS)


@pytest.mark.parametrize("order", [None, "gpus", "name"])
def test_a_whole_list_comes_in_order_with_each_run_once(report, order):
    rows = report.csv(*YEAR, "--jobs", *([f"--sort={order}"] if order else []))
    assert [int(row["id"]) for row in rows] == ids_in_order(ORDERS.get(order, lambda job: 0))
    by_id = {job.id: job for job in JOBS}
    for row in rows[::97]:
        job = by_id[int(row["id"])]
        assert (row["gpu_type"], row["gpu_count"], row["billing"]) == (job.type, str(job.gpus), str(job.cpus))
        assert float(row["cost"]) == pytest.approx(held(job) * PRICES[job.type] / 3600, abs=0.0051)


@pytest.mark.parametrize("months, user", [((3, 4), None), ((1, 12), "u3"), ((10, 12), None)])
def test_the_largest_runs_count_only_within_the_window(report, months, user):
    since, until = (epoch(f"2025-{month:02}-01T00:00Z") for month in months)
    wanted = [job for job in JOBS if job.start < until and job.end > since and user in (None, job.user)]
    window = ("--since", f"2025-{months[0]:02}-01", "--until", f"2025-{months[1]:02}-01", "--timezone", "UTC")
    answer = report.json(*window, "--jobs", "--top", "7", *(["--user", user] if user else []))
    in_order = ids_in_order(lambda job: job.gpus * (max(job.start, since) - min(job.end, until)), wanted)
    assert ([run["id"] for run in answer["jobs"]], answer["jobs_left_out"]) == (in_order[:7], len(wanted) - 7)


def test_a_filtered_list_as_json(report):
    runs = report.json(*YEAR, "--jobs", "-A", "a3", "--type", "v100")["jobs"]
    wanted = [job for job in JOBS if (job.account, job.type) == ("a3", "v100")]
    assert [run["id"] for run in runs] == ids_in_order(lambda job: 0, wanted)


def peak(jobs):
    changes = Counter()
    for job in jobs:
        changes.update({job.start: job.gpus, job.end: -job.gpus})
    level = most = 0
    for time in sorted(changes):
        level += changes[time]
        most = max(most, level)
    return most


def grouped(key):
    groups = defaultdict(list)
    for job in JOBS:
        groups[key(job)].append(job)
    return groups


def test_sums_costs_and_peaks(report):
    answer = report.json(*YEAR, "--by", "account,type", "--peak")
    found = {(row["account"], row["type"]): row for row in answer["rows"]}
    for key, jobs in [*grouped(lambda job: (job.account, job.type)).items(), (None, JOBS)]:
        row = found.pop(key) if key else answer["total"]
        assert (gpu_seconds(row), row["jobs"]) == (sum(map(held, jobs)), len(jobs))
        assert (row["peak_gpus"], row["summed_gpus"]) == (peak(jobs), sum(job.gpus for job in jobs))
        assert row["cost"] == pytest.approx(
            sum(held(job) * PRICES[job.type] for job in jobs) / 3600, abs=0.08
        )
        assert row["billing_hours"] == pytest.approx(
            sum(job.cpus * (job.end - job.start) for job in jobs) / 3600
        )
    assert not found


def test_waits(report):
    answer = report.json(*YEAR, "--waits", "--by", "user,size")
    found = {(row["user"], row["size"]): row for row in answer["rows"]}
    for key, jobs in [*grouped(lambda job: (job.user, job.gpus)).items(), (None, JOBS)]:
        row = found.pop(key) if key else answer["total"]
        waits = sorted(job.start - job.submit for job in jobs)
        assert [
            row["jobs"],
            row["median_wait_seconds"],
            row["p90_wait_seconds"],
            row["max_wait_seconds"],
        ] == [len(waits), statistics.median(waits), waits[(len(waits) * 9 + 9) // 10 - 1], waits[-1]]
    assert not found


@pytest.mark.parametrize(
    "question",
    ["--by node --peak", "--by gpu", "--by week,user --peak", "--waits --by month,node", "--period-summary"],
)
def test_two_threads_give_what_one_gives_with_no_index(report, tmp_path, question):
    state = shutil.copytree(
        report.env["GPU_REPORT_STATE_DIR"], tmp_path / "state", ignore=shutil.ignore_patterns("index")
    )

    def answer(*more):
        """Sums differ in their last digits with their order."""
        text = report.text(*YEAR, *question.split(), "--json", *more)
        numbers = [float(number) for number in re.findall(NUMBER, text)]
        return re.sub(NUMBER, "", text), numbers

    (words, numbers), (other_words, other_numbers) = answer(), answer("--state-dir", state)
    assert words == other_words and numbers == pytest.approx(other_numbers, rel=1e-7, abs=2e-6)
