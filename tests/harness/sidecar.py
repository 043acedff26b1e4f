"""Runs `gpu-report serve` on a free loopback port, and talks to it."""

import http.client
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from .program import wait_until


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class Sidecar:
    def __init__(self, reporter, config="", user=None, tokens=None, verb=("serve",), poll="1s", launcher=()):
        self.temporary = tempfile.TemporaryDirectory(prefix="grt-serve")
        self.dir = Path(self.temporary.name)
        self.dir.chmod(0o755)
        self.reporter, self.log_file, self.user = reporter, self.dir / "log", user
        defaults = f"[serve]\npoll_every = {poll}\ntelemetry = no\n"
        if tokens:
            defaults += f"token_file = {secret_file(self.dir / 'tokens', tokens, user)}\n"
        (self.dir / "conf").write_text(defaults + config)
        self.command = [*launcher, reporter.program, *verb, "--config", self.dir / "conf"]
        self.port = 0

    def start(self):
        prefix = (
            ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--init-groups"] if self.user else []
        )
        with open(self.log_file, "w") as log:
            self.process = subprocess.Popen(
                [*prefix, *self.command, "--listen", f"127.0.0.1:{self.port}"],
                env=self.reporter.env,
                stdout=log,
                stderr=log,
                cwd="/",
            )
        found = wait_until(
            lambda: self.process.poll() or re.search(r"http://127.0.0.1:(\d+)/\S*", self.log), "it listens"
        )
        assert self.process.poll() is None, self.log
        self.port, self.printed_url = int(found[1]), found[0]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def stop(self):
        self.process.send_signal(self.reporter.stop_signal)
        assert self.process.wait(20) == 0, self.log

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        with self.temporary:
            self.stop()

    @property
    def log(self):
        return self.log_file.read_text()

    def request(self, method, path, headers=None, body=None, source="127.0.0.1"):
        connection = http.client.HTTPConnection(
            "127.0.0.1", self.port, timeout=60, source_address=(source, 0)
        )
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, route, headers=None, status=200, **parameters):
        path = route if route.startswith("/") else f"/api/v1/{route}"
        reply = self.request("GET", f"{path}?{urlencode(parameters)}", headers)
        assert status in (None, reply.status), reply.body
        return reply

    def post(self, route, body=None, headers=None, **options):
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self.request("POST", f"/api/v1/{route}", headers, json.dumps(body or {}), **options)

    def log_in(self, user, password):
        """Returns the headers of that session."""
        reply = self.post("login", {"user": user, "password": password})
        assert reply.status == 200, reply.text + self.log
        return {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}


def secret_file(path, text, owner=None):
    path.write_text(text)
    path.chmod(0o600)
    if owner:
        subprocess.run(["chown", owner, path], check=True)
    return path


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
