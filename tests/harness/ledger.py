"""Writes ledgers in the format of docs/ledger.md."""

import json
import time

from .program import Reporter, epoch


class Ledger:
    def __init__(self, directory):
        self.dir = directory / "state"
        self.month = self.dir / "ledger/test" / time.strftime("%Y-%m", time.gmtime())
        self.month.mkdir(parents=True, exist_ok=True)
        self.report = Reporter(GPU_REPORT_STATE_DIR=self.dir, PATH="/nonexistent")

    def enter_month(self, name):
        """Later records go to the directory of that month, such as 2026-03."""
        self.month = self.month.parent / name
        self.month.mkdir(exist_ok=True)

    def begin_recording(self, when="2001-01-01T00:00Z", cluster="test"):
        """As a node's plugin shows it. Otherwise recording began with the first job."""
        self.write("first", kind="devices", node="first", gpus=[], time=epoch(when), cluster=cluster)

    def synced(self, since, until, cluster="test"):
        """As if sync had read Slurm between these epoch seconds."""
        (self.dir / "sync").mkdir(exist_ok=True)
        read = {"read": [{"from": since, "to": until, "import": 0}]}
        (self.dir / f"sync/{cluster}.read.json").write_text(json.dumps(read))

    def set_parents(self, when=1, **parents):
        for account, parent in parents.items():
            self.write(
                "sync", kind="account", source="sacct", account=account, parent_account=parent, time=when
            )

    def write(self, writer, **record):
        with open(self.month / f"{writer}.jsonl", "a") as file:
            file.write("\n" + json.dumps({"v": 1, "cluster": "test", "source": "plugin", **record}) + "\n")

    def job(
        self,
        job,
        start,
        hours,
        gpus=(0,),
        node="gpu01",
        type="a100",
        user="alice",
        cpus=8,
        slurm=None,
        **more,
    ):
        """`start` is an ISO time or epoch seconds. With `hours` None, the job has no end."""
        start = epoch(start) if isinstance(start, str) else start
        view = {"start": start, "cpus": cpus, "nodes": node, **(slurm or {})}
        common = {
            "job": job,
            "node": node,
            "job_nodes": node,
            "user": user,
            "restart": 0,
            "complete": True,
            "gpus": [{"index": index, "type": type} for index in gpus],
            **more,
        }
        self.write(node, kind="start", time=start, slurm=view, **common)
        if hours is not None:
            end = start + round(hours * 3600)
            self.write(
                node,
                kind="end",
                time=end,
                start=start,
                slurm={"state": "COMPLETED", **view, "end": end},
                **common,
            )

    def measure(self, job, start, hours, gpus, node="gpu01", user="alice"):
        """`gpus` gives each index's (measured hours, idle hours, utilisation)."""
        start = epoch(start) if isinstance(start, str) else start
        measured = [
            {
                "index": index,
                "seconds": round(seen * 3600),
                "idle": round(idle * 3600),
                "utilisation": use,
                "peak_mib": 1024 * (index + 1),
            }
            for index, (seen, idle, use) in gpus.items()
        ]
        self.write(
            "serve",
            kind="measure",
            job=job,
            node=node,
            user=user,
            start=start,
            time=start + round(hours * 3600),
            measured=measured,
        )

    def fault(self, node, cluster="test", **fault):
        """The node's only one."""
        (self.dir / "faults" / cluster).mkdir(parents=True, exist_ok=True)
        faults = [{"kind": "xid", "text": "Xid 48", **fault}]
        (self.dir / f"faults/{cluster}/{node}.json").write_text(
            json.dumps({"v": 1, "cluster": cluster, "node": node, "faults": faults})
        )

    def suspect_card(self, start):
        """In 60 hours, a third of the jobs on gpu01:2 fail, and no other."""
        for turn in range(60):
            for card in range(7):
                node, index = ("gpu01", card) if card < 4 else ("gpu03", card - 4)
                began = start + turn * 3600
                state = "FAILED" if card == 2 and turn % 3 == 0 else "COMPLETED"
                self.write(
                    node,
                    kind="end",
                    job=500000 + turn * 7 + card,
                    node=node,
                    user=f"user{(turn + card) % 5}",
                    time=began + 3000,
                    start=began,
                    complete=True,
                    gpus=[{"index": index, "uuid": f"GPU-{card}"}],
                    slurm={"start": began, "end": began + 3000, "state": state, "nodes": node, "cpus": 1},
                )

    def configure(self, text):
        path = self.dir.parent / "gpu-report/gpu-report.conf"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        self.report.env["XDG_CONFIG_HOME"] = str(self.dir.parent)
