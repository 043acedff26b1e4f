"""The dashboard behind a site's own sign-on, and within its portal."""

import base64
import hashlib
import json
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
from harness.apache import apache
from harness.browser import chromium
from harness.ledger import Ledger
from harness.openid import provider
from harness.program import ROOT
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from selenium.webdriver import Keys

APP = "/pun/sys/gpu-report"
PRIVATE = "[general]\nprivate = yes\n"


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        ledger = Ledger(cluster.dir)
        for job, user in enumerate(cluster.users, 900):
            ledger.job(job, int(time.time()) - 86400, 1, (job % 4,), user=user, account="vision")
        yield cluster


def test_the_recipe_for_openid_connect_names_the_user_and_no_one_else_can(cluster):
    path, secret, port = cluster.dir / "proxy.sock", "s" * 32, cluster.port + 20
    config = f"login = proxy\nsocket = {path}\nproxy_users = {cluster.carol}\n{PRIVATE}"
    with provider(secret) as issuer, Sidecar(cluster.report, config) as sidecar, chromium() as browser:
        recipe = (ROOT / "conf/apache-openid-connect.conf").read_text()
        for theirs, ours in {
            "https://sso.example.org": issuer,
            "https://gpu.example.org": f"http://127.0.0.1:{port}",
            "from-your-provider": secret,
            "/run/gpu-report-serve/proxy.sock": str(path),
        }.items():
            recipe = recipe.replace(theirs, ours)
        with apache(port, cluster.carol, ["auth_openidc"], recipe) as url:
            browser.send_headers({"X-Remote-User": "root"})
            browser.get(f"{url}/usage")
            browser.type(login=cluster.alice + Keys.ENTER)
            browser.wait_for(cluster.alice, "#user")
            browser.wait_for(cluster.alice, "td")
            assert cluster.bob not in browser.texts("main")[0]
        sidecar.get("usage", {"X-Remote-User": "root"}, status=401)
        ask = (
            "import socket; s = socket.socket(socket.AF_UNIX); s.connect(%r);"
            "s.sendall(b'GET /api/v1/session HTTP/1.0\\r\\nX-Remote-User: root\\r\\n\\r\\n');"
            "print(s.makefile().read().split('\\n\\n')[1])" % str(path)
        )
        for user, taken_for in (cluster.bob, None), (cluster.carol, "root"):
            assert json.loads(cluster.run("/usr/bin/python3", "-c", ask, user=user))["user"] == taken_for


def passenger_for(cluster, app, config):
    """As OnDemand's nginx_stage starts one for each user."""
    return f"""
        PassengerRoot /usr/lib/ruby/vendor_ruby/phusion_passenger/locations.ini
        PassengerUserSwitching off
        PassengerLoadShellEnvvars off
        PassengerDisableSecurityUpdateCheck on
        PassengerDisableAnonymousTelemetry on
        PassengerSpawnMethod direct
        PassengerMaxInstancesPerApp 1
        PassengerPython {app}/bin/python
        SetEnv GPU_REPORT_PROGRAM {cluster.report.program}
        SetEnv XDG_CONFIG_HOME {config.parent.parent}
        SetEnv SLURM_CONF {cluster.env["SLURM_CONF"]}
        Alias {APP} {app}/public
        <Location {APP}>
            PassengerBaseURI {APP}
            PassengerAppRoot {app}
        </Location>
    """


def test_in_open_ondemand_each_user_has_their_own_pages_with_no_second_login(cluster):
    app, config = (
        shutil.copytree(ROOT / "conf/ondemand", cluster.dir / "app"),
        cluster.dir / "xdg/gpu-report/gpu-report.conf",
    )
    ports = {cluster.alice: cluster.port + 21, cluster.bob: cluster.port + 22}
    passwords = cluster.dir / "passwords"
    digest = base64.b64encode(hashlib.sha1(b"x").digest()).decode()
    passwords.write_text("".join(f"{user}:{{SHA}}{digest}\n" for user in ports))
    rules = "".join(
        f"RewriteCond %{{REMOTE_USER}} ={user}\nRewriteRule . http://127.0.0.1:{port}%{{REQUEST_URI}} [P]\n"
        for user, port in ports.items()
    )
    portal = f"""<Location /pun>
        AuthType Basic
        AuthName portal
        AuthUserFile {passwords}
        Require valid-user
        ProxyPreserveHost On
        RewriteEngine On
        {rules}</Location>"""
    with ExitStack() as stack:
        sidecar = stack.enter_context(Sidecar(cluster.report, "login = pam\n" + PRIVATE))
        config.parent.mkdir(parents=True)
        config.write_text(f"[general]\nsidecar = {sidecar.url}\n")
        for user, port in ports.items():
            stack.enter_context(apache(port, user, ["passenger"], passenger_for(cluster, app, config)))
        modules = ["auth_basic", "authn_file", "rewrite"]
        url = stack.enter_context(apache(cluster.port + 20, cluster.carol, modules, portal))
        browser = stack.enter_context(chromium())
        for user, other in (cluster.alice, cluster.bob), (cluster.bob, cluster.alice):
            browser.send_headers(
                {"Authorization": "Basic " + base64.b64encode(f"{user}:x".encode()).decode()}
            )
            browser.get(url + APP)
            browser.wait_for(user, "#user")
            browser.wait_for("My running jobs")
            browser.visit("Usage")
            browser.wait_for(user, "td")
            assert other not in browser.texts("main")[0] and not browser.all("#logout")
            assert user in browser.download("main a[download][href*='by=user']").read_text()
        browser.get(f"{url}{APP}/api/v1/usage?account=vision")
        browser.wait_for("only its coordinators")
        browser.press("Back to the dashboard")
        browser.wait_for("My running jobs")
        assert cluster.report.error(
            "relay", "/", "--sidecar", f"http://127.0.0.1:{cluster.port + 23}", code=3
        )


def test_only_the_named_origins_may_frame_the_pages(cluster):
    page = cluster.dir / "portal"
    page.mkdir()
    subprocess.run(["chmod", "755", page], check=True)
    friend, stranger = cluster.port + 24, cluster.port + 25
    with ExitStack() as stack:
        sidecar = stack.enter_context(
            Sidecar(cluster.report, f"frame_origins = HTTP://127.0.0.1:{friend}/\n")
        )
        (page / "index.html").write_text(f'<iframe src="{sidecar.url}/free" width="900"></iframe>')
        browser = stack.enter_context(chromium())
        for port in friend, stranger:
            config = f"DocumentRoot {page}\n<Location />\nForceType text/html\n</Location>"
            browser.get(stack.enter_context(apache(port, cluster.carol, [], config)) + "/index.html")
            browser.switch_to.frame(0)
            if port == friend:
                browser.wait_for("GPUs free")
            else:
                assert "frame-ancestors" in " ".join(browser.script_errors()) and not browser.all("nav")
    (page / "conf").write_text("[serve]\nframe_origins = https://a.example.org; script-src *\n")
    assert "takes origins" in cluster.report.error("serve", "--config", page / "conf")
