"""A real Slurm cluster from scripts/cluster. Only its GPUs are simulated."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .program import CLEAN_ENV, PLUGIN, PROGRAM, ROOT, Reporter, wait_until

NODES = {"gpu01": ["a100"] * 4, "gpu02": ["v100"] * 8 + ["t4"] * 4, "gpu03": ["a100"] * 3}
QUICK_BACKFILL = "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,bf_window=20000"


def reserve_ports():
    """Returns the first of 100 free ports, and a lock that keeps other tests off them."""
    for base in range(20000, 32000, 100):
        lock = open(f"{tempfile.gettempdir()}/gpu-report-test-ports-{base}", "w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for port in range(base, base + 10):
                socket.create_server(("127.0.0.1", port)).close()
            return base, lock
        except OSError:
            lock.close()
    raise AssertionError("no free ports")


def slurm_release():
    """As (22, 5)."""
    version = subprocess.check_output(["slurmctld", "-V"], env=CLEAN_ENV, text=True)
    return tuple(map(int, version.split()[1].split(".")[:2]))


def has_run_in_job():
    return slurm_release() >= (24, 5)


def indices_in(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",") if part not in ("", "N/A")]
    return [index for ends in ranges for index in range(ends[0], ends[-1] + 1)]


def uuid_of(minor):
    return f"GPU-{minor:08x}-1111-2222-3333-444444444444"


def bus_id_of(minor):
    """PCI order is the reverse of the minors', as it can be on real boards."""
    return f"0000:{0xC0 - minor:02x}:00.0"


