"""Every route and format, by every role, under every setting of privacy.

The routes come from the sidecar itself, so a new one fails here until it has a question. An admin's reply
tells what a cell could show. Each other role must get just the part of it that docs/sidecar.md allows.
"""

import json
import re
import shutil
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from harness.accounts import account
from harness.exporter import Exporters, exposition
from harness.program import Reporter, wait_until
from harness.sidecar import Sidecar, bearer
from harness.slurm import Cluster

ALL = "a" * 20
ROLES = ["admin", "token", "visitor", "member", "coordinator", "other"]


@dataclass(frozen=True)
class Setting:
    controller: str = ""
    database: str = ""
    private: str = ""

    @property
    def hides_history(self):
        slurm_does = re.search("jobs|usage", self.controller + self.database)
        slurm_does = slurm_does or re.search("accounts|users", self.database)
        return self.private == "yes" or (self.private != "no" and bool(slurm_does))

    @property
    def hides_live_jobs(self):
        return self.private == "yes" or "jobs" in self.controller

    def __str__(self):
        return "-".join(f"{key}={value}" for key, value in vars(self).items() if value) or "open"


SETTINGS = [
    Setting(),
    Setting(private="yes"),
    Setting(database="jobs"),
    Setting(database="usage"),
    Setting(database="accounts"),
    Setting(database="users"),
    Setting(controller="accounts,events,partitions,users"),
    Setting(controller="usage"),
    Setting(controller="nodes"),
    Setting(controller="reservations"),
    Setting(controller="jobs"),
    Setting(controller="jobs", private="no"),
    Setting(controller="jobs,usage,nodes,reservations"),
]


@dataclass
class Question:
    source: str  # live, history, both or none
    parameters: dict
    owners: tuple = ("member", "other")  # whose jobs an admin must be shown
    tells_nodes_apart: bool = False
    shows: str = ""  # to anyone who is answered
    is_personal: bool = False
    is_of_whole_cluster: bool = False
    is_of_whole_accounts: bool = False
    shows_partitions: bool = False


def questions_for(jobs):
    live = [Question("live", {})]
    history = [
        Question("history", {"since": "1d", "by": "account,user"}),
        Question("history", {"since": "1d", "jobs": 1}),
        Question("history", {"since": "1d", "by": "user,node"}, tells_nodes_apart=True),
        Question("history", {"since": "1d", "by": "user,gpu"}, tells_nodes_apart=True),
    ]
    free = [Question("live", {"free": 1, **more}, (), shows="gpu") for more in ({}, {"gpus": 1})]
    idle = [Question("live", {"idle": 1})]
    waste = [Question("history", {"since": "1d", "waste": 1})]
    job = [Question("history", {"job": number}, (role,)) for role, number in jobs.items()]
    job += [Question("history", {"job": number, "now": 1}, (role,)) for role, number in jobs.items()]
    who = [Question("history", {"who": "gpu01,gpu02"}, tells_nodes_apart=True)]
    pending = [Question("live", {"pending": 1})]
    allocation = [Question("live", {"allocation": 1}, (), is_personal=True)]
    waits = [Question("history", {"waits": 1, "by": "account,user"})]
    demand = [Question("history", {"demand": 1}, (), shows="a100", is_of_whole_cluster=True)]
    faults = [Question("history", {"faults": 1}, (), is_of_whole_cluster=True)]
    bill = [Question("history", {"bill": 1, "period": "2020..2099"}, (), is_of_whole_accounts=True)]
    budgets = [Question("history", {"budgets": 1}, (), is_of_whole_accounts=True)]
    failures = [Question("history", {"failures": 1, "since": "1d", "by": "account,user"})]
    summary = [
        Question(
            "history", {"period-summary": 1, "since": "1d"}, (), shows="vision", is_of_whole_cluster=True
        )
    ]
    of_queue = pending + allocation + waits + demand + faults + failures + summary
    return {
        "/api/v1/pending": pending,
        "/api/v1/allocation": allocation,
        "/api/v1/waits": waits,
        "/api/v1/demand": demand,
        "/api/v1/faults": faults,
        "/api/v1/failures": failures,
        "/api/v1/bill": bill,
        "/api/v1/summary": summary,
        "/api/v1/budgets": budgets,
        "/api/v1/map": live,
        "/api/v1/free": free,
        "/api/v1/idle": idle,
        "/api/v1/usage": history,
        "/api/v1/waste": waste,
        "/api/v1/job": job,
        "/api/v1/who": who,
        "/api/v1/answer": live + free + idle + history + waste + job + who + of_queue + bill + budgets,
        "/api/v1/snapshot": [Question("live", {}, shows_partitions=True)],
        "/api/v1/names": [Question("history", {})],
        "/metrics": [Question("both", {})],
        "/api/v1/session": [Question("none", {}, (), shows="user")],
        "/api/v1/labels": [Question("none", {}, (), shows="languages")],
        "/api/v1/routes": [Question("none", {}, (), shows="/metrics")],
        "/healthz": [Question("none", {}, (), shows="status")],
        "/api/v1/login": [Question("none", {}, (), shows="error")],
        "/api/v1/logout": [Question("none", {}, (), shows="{")],
    }


