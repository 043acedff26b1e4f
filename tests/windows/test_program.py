"""What only the Windows program does. scripts/test-windows runs these, and the tests of hosts, under Wine."""

import json
import re
import shutil
import subprocess
import urllib.request

import pytest
from harness.hosts import new_lab
from harness.ledger import Ledger
from harness.program import PROGRAM, Reporter, ROOT, wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from harness.sshd import sshd
from harness.wine import WINE


@pytest.fixture(scope="module")
def running_lab():
    with new_lab() as lab:
        lab.add("一号")
        lab.add("two", with_password=True, gpus=2)
        yield lab


@pytest.fixture
def lab(running_lab):
    yield running_lab
    running_lab.configure()
    running_lab.save()
    running_lab.disconnect()


@pytest.fixture(scope="module")
def linux():
    return Reporter(ROOT / "build/bin/gpu-report")


def wine(lab, *words):
    return subprocess.run(
        [WINE, *words], env=lab.report.env, capture_output=True, text=True, errors="replace"
    ).stdout


def test_it_needs_no_dll_but_those_of_windows():
    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", PROGRAM], text=True)
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)\.dll", listing)}
    assert "kernel32" in needed
    assert needed <= {
        "advapi32",
        "bcrypt",
        "crypt32",
        "iphlpapi",
        "kernel32",
        "msvcrt",
        "shell32",
        "user32",
        "ws2_32",
    }


@pytest.mark.parametrize("verb", ["sync", "check", "sample", "doctor", "serve", "enforce"])
def test_what_belongs_on_a_cluster_says_so(lab, verb):
    assert "the Windows program leaves it out" in lab.report.error(verb, "--once")


def test_it_finds_the_list_beside_itself_and_the_key_in_the_profile(lab):
    keys = lab.home / ".ssh"
    keys.mkdir()
    (keys / "id_ed25519").write_bytes((lab.dir / "user_key").read_bytes().replace(b"\n", b"\r\n"))
    (keys / "known_hosts").write_bytes((lab.dir / "known_hosts").read_bytes().replace(b"\n", b"\r\n"))
    (keys / "config").write_text(
        f"Host box\r\n  HostName 127.0.0.1\r\n  Port {lab.port}\r\n  User {lab.servers[0].user}\r\n"
    )
    lab.list.with_name("gpu-report.conf").unlink()
    beside = lab.report.exe.with_name("servers.json")
    beside.write_text('[{"alias": "旁边", "hostname": "box",},]', encoding="utf-16")
    assert {name: found["free"] for name, found in lab.free().items()} == {"旁边": 4}
    (keys / "config").write_text("Host box\n  ProxyJump 127.0.0.1\n")
    assert "jump host" in lab.report.error("--free", code=3)
    beside.unlink()
    assert list(lab.free()) == ["一号", "two"]
    shutil.rmtree(keys)


def test_a_new_password_goes_to_the_credential_manager(lab):
    def stored():
        return wine(lab, "reg", "query", r"HKCU\Software\Wine\Credential Manager").count("gpu-report/")

    two = lab.servers[1]
    assert lab.free()["two"]["free"] == 2 and stored() == 0
    for _ in range(2):
        lab.report.run("servers", "edit", "two", "--password", input=two.password)
    lab.report.error("servers", "add", "two", "alice@127.0.0.1", "--password", input="other")
    lab.report.run("servers", "edit", "two", "--alias", "二号")
    listed = lab.list.read_text()
    assert two.password[:16] not in listed and stored() == 1
    assert lab.free()["二号"]["free"] == 2
    lab.report.run("servers", "remove", "二号")
    assert stored() == 0
    lab.list.write_text(listed)
    assert "type it again" in lab.free()["二号"]["error"]


def test_servers_that_are_added_at_once_are_all_kept(lab):
    adding = [
        subprocess.Popen(
            [lab.report.program, "servers", "add", f"s{i}", "127.0.0.1"],
            env=lab.report.env,
            stdout=subprocess.DEVNULL,
        )
        for i in range(6)
    ]
    assert [process.wait() for process in adding] == [0] * 6 and len(json.loads(lab.list.read_text())) == 8


def test_a_console_shows_the_map_in_chinese(lab):
    assert "一号" in lab.report.on_terminal(columns=120)


def test_a_double_click_opens_the_dashboard_in_the_browser(lab):
    """`start` opens a program as Explorer does. The browser here only notes its link."""
    opened, browser = lab.dir / "opened", lab.dir / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >{opened}\n')
    browser.chmod(0o755)
    wine(lab, "reg", "add", r"HKCU\Software\Wine\WineBrowser", "/v", "Browsers", "/d", browser)
    subprocess.run(
        [WINE, "start", "/unix", lab.report.exe],
        env=lab.report.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    link = wait_until(lambda: opened.exists() and opened.read_text().strip(), "the browser is opened")
    session = urllib.request.build_opener(
        urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({})
    )
    session.open(link)
    assert "一号" in session.open(link.split("?")[0] + "api/v1/hosts/servers").read().decode()
    wine(lab, "taskkill", "/f", "/im", "gpu-report.exe")


def test_slurm_is_read_over_ssh_and_through_a_sidecar(lab, linux):
    with Cluster() as cluster, sshd(lab.dir, lab.port + 5) as options:
        linux.env.update(cluster.report.env)
        with Sidecar(linux, "public = yes\n") as sidecar:
            setup = f"export SLURM_CONF={cluster.env['SLURM_CONF']} PATH={cluster.env['PATH']}"
            lab.configure(
                f"[cluster north]\nssh = root@127.0.0.1\nssh_options = {options}\nsetup = {setup}\n"
                f"[cluster south]\nurl = {sidecar.url}\n"
            )
            found = lab.free("-M", "all")
            assert {name: cluster["free"] for name, cluster in found.items()} == {
                "一号": 4,
                "two": 2,
                "north": 19,
                "south": 19,
            }
            lab.list.unlink()
            assert lab.report.json("--free", "--sidecar", sidecar.url)["clusters"][0]["free"] == 19


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/New_York"])
def test_its_figures_are_those_of_linux(lab, linux, tmp_path, zone):
    ledger = Ledger(tmp_path)
    for job in range(1, 300):
        ledger.job(job, 1_770_000_000 + job * 40_000, job % 50 + 1, user=f"u{job % 7}")
    question = ["--state-dir", ledger.dir, "--period", "2026-03", "--by", "user,day", "--csv"]
    expected = linux.text(*question, "--timezone", zone)
    assert expected.count("\n") > 50 and lab.report.text(*question, "--timezone", zone) == expected