class Cluster:
    def __init__(
        self, name="test", conf="", shards=None, database=None, plugin=PLUGIN, options="", state="state"
    ):
        assert os.geteuid() == 0, "the cluster tests need root"
        self.name = name
        self.launcher = []  # under which the daemons start
        self.port, self.ports_lock = reserve_ports()
        self.dir = Path(tempfile.mkdtemp(prefix="grt"))
        self.dir.chmod(0o755)
        (self.dir / ".cluster").touch()
        self.state, self.spool, self.out = self.dir / state, self.dir / "spool", self.dir / "out"
        self.state.mkdir(parents=True)
        self.out.mkdir()
        self.out.chmod(0o1777)
        self.simulate_driver()
        # Other users may not be able to read the build.
        program = shutil.copy(PROGRAM, self.dir)
        self.env = {**CLEAN_ENV, "SLURM_CONF": str(self.dir / "slurm.conf"), "SLURM_TIME_FORMAT": "%s"}
        self.report = Reporter(program, SLURM_CONF=self.env["SLURM_CONF"])
        self.alice, self.bob, self.carol = self.users = [
            f"{user}{self.port}" for user in ("alice", "bob", "carol")
        ]
        line = f"optional {shutil.copy(plugin or PLUGIN, self.dir)} state_dir={self.state} spool_dir={self.spool}"
        line += f" driver_dir={self.dir}/driver {options.format(cluster=self)}"
        self.plugstack = line if plugin else ""
        self.settings = {"CLUSTER_NAME": name, "CLUSTER_CONF": conf.format(cluster=self)}
        if shards:
            self.settings["CLUSTER_SHARDS"] = str(shards)
        if database is not None:
            self.settings["CLUSTER_DATABASE"] = database

    def __enter__(self):
        try:
            self.script("user", *self.users)
            self.up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.script("down")
        shutil.rmtree(self.dir)
        self.ports_lock.close()

    def simulate_driver(self):
        for minor in range(12):
            card = self.dir / "driver" / bus_id_of(minor)
            card.mkdir(parents=True)
            (card / "information").write_text(
                f"Model: \t\t Simulated\nGPU UUID: \t {uuid_of(minor)}\n"
                f"Bus Location: \t {bus_id_of(minor)}\nDevice Minor: \t {minor}\n"
            )

    def script(self, verb, *arguments):
        command = [
            *(self.launcher if verb == "up" else []),
            ROOT / "scripts/cluster",
            verb,
            self.dir,
            *map(str, arguments),
        ]
        return subprocess.run(
            command, env={**CLEAN_ENV, **self.settings}, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def up(self):
        self.script("up", self.port, self.plugstack)

    def pid(self, daemon):
        return int(self.script("pid", daemon))

    def kill(self, daemon, number=signal.SIGKILL):
        pid = self.pid(daemon)
        os.kill(pid, number)
        environ = Path(f"/proc/{pid}/environ")
        wait_until(lambda: subprocess.run(["grep", "-qs", ".", environ]).returncode != 0, f"{daemon} is gone")

    def restart(self, daemon):
        self.kill(daemon, signal.SIGTERM)
        self.up()

    def add_node(self, name, *options):
        self.script("node", name, *options)
        wait_until(
            lambda: self.run("sinfo", "-hN", "-n", name, "-o", "%T").split() == ["idle"], f"{name} is up"
        )

    def start(self, *command, user=None, env=None):
        prefix = ["runuser", "-u", user, "--"] if user else []
        return subprocess.Popen(
            [*prefix, *map(str, command)],
            env={**self.env, **(env or {})},
            cwd=self.out,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def run(self, *command, check=True, **options):
        process = self.start(*command, **options)
        output, errors = process.communicate(timeout=120)
        assert not check or process.returncode == 0, errors
        return output

    def sbatch(self, *options, script="true", **more):
        """Returns the job's id. With check=False, that is None if Slurm does not take the job."""
        output = self.run("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", script, **more)
        return int(output) if output else None

    def hold(self, *options, **more):
        """Starts a job that runs until it is cancelled, and waits until it does."""
        job = self.sbatch(*options, script=f"touch {self.out}/running.$SLURM_JOB_ID; exec sleep 900", **more)
        wait_until((self.out / f"running.{job}").exists, f"job {job} runs")
        return job

    def srun(self, *options, **more):
        """Runs a job, and returns its id."""
        return int(self.run("srun", *options, "printenv", "SLURM_JOB_ID", **more).split()[0])

    def squeue(self, field, job):
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-O", f"{field}:0").strip()

    def wait_for_state(self, job, state):
        wait_until(lambda: self.squeue("State", job) == state, f"job {job} is {state}")

    def restart_at_once(self, job):
        """Spares a requeued job Slurm's two minutes of waiting. Its new credential must be from a later second."""
        self.wait_for_state(job, "PENDING")
        time.sleep(2)
        self.update(f"JobId={job}", "StartTime=now")
        self.wait_for_state(job, "RUNNING")

    def time_out(self, job):
        """Ends its time. The controller refuses an end that has passed while the request was on its way."""
        request = "scontrol", "update", f"JobId={job}", "EndTime=now+1"
        wait_until(lambda: self.start(*request).wait() == 0, f"the end of job {job} is moved")

    def update(self, *settings):
        self.run("scontrol", "update", *settings)

    def manage(self, *changes):
        """Gives each to sacctmgr, and waits until the controller has them, which it learns in order."""
        mark = f"mark{time.monotonic_ns()}"
        for change in *changes, f"add account {mark}":
            self.run("sacctmgr", "-i", *change.split())
        wait_until(
            lambda: mark in self.run("scontrol", "show", "assoc_mgr"), "the controller has the changes"
        )

    def wait_for_queue(self, seconds=60):
        wait_until(lambda: not self.run("squeue", "-a", "-h"), "the queue is empty", seconds)

    def waiting_records(self):
        return [path for part in ("observed", "ready") for path in (self.spool / part).glob("[0-9]*")]

    def workers(self):
        """The pids of the processes that the plugin has left running."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_worker = (process / "comm").read_text().startswith("gpu-report-spoo")
                if is_worker and bytes(self.dir) in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                continue
        return found

    def wait_for_delivery(self):
        # Twice, because a record may be on its way between the two directories.
        wait_until(lambda: not self.waiting_records() and not self.waiting_records(), "the spool is empty")

    def settle(self):
        self.wait_for_queue()
        self.wait_for_delivery()

    def cancel_all(self):
        for job in set(self.run("squeue", "-a", "-h", "-o", "%F").split()):
            self.run("scancel", job, check=False)
        self.settle()

    def records(self, job=None, kind=None, node=None):
        lines = [
            line
            for path in sorted(self.state.glob("ledger/*/*/*.jsonl"))
            for line in path.read_text().split("\n")
        ]
        wanted = {key: value for key, value in {"job": job, "kind": kind, "node": node}.items() if value}
        return [
            record
            for record in map(json.loads, filter(None, lines))
            if wanted.items() <= record.items() and (kind or record["kind"] != "devices")
        ]

    def runs(self, job):
        return self.report.json("--job", job)["jobs"]

    def gpus_of(self, job):
        (run,) = self.runs(job)
        return {node["name"]: node["gpus"] for node in run["nodes"]}

    def allocated_indices(self):
        lines = self.run("scontrol", "-d", "-o", "show", "node").splitlines()
        used = {line.split()[0][9:]: re.search(r"GresUsed=(\S+)", line)[1] for line in lines}
        return {
            node: sorted(i for text in re.findall(r"IDX:([^)]*)", gres) for i in indices_in(text))
            for node, gres in used.items()
        }

    def note_gpus(self):
        """A command with which a step writes down, on each of its nodes, the GPUs that it was given."""
        return f"sh -c 'echo $CUDA_VISIBLE_DEVICES >{self.out}/gpus.$SLURM_JOB_ID.$SLURMD_NODENAME'"

    def noted_gpus(self, job):
        return {
            path.name.split(".")[2]: sorted(indices_in(path.read_text().strip()))
            for path in self.out.glob(f"gpus.{job}.*")
        }