@pytest.fixture(scope="module")
def site():
    conf = "AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=associations\nPrivateData=cloud"
    with account() as service, account() as admin, Exporters() as exporters, Cluster(
        conf=conf, database="PrivateData=events", options=f"user={service}"
    ) as cluster:
        alice, bob, carol = cluster.users
        shutil.chown(cluster.state, service, service)
        for change in (
            "add account vision,speech",
            "add account optics parent=vision",
            f"add user {alice} account=optics",
            f"add user {bob} account=speech",
            f"add user {carol} account=vision",
            f"add coordinator account=vision names={carol}",
            f"add user {admin} account=root",
            f"add user {service} account=root adminlevel=operator",
        ):
            cluster.run("sacctmgr", "-i", *change.split())
        wait_until(lambda: service in cluster.run("scontrol", "show", "assoc_mgr"), "the users are known")
        jobs = {
            "member": cluster.hold("-wgpu01", "--gres=gpu:1", "-Jlenses", user=alice),
            "other": cluster.hold("-wgpu02", "--gres=gpu:v100:2", "-Jvoices", user=bob),
        }
        for user, name in (alice, "lenses"), (bob, "voices"):
            cluster.sbatch("--gres=gpu:1", "--hold", f"-J{name}", user=user)
        reservation = "create reservation reservation=audit nodes=gpu03 users=root start=now duration=60"
        cluster.run("scontrol", *reservation.split())
        cluster.wait_for_delivery()
        for start in cluster.records(kind="start"):
            measured = [{"index": start["gpus"][0]["index"], "seconds": 1, "idle": 1, "utilisation": 0}]
            record = {key: start[key] for key in ("v", "cluster", "job", "node", "user")}
            record.update(kind="measure", source="sidecar", measured=measured)
            record.update(start=start["time"], time=start["time"] + 1)
            path = next(cluster.state.glob("ledger/*/*")) / f"serve@{start['node']}.jsonl"
            path.write_text(json.dumps(record) + "\n")
            shutil.chown(path, service, service)
        exporters.pages = {
            node: exposition(node, dict.fromkeys(range(count), (0, 0)))
            for node, count in {"gpu01": 4, "gpu02": 12}.items()
        }
        users = {"admin": admin, "member": alice, "coordinator": carol, "other": bob}
        yield SimpleNamespace(
            cluster=cluster,
            service=service,
            jobs=jobs,
            users=users,
            words={"member": [alice, "optics", "lenses"], "other": [bob, "speech", "voices"]},
            headers={"visitor": {}, "token": bearer(ALL), **{r: bearer(u * 3) for r, u in users.items()}},
            tokens="\n".join([ALL, *(f"{user * 3} {user}" for user in users.values())]),
            config="sync_every = 1s\ntelemetry = yes\n[prices]\n* = 1\n"
            "[budget account optics]\nyear = 9\n[budget account speech]\nyear = 9\n"
            f"[telemetry]\nport = {exporters.port}\n"
            f"url = http://{{address}}:{{port}}/{{node}}\n[general]\nadmins = {admin}\n",
        )


