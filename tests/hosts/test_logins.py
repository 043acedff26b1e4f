"""Logging in to servers that are slow, or that want more than a plain key."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from harness.program import wait_until


@contextmanager
def slow_greeting(port, seconds):
    """Yields a port that leads to this one, after a pause."""

    def pass_on(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def relay(client):
        time.sleep(seconds)
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=pass_on, args=(client, server), daemon=True).start()
            pass_on(server, client)

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def state_in(ui, session, alias):
    reply = ui.get("free", session, None, cluster="all").json
    (cluster,) = [cluster for cluster in reply["clusters"] if cluster["name"] == alias]
    return cluster["error"] or cluster["free"]


def test_a_server_with_a_slow_greeting_is_trusted_and_used(lab):
    with slow_greeting(lab.port, 3) as port:
        lab.save({**lab.servers[0].entry, "alias": "slow", "port": port})
        wait_until(lambda: "servers trust slow" in lab.free()["slow"]["error"], "the command says why")
        with lab.ui() as (ui, session):
            wait_until(lambda: "host key is not known" in state_in(ui, session, "slow"), "the page says why")
            key = ui.post("hosts/servers/key", {"server": "slow"}, session).json
            assert ui.post("hosts/servers/trust", {"server": "slow", **key}, session).status == 200
            wait_until(lambda: state_in(ui, session, "slow") == 4, "the page shows it")
        assert lab.free()["slow"]["free"] == 4


def test_healthy_servers_are_steady_on_one_login_each(lab):
    """Though one has a slow shell, and the list changes."""
    lab.disconnect()
    profile = lab.servers[2].home / ".bashrc"
    subprocess.run(["usermod", "-s", "/bin/bash", lab.servers[2].user], check=True, capture_output=True)
    profile.write_text("sleep 2.5\n")
    before = [server.logins() for server in lab.servers]
    with lab.ui() as (ui, session):
        wait_until(lambda: state_in(ui, session, "three") == 1, "it is there")
        for step in range(60):
            if step % 20 == 0:
                lab.save({"alias": f"new{step}", "hostname": "127.0.0.1", "port": lab.port + 5})
            assert [state_in(ui, session, alias) for alias in ("one", "two", "three")] == [4, 2, 1]
            time.sleep(0.15)
    profile.unlink()
    assert [server.logins() for server in lab.servers] == [count + 1 for count in before]


def test_a_key_with_a_passphrase_and_no_endless_tries_without_it(lab):
    one, key = lab.servers[0], lab.dir / "我的 key"
    shutil.copy(lab.dir / "user_key", key)
    subprocess.run(["ssh-keygen", "-qp", "-N", "open 芝麻", "-f", key], check=True, capture_output=True)
    lab.configure(f"ssh_options = -F /dev/null -o UserKnownHostsFile={lab.dir}/known_hosts\n")
    lab.report.run("servers", "edit", "one", "--identity-file", key)
    assert "edit one --passphrase" in lab.report.error("-M", "one", code=3)
    with lab.ui() as (ui, session):
        wait_until(lambda: "refused the key" in state_in(ui, session, "one"), "it is refused")
        before = one.logins("authenticating user")
        for _ in range(5):
            ui.get("hosts/queue", session, 503, server="one")
        assert 0 < before and one.logins("authenticating user") <= before + 1
    lab.report.run("servers", "edit", "one", "--passphrase", input="wrong")
    assert "refused the key" in lab.report.error("-M", "one", code=3)
    lab.report.run("servers", "edit", "one", "--passphrase", input="open 芝麻\r\n")
    assert lab.free("-M", "one")["one"]["free"] == 4
    assert "芝麻" not in lab.report.text("servers", "list", "--json")


@pytest.mark.parametrize("alias", ["all", "ALL", "local", "a,b"])
def test_an_alias_that_a_list_of_clusters_would_misread_is_refused(lab, alias):
    before = lab.list.read_text()
    assert "choose another" in lab.report.error("servers", "add", alias, "alice@127.0.0.1")
    assert "choose another" in lab.report.error("servers", "edit", "one", "--alias", alias)
    assert lab.list.read_text() == before
    lab.list.write_text(json.dumps([{**lab.servers[0].entry, "alias": alias}]))
    assert "rename it" in lab.report.run("servers", "list").stderr
    lab.report.run("servers", "edit", alias, "--alias", "实验室 1")
    assert lab.free("-M", "实验室 1")["实验室 1"]["free"] == 4
