"""The sidecar's HTTP, over a written ledger and with no Slurm."""

import csv
import gzip
import io
import json
import socket
import time

import pytest
from harness.exporter import Exporters
from harness.sidecar import Sidecar, bearer, secret_file

MARCH = {"period": "2026-03"}
TOKEN = "0123456789abcdef0123"


@pytest.fixture
def sidecar(ledger):
    ledger.job(1, "2026-03-02T23:00:00+00:00", 2, name="=cmd()")
    ledger.job(2, "2026-03-03T10:00:00+00:00", 1, gpus=(1, 2), user="bob", name="<script>")
    with Sidecar(ledger.report) as running:
        yield running


@pytest.mark.parametrize(
    "route, parameters",
    [
        ("usage", MARCH),
        ("usage", {**MARCH, "user": "alice", "jobs": ""}),
        ("usage", {**MARCH, "by": "day,user", "peak": "", "timezone": "Asia/Kolkata"}),
        ("job", {"job": "1,2"}),
        ("who", {"who": "gpu01:1", "at": "2026-03-03 10:30"}),
    ],
)
def test_the_api_and_the_command_line_agree(ledger, sidecar, route, parameters):
    flags = [f"--{name}={value}" if value else f"--{name}" for name, value in parameters.items()]
    assert sidecar.get(route, **parameters).json == ledger.report.json(*flags)
    assert sidecar.get(route, format="csv", **parameters).text == ledger.report.text(*flags, "--csv")
    assert ledger.report.text(
        *flags, "--sidecar", sidecar.url, env={"GPU_REPORT_STATE_DIR": "/nonexistent"}
    ) == ledger.report.text(*flags)


@pytest.mark.parametrize(
    "route, parameters, cause",
    [
        ("usage", {"since": "soon"}, "--since 'soon'"),
        ("usage", {"usr": "alice"}, "Did you mean 'user'"),
        ("usage", {"user": "alicia"}, "no user 'alicia'"),
        ("usage", {"top": "-1"}, "above 0"),
        ("usage", {"gpus": "2"}, "does not go with"),
        ("demand", {"account": "lab"}, "--account does not go with --demand"),
        ("usage", {"jobs": "perhaps"}, "true or false"),
        ("usage", {"format": "xml"}, "json or csv"),
        ("usage", {"timezone": "../../../etc/localtime"}, "not a time zone"),
        ("usage", {"state_dir": "/tmp"}, "only for the command line"),
        ("free", {"snapshot": "/tmp/x"}, "only for the command line"),
        ("usage", {"lang": "xx"}, "en, zh"),
        ("usage", {"reader": "robot"}, "reader must be page"),
        ("free", {"node": "gpu[1-999999999]"}, "200,000"),
        ("job", {}, "needs the parameter job"),
    ],
)
def test_a_bad_parameter_is_a_400_that_names_it(sidecar, route, parameters, cause):
    assert cause in sidecar.get(route, status=400, **parameters).json["error"]


def test_job_names_stay_text_in_csv(sidecar):
    rows = csv.DictReader(io.StringIO(sidecar.get("usage", jobs=1, format="csv", **MARCH).text))
    assert [row["name"] for row in rows] == ["'=cmd()", "<script>"]


def test_with_no_slurm_free_is_an_error_and_not_zero(sidecar):
    assert "not installed" in sidecar.get("free", status=503).json["error"]
    assert sidecar.get("/healthz").json["status"] == "degraded"


def test_pages_are_built_in_compressed_and_cached(sidecar):
    page = sidecar.get("/usage")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"] and "://" not in page.text
    library = sidecar.get("/static/chart.min.js", {"Accept-Encoding": "gzip"})
    assert b"Chart.js" in gzip.decompress(library.body)
    sidecar.get("/static/chart.min.js", {"If-None-Match": library.headers["ETag"]}, status=304)
    sidecar.get("/static/../../etc/passwd", status=404)


