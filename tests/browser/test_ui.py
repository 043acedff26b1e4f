import json
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from harness.browser import chromium
from harness.program import wait_until
from harness.hosts import new_lab
from harness.sidecar import Sidecar
from harness.wine import ON_WINDOWS


@pytest.fixture
def lab():
    with new_lab() as made:
        yield made


def test_the_link_lets_in_one_browser_once(lab):
    with Sidecar(lab.report, verb=("ui",)) as ui:
        link = ui.printed_url.removeprefix(ui.url)
        assert "Set-Cookie" not in ui.request("GET", "/?token=wrong").headers
        for route in "free", "hosts/servers", "/metrics":
            ui.get(route, status=401)
        assert ui.post("hosts/servers/add", {"alias": "a", "hostname": "h"}).status == 401
        session = {"Cookie": ui.request("GET", link).headers["Set-Cookie"].split(";")[0]}
        assert ui.get("hosts/servers", session).json == {"servers": []}
        assert "Set-Cookie" not in ui.request("GET", link).headers
        assert (
            ui.post(
                "hosts/servers/add",
                {"alias": "a", "hostname": "h"},
                {**session, "Origin": "http://127.0.0.1:1"},
            ).status
            == 403
        )
        ui.get("hosts/servers", {**session, "Host": "other.example.org"}, status=403)
    assert "loopback only" in lab.report.error("ui", "--listen", "0.0.0.0:0")


def test_a_server_is_added_trusted_used_and_removed_with_no_terminal(lab):
    server = lab.add("lab1", with_password=True, gpus=2)
    lab.list.unlink()
    (lab.dir / "known_hosts").unlink()
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.wait_for("no server is listed yet")
        browser.press("Servers")
        browser.wait_for("No servers yet")
        browser.press("Add a server")
        browser.click("option[value=password]")
        browser.type(alias="lab1", hostname="127.0.0.1", port="x", user=server.user, password=server.password)
        browser.press("Save")
        browser.wait_for("the port must be", "dialog")
        browser.type(port=str(server.port))
        browser.press("Save")
        browser.press("Check its host key")
        browser.wait_for("SHA256:", "dialog")
        browser.press("Trust")
        browser.wait_for("2 of 2 free", "#servers")

        browser.press("Edit")
        browser.type(shared_dir="/data")
        browser.press("Save")
        browser.visit("Queue")
        browser.press("Install")
        browser.wait_for("No jobs yet")
        browser.type(command="echo '<b>one</b>'\nsleep 100")
        browser.press("Add")
        browser.wait_for("waiting", "#queue td")
        browser.press("Start the queue")
        browser.press("Log")
        browser.wait_for("<b>one</b>", "dialog pre")
        browser.press("Close")
        browser.visit("Free now")
        browser.wait_for(server.user, ".gpu-rows")
        browser.visit("Usage")
        browser.wait_for(server.user, "td")
        browser.visit("Queue")
        browser.press("Cancel")
        browser.press("Cancel the job")
        browser.wait_for("cancelled", "#queue td")

        (entry,) = json.loads(lab.list.read_text())
        assert (entry.get("password"), entry["shared_dir"]) == (
            None if ON_WINDOWS else server.password,
            "/data",
        )
        listing = browser.execute_async_script(
            "fetch('api/v1/hosts/servers').then(r => r.text()).then(arguments[0])"
        )
        assert "lab1" in listing and server.password[:16] not in listing + ui.log
        browser.press("Servers")
        browser.press("Remove")
        browser.click("dialog button.main")
        browser.wait_for("No servers yet")


def test_chinese_follows_the_browser_and_has_a_switch(lab):
    lab.add("lab1").gpus.set(0, {"pstate": "[GPU requires reset]"})
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium("zh-CN") as browser:
        browser.get(ui.printed_url)
        browser.wait_for("3 块空闲，共 4 块 GPU")
        browser.wait_for("nvidia-smi 报告", "td")
        assert len(browser.all("#map .sick")) == 1
        browser.resize(360, 740)
        for view, text in ("free", "分布图"), ("servers", "密钥"), ("environments", "源服务器"), ("queue", "安装"):
            browser.get(f"{ui.url}/{view}")
            browser.wait_for(text)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        browser.press("English")
        browser.refresh()
        browser.wait_for("This server has no queue yet")


def test_a_changed_host_key_is_replaced_and_a_running_job_is_listed_among_hundreds(lab):
    server = lab.add("lab1", gpus=2)
    for words in ["install"], ["add", "sleep 100"], ["start"]:
        lab.report.run("queue", "lab1", *words)
    server.run(
        "cd .gpuq-runner/*/jobs; until [ -e *1/claim ]; do sleep 0.1; done; for job in {00000002..00000260}; do"
        " mkdir ../new; cp 00000001/spec ../new; echo cancelled >../new/claim; mv ../new $job; done"
    )
    lab.disconnect()
    (lab.dir / "known_hosts").write_text(f"[127.0.0.1]:{lab.port} {(lab.dir / 'user_key.pub').read_text()}")
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.press("Servers")
        browser.wait_for("its host key has changed", "#servers")
        browser.press("Check its host key")
        browser.wait_for("intercepts", "dialog")
        browser.press("Replace the key")
        browser.wait_for("1 of 2 free", "#servers")
        browser.visit("Queue")
        browser.wait_for("running", "#queue tbody tr:first-child")
        browser.press("Cancel")
        browser.wait_for("It is running", "dialog")
        assert lab.report.json("queue", "lab1", "status")["jobs"][0]["state"] == "running"
        browser.press("Cancel the job")
        wait_until(
            lambda: lab.report.json("queue", "lab1", "status")["jobs"][0]["state"] == "cancelled", "it ends"
        )


