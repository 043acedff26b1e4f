"""A site of one host in a guest: Slurm under systemd, with the packages, and its state directory on NFS."""

import json
import shlex
from contextlib import contextmanager

from .guest import wait_until
from .program import ROOT
from .slurm import bus_id_of, uuid_of

CONFIG = "/etc/gpu-report/gpu-report.conf"
UNITS = [f"gpu-report-{name}.service" for name in ("check", "sample", "serve", "sync")] + [
    "gpu-report-sync.timer"
]
CHECK, SAMPLE, SERVE, SYNC, TIMER = UNITS
SPOOL = "/var/spool/gpu-report"
# Prints the job's id, and the minors of the devices that its cgroup lets it open.
PROBE = """#!/bin/bash
printf %s "$SLURM_JOB_ID"
for file in /dev/nvidia*; do
    case $({ : <"$file"; } 2>&1) in
    *"No such device or address") printf ' %s' "${file#/dev/nvidia}" ;;
    *"Operation not permitted") ;;
    *) exit 1 ;;
    esac
done
echo
"""


def site_files(packages):
    """What a guest needs for `Site.set_up`, from the folder of a build's packages."""
    return [*packages.glob("gpu-report*.deb"), packages.parent / "simulated/libnvidia-ml.so.1"]


class Site:
    def __init__(self, guest):
        self.guest = guest
        self.layout = None

    def set_up(self):
        self.guest.run((ROOT / "tests/vm/set-up.sh").read_text())
        self.guest.write("/usr/local/bin/probe", PROBE, 755)
        for minor in range(8):
            self.guest.write(
                f"/var/lib/simulated/driver/{bus_id_of(minor)}/information",
                f"GPU UUID: \t {uuid_of(minor)}\nDevice Minor: \t {minor}\n",
            )

    def use_gpus(self, minors_by_type, shards=0):
        """Gives the node these GPUs. `minors` then lists them in the order of Slurm's indices."""
        self.minors = [minor for minors in minors_by_type.values() for minor in minors]
        if self.layout == (minors_by_type, shards):
            return
        is_first, self.layout = self.layout is None, (minors_by_type, shards)
        gres = [f"gpu:{kind}:{len(minors)}" for kind, minors in minors_by_type.items()]
        lines = [
            f"Name=gpu Type={kind} File=/dev/nvidia[{','.join(map(str, minors))}]\n"
            for kind, minors in minors_by_type.items()
        ]
        if shards:
            gres.append(f"shard:{shards}")
            lines.append(f"Name=shard Count={shards}\n")
        self.guest.write("/etc/slurm/node.conf", f"NodeName=gpu01 CPUs=16 Gres={','.join(gres)}\n")
        self.guest.write("/etc/slurm/gres.conf", "".join(lines))
        # With no driver, opening a device fails with ENXIO, or with EPERM if the cgroup forbids it.
        devices = [f"c /dev/nvidia{minor} 0666 - - - 195:{minor}\n" for minor in self.minors]
        self.guest.write("/etc/tmpfiles.d/gpus.conf", "".join(devices))
        self.guest.run(
            """systemctl stop slurmd slurmctld
            rm -f /dev/nvidia* /var/lib/slurm/slurmctld/node_state*
            systemd-tmpfiles --create gpus.conf
            systemctl start slurmctld slurmd"""
        )
        self.wait_for_idle_node()
        if is_first:
            # It learns that Slurm hides no jobs, so that users may read the ledger.
            self.guest.run(f"systemctl start {SYNC}")

    def simulate_nvidia_smi(self, gpus):
        for file in gpus.dir.iterdir():
            self.guest.write(f"/var/lib/simulated/{file.name}", file.read_text() or "\n", 666)
        script = (
            (ROOT / "tests/harness/nvidia-smi.sh").read_text().replace("$SIMULATED", "/var/lib/simulated")
        )
        self.guest.write("/usr/local/bin/nvidia-smi", script, 755)

    def simulate_nvml(self, values_by_minor):
        for minor, values in values_by_minor.items():
            text = "".join(f"{key} {value}\n" for key, value in values.items())
            self.guest.write(f"/var/lib/simulated/nvml/{uuid_of(minor)}", text)
        self.guest.write("/etc/gpu-report/environment", "SIMULATED_GPUS=/var/lib/simulated/nvml\n")

    def wait_for_idle_node(self):
        self.guest.wait_for("[[ $(sinfo -h -o %T) == idle ]]")

    def srun(self, options):
        """Returns the job's id, and the minors that it could open."""
        job, *minors = map(int, self.guest.run(f"srun {options} probe", user="alice").split())
        return job, minors

    def hold(self, options):
        """As srun, for a batch job that runs until it is released."""
        script = "probe >probe.$SLURM_JOB_ID; until [ -e release.$SLURM_JOB_ID ]; do sleep 3; done"
        command = f"sbatch --parsable --no-requeue -o /dev/null {options} --wrap {shlex.quote(script)}"
        job = int(self.guest.run(command, user="alice"))
        self.guest.wait_for(f"read -r <probe.{job}")
        return job, [int(word) for word in self.guest.run(f"cat probe.{job}").split()[1:]]

    def release(self, job):
        self.guest.run(f"touch release.{job}")
        self.guest.wait_for(f"[[ -z $(squeue -h -j {job}) ]]")

    def slurms_view(self, job):
        words = self.guest.run(f"SLURM_TIME_FORMAT=%s scontrol -o show job {job}").split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def waiting_records(self):
        return self.guest.run(f"find {SPOOL}/{{observed,ready}} -name '[0-9]*'").split()

    def settle(self):
        self.guest.run("scancel --user=alice")
        self.guest.wait_for("[[ -z $(squeue -h) ]]")
        # Twice, because a record may be on its way between the two directories.
        wait_until(lambda: not self.waiting_records() and not self.waiting_records(), "the spool is empty")

    def records(self):
        """As they are on the NFS server's own disk."""
        lines = self.guest.run("find /srv/shared -path '*/ledger/*.jsonl' -exec cat {} +").splitlines()
        return [json.loads(line) for line in lines if line]

    def report(self, arguments, user="alice"):
        return json.loads(self.guest.run(f"gpu-report {arguments} --json", user=user))

    def recorded_minors(self, job):
        """Those of the plugin's start and end, by index and by UUID, and of the report, which must all agree."""
        records = [r for r in self.records() if r.get("job") == job and r["source"] == "plugin"]
        assert {record["kind"] for record in records} == {"start", "end"}
        (run,) = self.report(f"--job {job}")["jobs"]
        (node,) = run["nodes"]
        minors = [self.minors[index] for index in node["gpus"]]
        for record in records:
            assert record["complete"]
            assert [(gpu["index"], gpu["uuid"]) for gpu in record["gpus"]] == [
                (self.minors.index(minor), uuid_of(minor)) for minor in minors
            ]
        return sorted(minors)

    @contextmanager
    def outage(self, kind):
        """The NFS server is "silent", as behind a cut cable, or "stopped"."""
        begin, end = {
            "silent": (
                "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; };"
                "add rule inet cut in tcp dport 2049 drop'",
                "nft flush ruleset",
            ),
            "stopped": ("systemctl stop nfs-server", "systemctl start nfs-server"),
        }[kind]
        self.guest.run(begin)
        try:
            yield
        finally:
            self.guest.run(end)