def set_private_data(cluster, daemon, file, value):
    path = cluster.dir / file
    text = re.sub("PrivateData=.*", f"PrivateData={value}", path.read_text())
    if text != path.read_text():
        path.write_text(text)
        cluster.restart(daemon)


def sidecar_under(site, setting):
    # A word that changes nothing stands for none.
    set_private_data(site.cluster, "slurmdbd", "slurmdbd.conf", setting.database or "events")
    set_private_data(site.cluster, "slurmctld", "slurm.conf", setting.controller or "cloud")
    (site.cluster.state / "private").unlink(missing_ok=True)
    config = site.config + (f"private = {setting.private}\n" if setting.private else "")
    return Sidecar(site.cluster.report, config, user=site.service, tokens=site.tokens)


def wait_until_ready(sidecar):
    def is_ready():
        page = sidecar.get("/metrics", bearer(ALL)).text
        return all(f"\ngpu_report_{name}{{" in page for name in ("gpu_seconds", "gpu_utilisation_ratio"))

    wait_until(is_ready, "it has polled and synced")


def may_see_job(setting, role, owner, source):
    if role in ("admin", "token"):
        return source != "none"
    is_theirs = role == owner or (role, owner) == ("coordinator", "member")
    live = "nodes" not in setting.controller and (is_theirs or not setting.hides_live_jobs)
    history = is_theirs or not setting.hides_history
    return {"live": live, "history": history, "both": live or history, "none": False}[source]


def expected_status(setting, role, question):
    if question.is_personal and role in ("token", "visitor"):
        return 403
    if role in ("admin", "token") or question.source in ("both", "none"):
        return 200
    if "nodes" in setting.controller and (question.source == "live" or question.tells_nodes_apart):
        return 403
    if "partitions" in setting.controller and question.shows_partitions:
        return 403
    if question.source == "history" and setting.hides_history and role == "visitor":
        return 403
    if question.is_of_whole_cluster and (setting.hides_history or "nodes" in setting.controller):
        return 403
    if "job" in question.parameters and not may_see_job(setting, role, question.owners[0], "history"):
        return 400
    return 200


def faults_of_cell(site, setting, role, path, question, reply, whole):
    """`whole` is the admin's reply."""
    status = expected_status(setting, role, question)
    if path != "/api/v1/login" and reply.status != status:
        yield f"status {reply.status} in place of {status}"
    wanted, banned = [question.shows], []
    for owner, words in site.words.items():
        if status == 403 and question.shows_partitions:
            banned += words
        elif question.is_of_whole_accounts and setting.hides_history and role == owner:
            banned += words
        elif may_see_job(setting, role, owner, question.source):
            # A list of names has only the accounts whose totals one may ask for.
            wanted += [word for word in (words[:1] if "names" in path else words) if word in whole]
        elif role != owner:
            banned += words
    if role not in ("admin", "token"):
        if "reservations" in setting.controller:
            banned.append("audit")
        elif "audit" in whole:
            wanted.append("audit")
        if "nodes" in setting.controller:
            own = {"member": "gpu01", "other": "gpu02"}.get(role)
            banned += [node for node in ("gpu01", "gpu02", "gpu03") if node != own]
    yield from (f"shows {word}" for word in banned if word in reply.text)
    yield from (f"lacks {word}" for word in wanted if status == 200 and word not in reply.text)


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_each_role_sees_what_it_may_and_no_more(site, setting):
    questions, faults, shown_to_admin = questions_for(site.jobs), [], ""
    with sidecar_under(site, setting) as sidecar:
        wait_until_ready(sidecar)
        routes = sidecar.get("routes").json["routes"]
        assert {route["path"] for route in routes} == set(questions)
        cells = [
            (route["method"], route["path"], form, question)
            for route in routes
            for form in route["formats"]
            for question in questions[route["path"]]
        ]
        for method, path, form, question in cells:
            parameters = {**question.parameters, **({} if form == "text" else {"format": form})}
            # The admin goes first, so that a cached reply would be given to the others.
            replies = {
                role: sidecar.get(path, site.headers[role], status=None, **parameters)
                if method == "GET"
                else sidecar.post(path.split("/")[-1], {}, site.headers[role])
                for role in ROLES
            }
            whole = replies["admin"].text
            shown_to_admin += whole
            assert all(site.users[owner] in whole for owner in question.owners), (path, parameters, whole)
            for role, reply in replies.items():
                for fault in faults_of_cell(site, setting, role, path, question, reply, whole):
                    faults.append(f"{path} {parameters} as {role}: {fault}: {reply.text[:150]!r}")
    assert all(word in shown_to_admin for words in [["audit"], *site.words.values()] for word in words)
    assert not faults, "\n".join(faults)


