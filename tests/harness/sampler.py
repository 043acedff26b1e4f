"""Runs `gpu-report sample` for one node of a cluster, on the stand-in for NVML."""

import subprocess
import tempfile
from pathlib import Path

from .program import BUILD, wait_until
from .slurm import bus_id_of, uuid_of

BUSY = {"use": 80, "memory": 9000, "total": 81920, "watts": 360, "celsius": 61, "throttle": 0}
IDLE = {**BUSY, "use": 0, "watts": 360}


class NvmlCards:
    """What the stand-in reads."""

    def __init__(self, directory):
        self.dir = directory
        directory.mkdir(exist_ok=True)
        self.env = {"LD_LIBRARY_PATH": str(BUILD / "simulated"), "SIMULATED_GPUS": str(directory)}

    def set(self, *cards, **values):
        """Each card is a device minor or a UUID."""
        for card in cards:
            (self.dir / "new").write_text("".join(f"{key} {value}\n" for key, value in values.items()))
            (self.dir / "new").rename(self.dir / (card if isinstance(card, str) else uuid_of(card)))
            if isinstance(card, int) and not (self.dir / bus_id_of(card)).is_symlink():
                (self.dir / bus_id_of(card)).symlink_to(uuid_of(card))


class Sampler(NvmlCards):
    def __init__(self, cluster, node="gpu01", config="[sample]\nevery = 1s\n", listen=None, launcher=()):
        super().__init__(Path(tempfile.mkdtemp(dir=cluster.dir)))
        self.cluster = cluster
        (self.dir / "conf").write_text(config)
        self.command = [
            *launcher,
            cluster.report.program,
            "sample",
            "--node",
            node,
            *(["--listen", listen] if listen else []),
            "--config",
            self.dir / "conf",
        ]
        self.set(*range(12), **BUSY)

    def start(self):
        env = {**self.cluster.env, **self.env}
        with open(self.dir / "log", "w") as log:
            self.process = subprocess.Popen(self.command, env=env, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() or "sampling the GPUs" in self.log, "the sampler runs")
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return (self.dir / "log").read_text()

    def pids(self):
        own = self.process.pid
        return [own, *map(int, Path(f"/proc/{own}/task/{own}/children").read_text().split())]

    def open_files(self):
        return subprocess.run(
            ["find", *(f"/proc/{pid}/fd" for pid in self.pids()), "-printf", "%l\\n"],
            capture_output=True,
            text=True,
        ).stdout.splitlines()

    def attached(self):
        """The UUIDs of the GPUs that it keeps open."""
        return {Path(link.split()[0]).name for link in self.open_files() if "/GPU-" in link}

    def tcp_sockets(self):
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        inodes = {line.split()[9] for line in tables.splitlines()}
        return [link for link in self.open_files() if link.startswith("socket:[") and link[8:-1] in inodes]


def measured(cluster, job, seconds):
    """Waits until the job's GPUs have been measured for so long on the mean, and returns its run."""

    def enough():
        run = cluster.runs(job)[-1]
        gpus = sum(len(node["devices"]) for node in run["nodes"])
        return (
            gpus
            and run["measured_gpu_hours"] * 3600 >= seconds * sum(node["gpu_count"] for node in run["nodes"])
            and run
        )

    return wait_until(enough, f"job {job} is measured")


def hold_shards(cluster, count, program="sleep", **more):
    """Starts jobs with one shard each on gpu01, and returns the pid of each by its id."""
    script = f"echo $$ >{cluster.out}/pid.$SLURM_JOB_ID; exec {program} 900"
    jobs = [cluster.sbatch("-wgpu01", "--gres=shard:1", script=script, **more) for _ in range(count)]
    files = {job: cluster.out / f"pid.{job}" for job in jobs}
    wait_until(lambda: all(file.exists() and file.read_text() for file in files.values()), "they run")
    cluster.wait_for_delivery()
    return {job: int(file.read_text()) for job, file in files.items()}


def processes(*each):
    """The values for a card with these processes, each of which is a dict."""
    return {f"{i}.{key}": value for i, one in enumerate(each) for key, value in one.items()}
