"""One user's queue on a server of the lab."""

import json
import socket

from .program import wait_until


class Queue:
    def __init__(self, lab, server):
        self.lab, self.server = lab, server
        self.state = server.home / ".gpuq-runner" / socket.gethostname()

    def __call__(self, *words, **options):
        return self.lab.report.run("queue", self.server.alias, *words, **options)

    def add(self, command, *flags):
        return json.loads(self("add", "--json", *flags, "--", command).stdout)["job"]

    def jobs(self):
        return json.loads(self("status", "--json").stdout)["jobs"]

    def wait_for(self, *states):
        return wait_until(
            lambda: (jobs := self.jobs()) and tuple(job["state"] for job in jobs) == states and jobs,
            f"the jobs are {states}",
        )

    def pid(self, pattern):
        return int(max(self.state.glob(pattern)).read_text().split()[0])
