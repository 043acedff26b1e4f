"""The sidecar takes a changed config while it runs."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.accounts import account, set_password
from harness.ledger import Ledger
from harness.program import wait_until
from harness.sidecar import Sidecar, secret_file


@pytest.fixture
def sidecar(tmp_path):
    with Sidecar(Ledger(tmp_path).report, "login = pam\nbanner = first\n") as running:
        yield running


def reload(sidecar, config, outcome):
    before = sidecar.log.count(outcome)
    (sidecar.dir / "conf").write_text(f"[serve]\n{config}\n")
    sidecar.process.send_signal(signal.SIGHUP)
    wait_until(lambda: sidecar.log.count(outcome) > before, outcome)


def test_no_session_and_no_request_is_lost(sidecar):
    with account() as user, ThreadPoolExecutor(3) as pool:
        session, banners = sidecar.log_in(user, set_password(user)), set()

        def keep_asking():
            while "take 2" not in banners:
                reply = sidecar.get("session", session).json
                banners.add(reply["banner"])
                assert reply["user"] == user

        asking = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for take in range(3):
                socket = f"socket = {sidecar.dir}/{take}.sock\nproxy_users = root" * (take < 2)
                reload(sidecar, f"login = pam\nbanner = take {take}\n{socket}", "reloaded the config")
            [one.result(30) for one in asking]
        finally:
            banners.add("take 2")
        assert banners == {"first", "take 0", "take 1", "take 2"}
        # The input of a command that it runs is such a file too, for a moment.
        listing = f"ls -l /proc/{sidecar.process.pid}/fd"
        wait_until(
            lambda: "socket:" in (files := subprocess.getoutput(listing)) and "memfd" not in files,
            "it has closed what the reloads handed over",
        )
        reload(sidecar, "login = munge", "reloaded the config")
        sidecar.get("usage", session, status=401)


def test_a_bad_config_leaves_the_old_one_in_force(sidecar):
    for config, cause in (
        ("banner = second\nlogin = pan", "'pam'"),
        ("login = ssh", "login_host"),
        ("token_file = /nonexistent", "/nonexistent"),
        ("socket = /nonexistent/x\nproxy_users = root", "cannot listen"),
        ("[general]\nlanguage = xx", "'xx'"),
    ):
        reload(sidecar, config, "the old config stays")
        assert cause in sidecar.log.split("the old config stays")[-1]
        assert sidecar.get("session").json["banner"] == "first"


def test_a_session_ends_with_its_password_also_across_a_reload(sidecar):
    with account() as user, account() as other:
        sessions = [sidecar.log_in(name, set_password(name)) for name in (user, other)]
        reload(sidecar, "login = pam", "reloaded the config")
        password = set_password(user)
        assert [sidecar.get("usage", one, status=None).status for one in sessions] == [401, 200]
        sidecar.get("usage", sidecar.log_in(user, password))


def test_a_proxy_on_this_machine_must_prove_itself(tmp_path):
    ledger, secret = Ledger(tmp_path), "s" * 20
    for addresses in "127.0.0.1", "10.0.0.5, 127.0.0.2/31", "0.0.0.0/0":
        ledger.configure(f"[serve]\nlogin = proxy\nproxy_addresses = {addresses}\n")
        assert "could claim any name" in ledger.report.error("serve", "--listen", "0")
    file = secret_file(tmp_path / "secret", secret + "\r\n")
    with Sidecar(
        ledger.report, f"login = proxy\nproxy_addresses = 127.0.0.1\nproxy_secret_file = {file}\n"
    ) as own:
        for sent, user in (None, None), (secret[:-1], None), (secret, "alice"):
            headers = {"X-Remote-User": "alice", **({"X-Proxy-Secret": sent} if sent else {})}
            assert own.get("session", headers).json["user"] == user