def test_oversized_requests_are_refused(sidecar):
    assert sidecar.request("POST", "/api/v1/login", {"Content-Length": "70000"}).status == 413
    assert sidecar.request("GET", "/", {"X-Filler": "x" * 33000}).status == 431
    assert sidecar.request("GET", "/?" + "x" * 33000).status == 414


def test_a_request_that_trickles_in_is_cut_off(sidecar):
    with socket.create_connection(("127.0.0.1", sidecar.port)) as slow, pytest.raises(OSError):
        slow.sendall(b"GET / HTTP/1.1\r\nX-Slow: ")
        for _ in range(120):
            slow.sendall(b"x")
            sidecar.get("/healthz")
            time.sleep(0.5)


def test_another_name_for_loopback_is_refused_unless_configured(ledger, sidecar):
    assert "url in the config" in sidecar.get("usage", {"Host": "gpus.example.org"}, status=403).text
    with Sidecar(ledger.report, "url = https://gpus.example.org/\n") as named:
        named.get("usage", {"Host": "gpus.example.org"})


@pytest.mark.parametrize(
    "config, cause",
    [
        ("", "public = yes"),
        ("login = ssh", "login_host"),
        ("login = proxy", "proxy_addresses"),
        ("login = pan", "'pam'"),
    ],
)
def test_it_will_not_face_the_network_without_a_whole_login(ledger, config, cause):
    ledger.configure(f"[serve]\n{config}\n")
    assert cause in ledger.report.error("serve", "--listen", "0.0.0.0:0")


def test_a_port_in_use_and_an_open_token_file_are_explained(ledger, sidecar, tmp_path):
    assert "--listen" in ledger.report.error("serve", "--listen", f"127.0.0.1:{sidecar.port}", code=3)
    secret_file(tmp_path / "tokens", TOKEN).chmod(0o644)
    ledger.configure(f"[serve]\ntoken_file = {tmp_path}/tokens\n")
    assert "chmod o=" in ledger.report.error("serve", "--listen", "0")


def test_a_proxys_header_counts_only_from_its_address(ledger, tmp_path):
    secret = secret_file(tmp_path / "secret", "s" * 16)
    config = f"login = proxy\nproxy_addresses = 127.0.0.2/31\nproxy_secret_file = {secret}\n"
    with Sidecar(ledger.report, config, tokens=f"\ufeff# Prometheus\r\n{TOKEN}\r\n") as sidecar:
        alice = {"X-Remote-User": "alice", "X-Proxy-Secret": "s" * 16}
        assert sidecar.request("GET", "/api/v1/session", alice, source="127.0.0.3").json["user"] == "alice"
        assert sidecar.request("GET", "/api/v1/usage", alice, source="127.0.0.3").status == 200
        assert sidecar.request("GET", "/api/v1/usage", alice).status == 401
        assert sidecar.request("GET", "/api/v1/usage", source="127.0.0.3").status == 401
        sidecar.get("/metrics", status=401)
        sidecar.get("/metrics", bearer(TOKEN[:-1]), status=401)
        sidecar.get("/metrics", bearer(TOKEN))


def test_the_command_line_does_without_a_sidecar_that_is_gone(ledger):
    ledger.job(1, "2026-03-02T23:00:00+00:00", 2)
    with Sidecar(ledger.report) as sidecar:
        flags = "--period", "2026-03", "--sidecar", sidecar.url
    assert "answered without it" in ledger.report.run(*flags).stderr
    assert "must be running" in ledger.report.error(*flags, "--state-dir", "/nonexistent", code=3)


@pytest.mark.parametrize("protocol", [None, 1, 3])
def test_a_peer_of_another_version_is_not_read(ledger, tmp_path, protocol):
    with Exporters() as peer:
        peer.pages["api/v1/snapshot"] = peer.pages["api/v1/snapshot?"] = json.dumps(
            {"protocol": protocol, "cluster": {}}
        )
        (tmp_path / "conf").write_text(f"[cluster south]\nurl = http://127.0.0.1:{peer.port}\n")
        assert "upgrade the older one" in ledger.report.error(
            "--free", "-Msouth", "--config", tmp_path / "conf", code=3
        )