def test_typed_text_outlasts_the_language_and_a_click_outside_and_gpus_have_indices(lab):
    lab.add("lab1", gpus=2)
    lab.report.run("queue", "lab1", "install")
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.one(".gpu-rows")
        assert browser.texts(".gpu-rows [title=Index]") == ["0", "1"]
        browser.press("Servers")
        browser.press("Add a server")
        browser.type(alias="half typed")
        ActionChains(browser).move_to_element(browser.one("dialog")).move_by_offset(-550, 0).click().perform()
        if not browser.all("dialog[open]"):
            browser.press("Add a server")
        assert browser.one("[name=alias]").get_property("value") == "half typed"
        browser.press("Close")
        browser.visit("Queue")
        browser.wait_for("No jobs yet")
        browser.type(command="python train.py")
        browser.press("中文")
        browser.wait_for("命令")
        assert browser.one("[name=command]").get_property("value") == "python train.py"
        browser.get(f"{ui.url}/free")
        browser.one(".gpu-rows [title*=编号]")


def test_an_edit_saves_only_what_was_changed_in_it(lab):
    server = lab.add("lab1", with_password=True)
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.visit("Servers")
        browser.press("Edit")
        browser.keys("[name=login]", Keys.HOME)
        browser.type(shared_dir="/abandoned" + Keys.ESCAPE)
        wait_until(lambda: not browser.all("dialog"), "it has closed")
        browser.press("Edit")
        lab.report.run("servers", "edit", "lab1", "--conda-root", "/newer")
        browser.type(identity_file="/typed" + Keys.ENTER)
        wait_until(lambda: "/typed" in lab.list.read_text(), "it is saved")
        (entry,) = json.loads(lab.list.read_text())
        assert (entry["conda_root"], entry.get("shared_dir", "")) == ("/newer", "")
        assert entry["password"] == server.password
        browser.wait_for("4 of 4 free", "#servers")


def test_a_job_is_added_once_listed_as_pending_and_its_log_is_readable(lab):
    lab.add("lab1", gpus=1)
    lab.report.run("queue", "lab1", "install")
    # As tqdm draws a bar within a bar.
    bars = r"""for e in 1 2 3; do printf '\repoch %s' $e; for s in {1..50}; do printf '\n\r step %s\033[A' $s; done; done"""
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.visit("Queue")
        browser.wait_for("No jobs yet")
        browser.type(command=f"echo begun; {bars}; printf '\\n\\nover\\n'")
        ActionChains(browser).double_click(browser.one("form button")).perform()
        browser.wait_for("Added as job 1", "[role=status]")
        browser.press("Add")
        browser.visit("Pending")
        browser.wait_for("the queue is stopped", "td")
        assert len(browser.all("tbody tr")) == 1 and "No such" not in browser.texts("main")[0]
        browser.press("lab1 1")
        browser.press("Start the queue")
        browser.press("Log")
        browser.wait_for("over", "dialog pre")
        assert browser.texts("dialog pre") == ["begun\nepoch 3\n step 50\nover\n"]
        whole = browser.download("dialog a")
        assert whole.name == "lab1-job-1.log" and whole.read_bytes().count(b"step") == 150


def test_in_chinese_no_word_of_ours_is_english(lab):
    servers = [lab.add(alias, gpus=1) for alias in ("s1", "s2")]
    for words in (
        ["install"],
        ["add", "true"],
        ["add", "false"],
        ["add", "sleep 99"],
        ["add", "true"],
        ["start"],
    ):
        lab.report.run("queue", "s1", *words)
    wait_until(lambda: lab.report.json("queue", "s1", "status")["jobs"][2]["start"], "the third runs")
    servers[1].stop()
    theirs = r"gpu-report( sample)?|English|GPU|CPU|QOS|CSV|GiB|GB|UTC|Unix|Slurm|conda|ssh|true|false|sleep|root|grt\w+|（ssh: .*）"
    views = (
        "free",
        "free?show=s1/s1",
        "pending",
        "usage?by=state&sort=-start",
        "job?id=2&cluster=s1",
        "servers",
    )
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium("zh-CN") as browser:
        browser.get(ui.printed_url)
        for view in *views, "queue", "environments", "waste", "failures", "timeline", "allocation", "faults":
            browser.get(f"{ui.url}/{view}")
            browser.one(
                "dialog td" if "show" in view else "main :is(td, .nothing, .notice, .facts, .faint, .fields)"
            )
            text = re.sub(rf"`.*?`|{theirs}", "", browser.texts("body")[0], flags=re.I)
            assert not re.findall(r".*[A-Za-z]{3}.*", text), view
        browser.get(f"{ui.url}/usage")
        # Seconds of use, while one server's history is out of reach.
        browser.wait_for(">0")
        assert "≥<" not in browser.texts("main")[0]
