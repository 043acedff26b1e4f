"""What scripts/test-gpu runs. Only Slurm and ssh are stood in for, by the files that Site writes."""

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

ROOT = Path(__file__).resolve().parents[2]
FIELDS = ("utilization.gpu", "memory.used", "memory.total", "power.draw")
SCONTROL = """#!/bin/sh
case "$*" in
*"show config") echo "ClusterName = real" ;;
*"show node"*) echo "NodeName=node CPUTot=1 Gres=gpu:{gpus} GresUsed=gpu:0 RealMemory=1 State=IDLE Partitions=gpu" ;;
*) exit 1 ;;
esac
"""
SSH = """#!/bin/sh
case " $* " in *" -O "* | *" -G "*) exit 0 ;; esac
for command; do :; done
exec sh -c "$command"
"""
RECORDER = """#!/bin/sh
said=$({tool} "$@" 2>&1)
status=$?
printf '$ nvidia-smi %s\\n%s\\n(exit status %s)\\n\\n' "$*" "$said" $status >>{log}
[ -z "$said" ] || printf '%s\\n' "$said"
exit $status
"""


def smi(*arguments):
    return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, check=True).stdout


def query(*fields):
    text = smi("--query-gpu=" + ",".join(fields), "--format=csv,noheader,nounits")
    return [line.split(", ") for line in text.splitlines()]


def number(text):
    return None if text.startswith("[") else float(text)


