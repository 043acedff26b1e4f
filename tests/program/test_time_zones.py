"""Whatever TZ says, the sidecar gives the answer that the command gives by itself."""

import shutil
import subprocess

import pytest
from harness.program import Reporter
from harness.sidecar import Sidecar

REPORT = ["--since", "2026-03-01", "--until", "2026-04-15", "--jobs", "--json"]
OSLO = "/usr/share/zoneinfo/Europe/Oslo"
ZONES = [
    "UTC0",
    "",
    ":",
    ":/etc/localtime",
    ":Europe/Oslo",
    OSLO,
    "Asia/../Europe/Oslo",
    "UTC+3",
    "<+0545>-5:45",
    "CET-1CEST",
    "CET-1CEST,M3.5.0,M10.5.0/3",
    "<+0330>-3:30<+0430>,J79/24,J263/24",
]


@pytest.fixture
def sidecar(ledger):
    ledger.job(1, "2026-03-02T23:00:00+00:00", 2)
    ledger.job(2, "2026-04-03T10:00:00+00:00", 1)
    with Sidecar(Reporter(**{**ledger.report.env, "TZ": "Pacific/Auckland"})) as running:
        yield running


def assert_same_answers(ledger, sidecar, env):
    local = ledger.report.text(*REPORT, env=env)
    for start in ("2026-03-02T23:00Z", "2026-04-03T10:00Z"):
        date = subprocess.run(
            ["/bin/date", "-Iseconds", "-d", start], env=env, capture_output=True, text=True
        )
        assert f'"{date.stdout.strip()}"' in local, env
    remote = [*REPORT, "--sidecar", sidecar.url]
    env = {**env, "GPU_REPORT_STATE_DIR": "/nonexistent"}
    assert ledger.report.text(*remote, env=env) == local, env
    if env["TZ"]:
        assert ledger.report.text(*remote, "--timezone", env["TZ"], env={**env, "TZ": "UTC"}) == local, env


def test_every_spelling_of_tz_works_through_the_sidecar(ledger, sidecar):
    for zone in ZONES:
        assert_same_answers(ledger, sidecar, {"TZ": zone})


def test_a_zone_file_of_the_caller_works_though_the_sidecar_never_opens_it(ledger, sidecar, tmp_path):
    (tmp_path / "Asia").mkdir()
    copy = shutil.copy(OSLO, tmp_path / "Asia/Tokyo")
    assert_same_answers(ledger, sidecar, {"TZ": f":{copy}"})
    assert_same_answers(ledger, sidecar, {"TZ": "Asia/Tokyo", "TZDIR": str(tmp_path)})
    for path in (copy, f":{copy}", f"../../..{copy}", f"/usr/share/zoneinfo/../../..{copy}"):
        assert "not a time zone" in sidecar.get("usage", status=400, timezone=path).json["error"]


def test_the_api_takes_a_posix_rule(sidecar):
    assert (
        sidecar.get("usage", period="2026-03", timezone="UTC-3").json["from"] == "2026-03-01T00:00:00+03:00"
    )
