"""PrivateData=accounts and users, which hide who belongs where and leave the queue in view."""

import json
from types import SimpleNamespace

import pytest
from harness.program import wait_until
from harness.sidecar import Sidecar, bearer
from harness.slurm import Cluster

ALL = "a" * 20
LIMITS = "AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=associations,limits\n"


@pytest.fixture(scope="module", params=["slurmdbd users", "slurmdbd accounts", "slurmctld users"])
def site(request):
    daemon, word = request.param.split()
    setting = {daemon: f"PrivateData={word}"}
    with Cluster(conf=LIMITS + setting.get("slurmctld", ""), database=setting.get("slurmdbd", "")) as cluster:
        alice, bob, carol = cluster.users
        cluster.manage(
            "add account vision GrpTRES=gres/gpu=3",
            "add account secretlab GrpTRESMins=gres/gpu=600",
            "add account optics,speech parent=vision",
            f"add user {alice} account=optics",
            f"add user {bob} account=speech",
            f"add user {carol} account=vision",
            "add user mallory account=secretlab",
            f"add coordinator account=vision names={carol}",
        )
        cluster.hold("--gres=gpu:2", user=bob)
        tokens = "\n".join([ALL, *(f"{user * 3} {user}" for user in cluster.users)])
        with Sidecar(cluster.report, tokens=tokens) as sidecar:
            wait_until(lambda: "secretlab" in sidecar.get("/metrics", bearer(ALL)).text, "it has the limits")
            yield SimpleNamespace(cluster=cluster, sidecar=sidecar, setting=request.param)


def associations_for(site, user):
    reply = site.sidecar.get("snapshot", bearer(user * 3) if user else {})
    assert "secretlab" not in reply.text and "mallory" not in reply.text
    return {
        (one["account"], one.get("user", ""))
        for one in reply.json["cluster"]["limits"].get("associations", [])
    }


def test_a_snapshot_has_only_ones_own_associations_and_those_in_ones_charge(site):
    alice, bob, carol = site.cluster.users
    assert "mallory" in site.sidecar.get("snapshot", bearer(ALL)).text
    above = {("root", ""), ("vision", "")}
    assert associations_for(site, None) == set()
    assert associations_for(site, alice) == above | {("optics", ""), ("optics", alice)}
    assert associations_for(site, carol) == above | {
        ("vision", carol),
        ("optics", ""),
        ("optics", alice),
        ("speech", ""),
        ("speech", bob),
    }


def test_no_report_names_the_accounts_of_others(site):
    alice = bearer(site.cluster.alice * 3)
    assert "secretlab" in site.sidecar.get("allocation", bearer(ALL), account="secretlab").text
    assert "secretlab" not in site.sidecar.get("allocation", alice, account="secretla", status=400).text
    assert "only your own" in site.sidecar.get("allocation", alice, user=site.cluster.bob, status=403).text
    for headers in alice, {}:
        assert "secretlab" not in site.sidecar.get("/metrics", headers).text
    assert site.cluster.bob in site.sidecar.get("map", alice).text


def test_a_limit_still_counts_the_jobs_of_a_hidden_sub_account(site):
    alice = bearer(site.cluster.alice * 3)
    rows = site.sidecar.get("allocation", alice).json["allocations"]
    assert [(row["limit_gpus"], row["used_gpus"]) for row in rows if row["account"] == "vision"] == [(3, 2)]


def test_the_command_line_passes_off_no_part_of_the_associations_as_all(site):
    alice, bob, _ = site.cluster.users
    answer = site.cluster.report.run("--allocation", "--json", user=alice)
    held = [
        row["used_gpus"] for row in json.loads(answer.stdout)["allocations"] if row["account"] == "vision"
    ]
    # Newer releases of Slurm hide the accounts above hers.
    assert held == [2] or (not held and "slurmdbd hides them" in answer.stderr)
    code = 3 if site.setting == "slurmdbd users" else 0
    site.cluster.report.run("--allocation", "-u", bob, user=alice, code=code)
