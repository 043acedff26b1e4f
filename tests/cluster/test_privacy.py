"""PrivateData, with the sidecar under a service account and the command line proving itself by MUNGE."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from harness.accounts import account
from harness.program import Reporter, wait_until
from harness.sidecar import Sidecar, bearer
from harness.slurm import Cluster

ALL = "a" * 20


def token_of(user):
    return bearer(user * 3)


@pytest.fixture(scope="module")
def site():
    conf = "PrivateData=jobs,usage,reservations\nAccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=associations"
    with account() as service, account() as admin, Cluster(
        conf=conf, database="", options=f"user={service}"
    ) as cluster:
        alice, bob, carol = cluster.users
        shutil.chown(cluster.state, service, service)
        for change in (
            "add account vision,secretlab",
            "add account optics parent=vision",
            f"add user {alice} account=optics",
            f"add user {bob} account=secretlab",
            f"add user {carol} account=vision",
            f"add coordinator account=vision names={carol}",
            f"add user {service} account=root adminlevel=operator",
        ):
            cluster.run("sacctmgr", "-i", *change.split())
        wait_until(
            lambda: carol in cluster.run("scontrol", "show", "assoc_mgr"), "the controller knows the users"
        )
        jobs = {
            alice: cluster.hold("-w", "gpu01", "--gres=gpu:1", "-J", "own-work", user=alice),
            bob: cluster.hold("-w", "gpu01", "--gres=gpu:2", "-J", "secret-work", user=bob),
        }
        cluster.run(
            "scontrol",
            "create",
            "reservation",
            "reservation=secret-plan",
            "nodes=gpu03",
            f"users={bob}",
            "start=now",
            "duration=60",
        )
        cluster.wait_for_delivery()
        tokens = "\n".join([ALL, *(f"{user * 3} {user}" for user in (*cluster.users, admin))])
        config = f"sync_every = 1s\n[general]\nadmins = {admin}\n[budget account secretlab]\nyear = 5\n[budget user {alice}]\nyear = 7\n"
        with Sidecar(cluster.report, config, user=service, tokens=tokens) as sidecar:
            wait_until(
                lambda: "secretlab"
                in sidecar.get("/metrics", bearer(ALL)).text.split("gpu_seconds gauge")[1],
                "sync has run",
            )
            yield SimpleNamespace(
                cluster=cluster, sidecar=sidecar, jobs=jobs, admin=admin, alice=alice, bob=bob, carol=carol
            )


def test_errors_and_hints_give_nothing_away(site):
    alice = token_of(site.alice)
    site.sidecar.get("usage", alice, user=site.bob, status=403)
    site.sidecar.get("usage", status=403)
    assert "that you may see" in site.sidecar.get("job", alice, job=site.jobs[site.bob], status=400).text
    site.sidecar.get("usage", alice, account="secretla", status=403)
    for parameters in {"account": "secretla", "me": 1}, {"node": "secretla"}:
        assert "secretlab" not in site.sidecar.get("usage", alice, status=400, **parameters).text
    assert site.sidecar.get("usage", token_of(site.carol), user=site.bob).json["total"]["jobs"] == 0
    assert site.sidecar.get("free", alice).json["clusters"][0]["used"] == 3


def test_the_files_are_the_service_accounts_alone(site):
    state = site.cluster.state
    assert all(
        path.stat().st_mode & 0o077 == 0
        for path in [state, *state.glob("ledger/**/*"), state / "index/manifest"]
    )
    assert "sidecar" in site.cluster.report.error("--me", user=site.alice, code=3)


def test_the_command_line_proves_its_user_with_munge(site):
    def users_shown(user):
        return {
            row["user"]
            for row in site.cluster.report.json("--since=1d", "--sidecar", site.sidecar.url, user=user)[
                "rows"
            ]
        }

    assert users_shown(site.alice) == users_shown(site.carol) == {site.alice}
    assert users_shown(site.bob) == {site.bob}
    assert users_shown(site.admin) == users_shown(None) == {site.alice, site.bob}
    assert "only your own" in site.cluster.report.error(
        "-u", site.bob, "--sidecar", site.sidecar.url, user=site.alice, code=3
    )


def test_a_munge_credential_works_once_and_for_one_route(site):
    def credential(purpose):
        command = ["munge", "-S", site.cluster.dir / "run/munge.sock", "-s", purpose]
        return {"Authorization": "MUNGE " + subprocess.check_output(command, text=True).strip()}

    good = credential("gpu-report /api/v1/usage")
    site.sidecar.get("usage", good)
    assert "replayed" in site.sidecar.get("usage", good, status=401).text.lower()
    site.sidecar.get("usage", credential("something else"), status=401)


def test_a_hub_keeps_a_private_peer_private(site):
    peer = f"[cluster south]\nurl = {site.sidecar.url}\ntoken = {ALL}\n"
    with Sidecar(Reporter(PATH="/nonexistent"), peer, tokens=f"{site.alice * 3} {site.alice}") as hub:
        for route in "map", "usage", "names":
            text = hub.get(route, token_of(site.alice), cluster="south").text
            assert site.alice in text and site.bob not in text
            assert site.alice not in hub.get(route, cluster="south", status=None).text


def test_a_coordinator_is_told_that_a_moved_sub_account_is_missing(site):
    def doubts(token):
        return site.sidecar.get("usage", token, account="vision").json["total"]["doubts"].split()

    assert "hidden" not in doubts(token_of(site.carol))
    site.cluster.run("sacctmgr", "-i", "modify", "account", "optics", "set", "parent=secretlab")
    wait_until(lambda: "hidden" in doubts(token_of(site.carol)), "sync has seen the move", 90)
    assert "hidden" not in doubts(bearer(ALL))
