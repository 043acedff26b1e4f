"""The command line proves its user to the sidecar with auth/slurm, where no MUNGE runs."""

import base64
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.accounts import account
from harness.ledger import Ledger
from harness.program import PROGRAM, Reporter
from harness.sack import SLURM_CONF, encode, make_credential, real_sackd, simulated_sackd
from harness.sidecar import Sidecar

WINDOW = ("--since=2025-01-01", "--until=2025-02-01")


@pytest.fixture(scope="module", params=[simulated_sackd, real_sackd])
def site(request):
    with ExitStack() as stack:
        sack = stack.enter_context(request.param())
        alice, bob = stack.enter_context(account()), stack.enter_context(account())
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="grt")))
        directory.chmod(0o755)
        conf = directory / "slurm.conf"
        conf.write_text(f"{SLURM_CONF}PrivateData=jobs\nAuthInfo=socket={directory}/no-munged\n")
        ledger = Ledger(directory)
        ledger.job(1, "2025-01-10T00:00:00+00:00", 2, user=alice)
        ledger.job(2, "2025-01-11T00:00:00+00:00", 3, user=bob)
        slurm = {"SLURM_CONF": str(conf), "SLURM_SACK_SOCKET": str(sack)}
        ledger.report.env.update(slurm)
        sidecar = stack.enter_context(Sidecar(ledger.report, "login = munge\n[general]\nprivate = yes\n"))
        (directory / "gpu-report").mkdir()
        (directory / "gpu-report/gpu-report.conf").write_text(f"[general]\nsidecar = {sidecar.url}\n")
        client = Reporter(shutil.copy(PROGRAM, directory / "program"), XDG_CONFIG_HOME=directory, **slurm)
        yield SimpleNamespace(
            sack=sack, start_sackd=request.param, sidecar=sidecar, client=client, alice=alice, bob=bob
        )


def header(credential):
    return {"X-Gpu-Report-Slurm-Credential": credential}


def test_each_user_sees_their_own_hours(site):
    def hours(user):
        return {row["user"]: row["gpu_hours"] for row in site.client.json(*WINDOW, user=user)["rows"]}

    assert hours(site.alice) == hours(site.alice) == {site.alice: 2}
    assert hours(site.bob) == {site.bob: 3}
    assert hours(None) == {site.alice: 2, site.bob: 3}
    assert "only your own" in site.client.error("-u", site.bob, user=site.alice, code=3)


def test_a_credential_works_once_for_one_route_and_unchanged(site):
    good = make_credential(site.sack, "gpu-report /api/v1/session 1")
    head, body, signature = good.split(".")
    changed = encode(json.dumps({**json.loads(base64.urlsafe_b64decode(body + "==")), "uid": 1}).encode())
    for bad in f"{head}.{changed.decode()}.{signature}", f"{head}.{body}.", "nonsense":
        assert "not valid" in site.sidecar.get("session", header(bad), status=401).text
    assert "something else" in site.sidecar.get("usage", header(good), status=401).text
    assert site.sidecar.get("session", header(good)).json["user"] == "root"
    assert "replayed" in site.sidecar.get("session", header(good), status=401).text


def test_another_key_and_a_missing_daemon_are_named(site):
    def error(sack):
        return site.client.error(*WINDOW, user=site.alice, env={"SLURM_SACK_SOCKET": str(sack)}, code=3)

    with site.start_sackd() as other:
        assert "the same slurm.key" in error(other)
    assert "start sackd" in error(other)


def test_a_munge_cluster_does_not_take_a_sackds_word(site, tmp_path):
    (tmp_path / "slurm.conf").write_text("ClusterName=test\nAuthType=auth/munge\n")
    reporter = Ledger(tmp_path).report
    reporter.env.update(SLURM_CONF=str(tmp_path / "slurm.conf"), SLURM_SACK_SOCKET=str(site.sack))
    with Sidecar(reporter, "login = munge\n") as sidecar:
        credential = make_credential(site.sack, "gpu-report /api/v1/usage 2")
        assert "another AuthType" in sidecar.get("usage", header(credential), status=401).text