def test_a_members_share_is_never_passed_off_as_the_accounts_total(site):
    member, alice = site.headers["member"], site.users["member"]
    with sidecar_under(site, Setting(database="usage")) as sidecar:
        wait_until_ready(sidecar)
        for role, group, status in (
            ("member", "optics", 403),
            ("coordinator", "speech", 403),
            ("coordinator", "vision", 200),
        ):
            page = sidecar.get(
                "summary", site.headers[role], status, account=group, since="1d", format="html"
            ).text
            assert (alice in page or status == 403) and site.users["other"] not in page
        assert "--me" in sidecar.get("usage", member, account="optics", status=403).text
        assert sidecar.get("usage", member, account="optics", me=1).json["total"]["jobs"] == 1
        assert sidecar.get("usage", site.headers["coordinator"], account="optics").json["total"]["jobs"] == 1
        (row,) = sidecar.get("usage", member, by="account").json["rows"]
        assert row["account"] == f"optics (only {alice})"
        header, line = sidecar.get("usage", member, by="day", format="csv").text.splitlines()[:2]
        assert header.endswith(",limited_to") and line.endswith(f",{alice}")
        assert alice in sidecar.get("answer", member, by="day").json["text"].splitlines()[0]
        assert "limited_to" not in sidecar.get("usage", bearer(ALL), by="day", format="csv").text


@pytest.mark.parametrize("public", ["no", "yes"])
def test_a_private_hub_keeps_an_open_peers_history_private(site, public):
    alice, bob = site.users["member"], site.users["other"]
    with sidecar_under(site, Setting()) as peer:
        wait_until_ready(peer)
        config = f"public = {public}\n[general]\nprivate = yes\n[cluster south]\nurl = {peer.url}\n"
        with Sidecar(Reporter(PATH="/nonexistent"), config, tokens=site.tokens) as hub:
            for route, parameters in ("usage", {"jobs": 1}), ("names", {}), ("answer", {"since": "1d"}):
                text = hub.get(route, site.headers["member"], cluster="south", **parameters).text
                assert alice in text and bob not in text
                assert bob in hub.get(route, bearer(ALL), cluster="south", **parameters).text
                hub.get(route, cluster="south", status=403, **parameters)
            hub.get("job", site.headers["member"], cluster="south", job=site.jobs["other"], status=400)
            text = hub.get("map", site.headers["member"], cluster="south").text
            assert alice in text and bob not in text


def test_history_is_private_until_slurmdbd_has_answered(site):
    sidecar = sidecar_under(site, Setting())
    site.cluster.kill("slurmdbd")
    (site.cluster.state / "sync/slurmdbd.json").unlink(missing_ok=True)
    with sidecar:
        assert "until slurmdbd answers" in sidecar.get("usage", status=403).text
        site.cluster.up()
        wait_until(lambda: sidecar.get("usage", status=None).status == 200, "the history opens")
