"""Logins with real accounts, through real PAM and a real sshd."""

import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness.accounts import account, change_accounts, set_password
from harness.ledger import Ledger
from harness.program import wait_until
from harness.sidecar import Sidecar, bearer
from harness.slurm import reserve_ports
from harness.sshd import sshd

IGNORING_SIGCHLD = ("/usr/bin/env", "--ignore-signal=CHLD")


@pytest.fixture
def person():
    with account() as user:
        yield user, set_password(user)


@pytest.fixture
def reporter(tmp_path):
    """With ssh on its PATH, and no Slurm."""
    reporter = Ledger(tmp_path).report
    reporter.env["PATH"] = str(tmp_path)
    (tmp_path / "ssh").symlink_to(shutil.which("ssh"))
    return reporter


@pytest.fixture(params=["pam", "ssh"])
def sidecar(request, reporter, tmp_path):
    port, lock = reserve_ports()
    # The sidecar has a key that the host accepts. That must not let anyone in.
    with lock, sshd(tmp_path, port, "PasswordAuthentication yes") as options:
        config = (
            f"login = {request.param}\nlogin_host = 127.0.0.1\nssh_options = {options}\nsession_length = 6s\n"
        )
        with Sidecar(reporter, config) as running:
            yield running


def test_a_session_begins_with_the_password_and_ends_with_logout_or_time(sidecar, person):
    user, password = person
    sidecar.get("usage", status=401)
    for wrong in "", password[:-1]:
        assert sidecar.post("login", {"user": user, "password": wrong}).status == 401
    assert sidecar.post("login", {"user": password, "password": "x"}).status == 401
    cookie = sidecar.post("login", {"user": user, "password": password}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and "Max-Age=6" in cookie
    session = sidecar.log_in(user, password)
    assert sidecar.get("session", session).json["user"] == user
    for foreign in (
        {"Origin": "http://other.example.org"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "null"},
    ):
        assert sidecar.post("logout", headers={**session, **foreign}).status == 403
    sidecar.get("usage", session)
    assert sidecar.post("logout", headers={**session, "Origin": sidecar.url}).status == 200
    sidecar.get("usage", session, status=401)
    time.sleep(6)
    sidecar.get("usage", {"Cookie": cookie.split(";")[0]}, status=401)
    assert password[:16] not in sidecar.log and f"failed login from 127.0.0.1 as {user}" in sidecar.log


def test_guessing_is_limited_even_in_parallel(sidecar, person):
    user, password = person
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(
            lambda n: sidecar.post("login", {"user": user, "password": f"guess{n}"}), range(12)
        )
    assert sorted(reply.status for reply in replies) == [401] * 5 + [429] * 7
    assert sidecar.post("login", {"user": user, "password": password}).status == 429


def test_a_password_is_taken_through_a_proxy_only_with_tls(reporter, person):
    form = dict(zip(("user", "password"), person))

    def through(scheme):
        return {"Host": "gpu.test", "Origin": f"{scheme}://gpu.test", "X-Forwarded-For": "192.0.2.9"}

    with Sidecar(reporter, "login = pam\n") as sidecar:
        refused = sidecar.post("login", form, through("http"))
        assert refused.status == 403 and "plain HTTP" in refused.text and "Set-Cookie" not in refused.headers
        assert sidecar.post("login", form, through("https")).headers["Set-Cookie"].endswith("; Secure")
        assert "Secure" not in sidecar.post("login", form).headers["Set-Cookie"]
        for scheme in "http", "https":
            assert sidecar.get("session", {"X-Forwarded-Proto": scheme}).json["exposed"] == (scheme == "http")


def test_an_expired_account_is_refused(sidecar, person):
    user, password = person
    change_accounts("/usr/sbin/usermod", "--expiredate", "2001-01-01", user)
    assert sidecar.post("login", {"user": user, "password": password}).status != 200


CLOSINGS = {
    "locked": ("/usr/sbin/usermod", "--lock"),
    "expired": ("/usr/sbin/usermod", "--expiredate", "2001-01-01"),
    "without a shell": ("/usr/sbin/usermod", "--shell", "/usr/sbin/nologin"),
    "removed": ("/usr/sbin/userdel", "--force"),
}


@pytest.mark.parametrize("login", ["pam", "ssh"])
def test_sessions_and_tokens_end_with_their_account(reporter, tmp_path, login):
    with ExitStack() as stack:
        users = {how: stack.enter_context(account()) for how in (*CLOSINGS, "kept")}
        passwords = {how: set_password(user) for how, user in users.items()}
        options = stack.enter_context(login_host(tmp_path))
        config = f"login = {login}\nlogin_host = 127.0.0.1\nssh_options = {options}\n"
        tokens = "\n".join(f"{user * 2} {user}" for user in users.values())
        sidecar = stack.enter_context(Sidecar(reporter, config, tokens=tokens))
        sessions = {how: sidecar.log_in(user, passwords[how]) for how, user in users.items()}
        for how, user in users.items():
            proofs = sessions[how], bearer(user * 2)
            assert [sidecar.get("session", proof).json["user"] for proof in proofs] == [user, user]
            if how != "kept":
                change_accounts(*CLOSINGS[how], user)
            for proof in proofs:
                sidecar.get("usage", proof, status=200 if how == "kept" else 401)
        change_accounts("/usr/sbin/usermod", "--unlock", users["locked"])
        sidecar.get("usage", sessions["locked"], status=401)


def test_a_session_ends_when_pam_no_longer_allows_its_account(person, reporter):
    user, password = person
    service = Path("/etc/pam.d", user)
    service.write_text("auth required pam_unix.so\naccount required pam_permit.so\n")
    try:
        with Sidecar(reporter, f"login = pam\npam_service = {user}\n") as sidecar:
            session = sidecar.log_in(user, password)
            sidecar.get("usage", session)
            service.write_text("auth required pam_unix.so\naccount required pam_deny.so\n")
            wait_until(lambda: sidecar.get("usage", session, status=None).status == 401, "the session ends")
    finally:
        service.unlink()


def test_no_password_goes_to_a_host_with_an_unknown_key(person, reporter, tmp_path):
    port, lock = reserve_ports()
    with lock, sshd(tmp_path, port, "PasswordAuthentication yes") as options:
        (tmp_path / "known_hosts").write_text("")
        with Sidecar(reporter, f"login = ssh\nlogin_host = 127.0.0.1\nssh_options = {options}\n") as sidecar:
            assert sidecar.post("login", dict(zip(("user", "password"), person))).status == 503
            assert "host key is not known" in sidecar.log


@contextmanager
def login_host(directory, config="PasswordAuthentication yes"):
    """Yields ssh's options for it."""
    port, lock = reserve_ports()
    with lock, sshd(directory, port, config) as options:
        yield options


def ssh_sidecar(reporter, options, **more):
    return Sidecar(reporter, f"login = ssh\nlogin_host = 127.0.0.1\nssh_options = {options}\n", **more)


def status_of(sidecar, user, password):
    return sidecar.post("login", {"user": user, "password": password}).status


@pytest.mark.parametrize("method", ["PasswordAuthentication", "KbdInteractiveAuthentication"])
def test_a_sidecar_started_with_sigchld_ignored_still_checks_passwords(person, reporter, tmp_path, method):
    user, password = person
    with login_host(tmp_path, f"{method} yes") as options:
        with ssh_sidecar(reporter, options, launcher=IGNORING_SIGCHLD) as sidecar:
            assert [status_of(sidecar, user, text) for text in ("wrong", password)] == [401, 200]


def test_a_host_that_asks_for_no_password_lets_no_one_in(reporter, tmp_path):
    config = "PasswordAuthentication yes\nPermitEmptyPasswords yes\nUsePAM no"
    with account() as user, login_host(tmp_path, config) as options, ssh_sidecar(
        reporter, options
    ) as sidecar:
        change_accounts("/usr/bin/passwd", "--delete", user)
        assert status_of(sidecar, user, "anything") == 401
        assert "without asking for a password" in sidecar.log


def test_neither_a_kept_connection_nor_another_user_in_the_options_counts(person, reporter):
    user, password = person
    with tempfile.TemporaryDirectory(prefix="grt") as name, account() as service:
        directory = Path(name)
        # sshd reads the authorized key as the account.
        directory.chmod(0o755)
        its_password = set_password(service)
        with login_host(directory) as options:
            options += f" -S {directory}/master -l {service}"
            with subprocess.Popen(["ssh", *options.split(), "-oBatchMode=yes", "-MN", "127.0.0.1"]) as master:
                try:
                    wait_until((directory / "master").exists, "the connection is kept")
                    with ssh_sidecar(reporter, options) as sidecar:
                        statuses = [status_of(sidecar, user, text) for text in (its_password, password)]
                finally:
                    master.terminate()
    assert statuses == [401, 200]


def test_an_exit_status_alone_is_no_login(person, reporter, tmp_path):
    with login_host(tmp_path, "PasswordAuthentication yes\nForceCommand true") as options:
        with ssh_sidecar(reporter, options) as sidecar:
            assert status_of(sidecar, *person) == 503 and "ForceCommand" in sidecar.log
        # With -G, ssh prints its settings and exits with 0.
        with ssh_sidecar(reporter, options + " -G") as sidecar:
            assert status_of(sidecar, *person) == 401


def test_a_pam_service_that_asks_for_no_password_lets_no_one_in(person, reporter):
    user, _ = person
    service = Path("/etc/pam.d", user)
    service.write_text("auth sufficient pam_rootok.so\naccount required pam_permit.so\n")
    try:
        with Sidecar(reporter, f"login = pam\npam_service = {user}\n") as sidecar:
            assert status_of(sidecar, user, "anything") == 401
            assert "without asking for a password" in sidecar.log
    finally:
        service.unlink()