def cpu_seconds(pid):
    """Of a process, of its children, and of those that have ended."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    ended = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    return own + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


class Site:
    """A cluster of one node, as the plugin would leave it."""

    def __init__(self, directory, options):
        self.dir, self.options, self.failures = directory, options, 0
        cards = query("uuid", "pci.bus_id")
        self.uuid, bus_id = cards[options.gpu]
        self.gpu = {"index": options.gpu, "uuid": self.uuid, "bus_id": bus_id[4:].lower()}
        for name in "state", "spool/open", "spool/ready", "tools":
            (directory / name).mkdir(parents=True)
        (directory / "spool").chmod(0o700)
        log = shlex.quote(str(options.out / "nvidia-smi.txt"))
        for name, text in {
            "slurm.conf": f"ClusterName=real\nNodeName=node Gres=gpu:{len(cards)}\n",
            "gres.conf": "AutoDetect=nvml\n",
            "plugstack.conf": f"optional spank_gpu_report.so state_dir={directory}/state spool_dir={directory}/spool"
            f" driver_dir={options.driver_dir}\n",
            "config": f"[sample]\nevery = {options.every}s\n",
            "servers.json": '[{"alias": "here", "hostname": "localhost"}]',
            "tools/scontrol": SCONTROL.format(gpus=len(cards)),
            "tools/ssh": SSH,
            "tools/nvidia-smi": RECORDER.format(tool=shlex.quote(shutil.which("nvidia-smi")), log=log),
        }.items():
            (directory / name).write_text(text)
            (directory / name).chmod(0o700)
        self.env = {
            **os.environ,
            "PATH": f"{directory}/tools:{os.environ['PATH']}",
            "HOME": str(directory),
            "SLURM_CONF": str(directory / "slurm.conf"),
            "SLURMD_NODENAME": "node",
        }

    def command(self, *arguments):
        return [self.options.program, *map(str, arguments), "--config", self.dir / "config"]

    def ask(self, *arguments, **env):
        command = self.command(*arguments, "--json")
        answer = subprocess.run(command, env={**self.env, **env}, capture_output=True, text=True, timeout=300)
        with open(self.options.out / "gpu-report.txt", "a") as log:
            print("$ gpu-report", *arguments, "--json\n" + answer.stdout + answer.stderr, file=log)
        return json.loads(answer.stdout)

    def say(self, line):
        print(line, flush=True)
        with open(self.options.out / "results.txt", "a") as results:
            print(line, file=results)

    def expect(self, holds, what):
        self.failures += not holds
        self.say(f"{'ok' if holds else 'FAILED':8}{what}")

    def expect_near(self, what, ours, theirs, tolerance):
        holds = theirs is None or (ours is not None and abs(ours - theirs) <= tolerance)
        self.expect(holds, f"{what}: {ours}, and by nvidia-smi {theirs}")

    @contextmanager
    def job(self, job):
        start = int(time.time())
        record = {"v": 1, "job": job, "cluster": "real", "node": "node", "user": "alice", "source": "plugin"}
        record.update(job_nodes="node", gpus=[self.gpu], complete=True)

        def put(name, **more):
            (self.dir / "new").write_text(json.dumps({**record, "id": f"{job}{more['kind']}", **more}) + "\n")
            (self.dir / "new").rename(self.dir / "spool" / name)

        put(f"ready/{time.time_ns()}-{job}start", kind="start", time=start)
        put(f"open/node+{job}", kind="start", time=start)
        yield
        (self.dir / f"spool/open/node+{job}").unlink()
        put(f"ready/{time.time_ns()}-{job}end", kind="end", time=int(time.time()), start=start)

    def run_of(self, job):
        for _ in range(30):
            time.sleep(1)
            if not any((self.dir / "spool/ready").iterdir()):
                for run in self.ask("--jobs", "--since", "1h")["jobs"]:
                    if run["id"] == job and run["end"] and run["measured_share"]:
                        return run
        sys.exit(f"job {job} got no figures; see {self.options.out}/sampler.txt")


def measure(site, sampler, job, is_loaded):
    """Returns the CPU seconds that the sampler and a loop of nvidia-smi take for each reading."""
    options, readings = site.options, []
    with site.job(job):
        time.sleep(2 * options.every + 1)
        began, ours = time.monotonic(), cpu_seconds(sampler.pid)
        theirs = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        while time.monotonic() < began + options.seconds:
            readings.append(map(number, query(*FIELDS)[options.gpu]))
            time.sleep(0.5)
        ours = (cpu_seconds(sampler.pid) - ours) * options.every / (time.monotonic() - began)
        theirs = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - theirs) / len(readings)
    use, used, total, watts = (
        None if None in values else round(mean(values), 1) for values in zip(*readings)
    )
    run = site.run_of(job)
    site.expect(use is not None and (use > 90 if is_loaded else use < 5), f"the load is as meant, at {use}%")
    site.expect_near("utilisation", run["utilisation"], use, 5)
    site.expect_near("peak memory in MiB", run["peak_memory_mib"], used, 64)
    site.expect_near("total memory in MiB", run["memory_total_mib"], total, 1)
    hours = run["gpu_hours"] * run["energy_measured_share"]
    mean_watts = round(run["energy_kwh"] * 1000 / hours, 1) if hours else None
    site.expect_near("energy, as mean watts", mean_watts, watts, 5 + (watts or 0) / 10)
    site.expect(
        run["power_share"] is not None and 0 < run["power_share"] < 1.1, f"power share: {run['power_share']}"
    )
    if run["sm_activity"] is None:
        site.say("skipped SM activity, which only cards from Hopper on tell")
    else:
        site.expect(
            run["sm_activity"] > 80 if is_loaded else run["sm_activity"] < 5,
            f"SM activity: {run['sm_activity']}",
        )

    clusters = site.ask("-f", "--servers", site.dir / "servers.json", "-M", "here")["clusters"]
    (gpu,) = [gpu for gpu in clusters[0]["nodes"][0]["gpus"] if gpu["index"] == options.gpu]
    site.expect(
        gpu["status"] == ("used" if is_loaded else "free"), f"the hosts' poll calls it {gpu['status']}"
    )
    site.expect_near("the poll's memory in MiB", gpu["memory_used_mib"], used, 64)
    (node,) = site.ask("check", "--local")["nodes"]
    site.expect(
        node["status"] == "healthy",
        f"the checker calls it {node['status']}: {node['error'] or node['faults']}",
    )
    for where, env in ("with no Slurm", {"SLURM_CONF": str(site.dir / "none")}), ("as a node", {}):
        checks = [check for check in site.ask("doctor", **env)["checks"] if check["name"] == "gpus"]
        site.expect(
            {check["status"] for check in checks} == {"ok"},
            f"doctor, {where}: {[check['text'] for check in checks]}",
        )
    return ours, theirs


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def main():
    parser = argparse.ArgumentParser(prog="scripts/test-gpu")
    programs = [ROOT / "build/portable/gpu-report", ROOT / "build/bin/gpu-report"]
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    parser.add_argument("--program", type=os.path.abspath, default=next(filter(Path.exists, programs), None))
    parser.add_argument("--gpu", type=int, default=0, help="nvidia-smi's index")
    parser.add_argument("--seconds", type=int, default=30, help="of each measurement")
    parser.add_argument("--every", type=int, default=5, help="the sampler's interval in seconds")
    parser.add_argument(
        "--load", default=shlex.join([sys.executable, str(Path(__file__).with_name("load.py"))])
    )
    parser.add_argument("--driver-dir", type=Path, default="/proc/driver/nvidia/gpus")
    options = parser.parse_args()
    if not options.program or not shutil.which("nvidia-smi"):
        parser.error("nvidia-smi is not on the PATH" if options.program else "build the program first")
    options.out.mkdir(parents=True, exist_ok=True)
    files = sorted(options.driver_dir.glob("*/information"))
    (options.out / "information.txt").write_text("".join(f"{file}:\n{file.read_text()}\n" for file in files))
    with tempfile.TemporaryDirectory() as directory, open(options.out / "sampler.txt", "w") as log:
        site = Site(Path(directory), options)
        site.say(" ".join(query("name", "driver_version")[options.gpu]))
        with running(site.command("sample"), env=site.env, stdout=log, stderr=log) as sampler:
            env = {**os.environ, "CUDA_VISIBLE_DEVICES": site.uuid}
            with running(shlex.split(options.load), env=env, stdout=subprocess.PIPE) as load:
                if not load.stdout.readline():
                    sys.exit("the load did not start")
                site.say("Under load:")
                ours, theirs = measure(site, sampler, 1, True)
            # The card's power takes a moment to fall.
            time.sleep(2 * options.every)
            site.say("With no load:")
            measure(site, sampler, 2, False)
    site.say(
        f"A reading takes the sampler {1000 * ours:.1f} ms of CPU, and nvidia-smi {1000 * theirs:.1f} ms."
    )
    site.say(f"At its default interval that is {100 * ours / 5:.3f}% of one core; the aim is 0.1%.")
    site.say(f"{site.failures} failed. {options.out} has what the tools printed.")
    sys.exit(1 if site.failures else 0)


if __name__ == "__main__":
    main()
