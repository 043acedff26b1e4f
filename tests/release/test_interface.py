"""A program written against fa8564d goes on working, but for the changelog's upgrade steps."""

import re

import pytest
from harness.program import Reporter
from harness.release import RELEASE, check, keys_of
from harness.hosts import new_lab
from harness.sidecar import Sidecar

# A flag that ends in = takes a value.
FLAGS = {
    "": "--json --csv -M= --cluster= --clusters= --timezone= --strict --state-dir= --servers= --type= "
    "-p= --partition= -w= --node= -m --only-mine --snapshot= -t= --test-from-log= -i --index -gm --gpu-memory -gu "
    "--gpu-util -f --full -l= --loop= --free --summary --gpus= --cpus= --nodes= --mem= --time= -C= --constraint= "
    "--min-vram= --wait --idle --me -u= --user= -S= --since= -E= --until= --period= -A= --account= -q= --qos= "
    "--all-jobs --peak --jobs --waste --group= --state= --by= --top= -j= --job= --who= --at=",
    "check": "--once --local --resume --json --strict --state-dir= --timezone=",
    "doctor": "--json --strict --state-dir=",
    "env": "--name= --force --stream --ignore-editable-packages --ignore-missing-files --json --servers=",
    "import": "-S= --since= -E= --until= --period= -M= --cluster= --columns= --delimiter= --shards-per-gpu= "
    "--timezone= --json --strict --state-dir=",
    "queue": "--gpus= --dir= --cwd= --conda= --env= --name= --follow --json --servers= --state-dir= --timezone=",
    "serve": "--listen= --servers= --state-dir= --timezone=",
    "servers": "--alias= --hostname= --host= --user= --port= --password --key --identity-file= --conda-root= "
    "--shared-dir= --queue-dir= --servers= --json",
    "sync": "--since= --index-only --json --strict --state-dir= --timezone=",
    "ui": "--listen= --no-browser --servers= --state-dir= --timezone=",
}
QUESTIONS = [
    "",
    "--free",
    "--free --summary",
    "--gpus 2 --type v100 --cpus 1 --time 1h",
    "--gpus 4 --type a100",
    "--idle",
    "--since 2026-01-01",
    "--since 2026-01-01 --user alice",
    "--since 2026-01-01 --by account --peak",
    "--since 2026-01-01 --by cluster,user,partition,qos,state,type,node,gpu,day,week,month,quarter,year",
    "--waste",
    "--jobs --all-jobs",
    "--job 1",
    "--who gpu01",
]
ROUTES = [
    "free",
    "free?gpus=2&type=a100&summary",
    "map",
    "idle",
    "usage?user=alice&since=2026-01-01&by=day",
    "waste",
    "job?job=1",
    "who?who=gpu01:0",
    "names",
    "session",
    "snapshot",
    "answer?free=&style=80,0,1",
    "usage?by=what",
    "nothing",
]


@pytest.mark.parametrize("verb", FLAGS)
def test_flags(verb):
    """The config is read once the flags are accepted, and before anything is done."""
    for flag in FLAGS[verb].split():
        words = [flag[:-1], "UTC"] if flag.endswith("=") else [flag]
        assert "cannot read the config" in Reporter().error(
            *verb.split(), *words, "--config", "/nonexistent"
        ), flag


def test_other_flags(tmp_path):
    assert all("gpu-report" in Reporter().text(flag) for flag in ("-h", "--help", "-V", "--version"))
    Reporter().run("check", "--init", "--config", tmp_path / "check.ini")
    assert "[nodes]" in (tmp_path / "check.ini").read_text()


def test_config_keys(tmp_path):
    answer = Reporter().json(
        "--period", "2026", "--config", RELEASE / "every-key.conf", "--state-dir", tmp_path, env={"TZ": ""}
    )
    assert (answer["timezone"], answer["currency"]) == ("Europe/Oslo", "EUR")


@pytest.mark.parametrize("question", QUESTIONS)
def test_json_keys_csv_columns_and_exit_codes(site, question):
    words = [*question.split(), "--config", site.dir / "site.conf"]
    as_csv = site.report.run(*words, "--csv", code=None)
    given = {
        "code": as_csv.returncode,
        "keys": keys_of(site.report.json(*words, code=None)),
        "columns": {name: place for place, name in enumerate(as_csv.stdout.partition("\n")[0].split(","))},
    }
    check("interface", f"gpu-report {question}", given)


def test_commands(site):
    report = site.report
    check("interface", "sync", keys_of(report.json("sync")))
    check("interface", "import", keys_of(report.json("import", "--since", "1d")))
    check("interface", "doctor", keys_of(report.json("doctor", code=None)))
    check("interface", "check", keys_of(report.json(*site.check, env=site.on_sick_node, code=1)))
    report.error("--user", "no-such-user", code=2)
    report.error("--since", "1d", "--state-dir", "/nonexistent", code=3)
    report.run("--since", "2001-01-01", "--strict", code=3)


@pytest.mark.parametrize("path", [f"/api/v1/{route}" for route in ROUTES] + ["/healthz"])
def test_routes(site, path):
    reply = site.sidecar.request("GET", path)
    check("interface", path, {"status": reply.status, "keys": keys_of(reply.json)})


def test_other_routes(site):
    sidecar = site.sidecar
    assert "X-Data-Age" in sidecar.get("free").headers
    assert sidecar.get("usage", format="csv").text.startswith("user,")
    assert "<html" in sidecar.get("/").text
    check("interface", "login", [sidecar.post(route).status for route in ("login", "logout")])


def test_metrics(site):
    text = site.sidecar.get("/metrics").text
    metrics = {name: {"type": kind} for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.M)}
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.M):
        metrics[name].update(dict.fromkeys(re.findall(r'(\w+)="', labels), "label"))
    check("interface", "/metrics", metrics)


def test_plain_servers():
    with new_lab() as lab:
        lab.add("one")
        lab.report.run("queue", "one", "install")
        answers = {
            "servers list": lab.report.json("servers", "list"),
            "queue add": lab.report.json("queue", "one", "add", "true"),
            "queue status": lab.report.json("queue", "one", "status"),
            "map of a server": lab.report.json(),
        }
        with Sidecar(lab.report, lab.config, verb=("ui",)) as ui:
            link = ui.request("GET", ui.printed_url.removeprefix(ui.url))
            session = {"Cookie": link.headers["Set-Cookie"].split(";")[0]}
            for route in "servers", "copies", "queue?server=one", "queue/log?server=one&job=1":
                answers[f"ui {route}"] = ui.request("GET", f"/api/v1/hosts/{route}", session).json
        for name, answer in answers.items():
            check("interface", name, keys_of(answer))
