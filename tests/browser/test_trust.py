"""The pages say what the command line says, of the right cluster, and only while it is true."""

import re
import signal
import time
from urllib.parse import parse_qs, urlparse

import pytest
from harness.accounts import set_password
from harness.browser import chromium
from harness.ledger import Ledger
from harness.program import Reporter, wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from selenium.webdriver import Keys

NOW = int(time.time())
DAY = time.strftime("%F", time.gmtime(NOW - 3 * 86400))
MIDNIGHT = NOW // 86400 * 86400 - 3 * 86400
TARIFF = "[prices]\ncurrency = EUR\n* = 2\n[budget account science]\n2020..{0} = 5000 EUR\n"


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        ledger = Ledger(cluster.dir)
        for account, parent in ("science", "root"), ("vision", "science"):
            ledger.write("sync", kind="account", account=account, parent_account=parent, time=1)
        for job in range(600):
            start, user = MIDNIGHT + job // 4 * 360, cluster.alice if job == 0 else f"u{job % 300}"
            ledger.job(1000 + job, start, 0.1, (job % 4,), user=user, account="vision")
            ledger.measure(1000 + job, start, 0.1, {job % 4: (0.1, 0.05, 10)}, user=user)
        ledger.job(900, MIDNIGHT - 86400, None, node="gpu03", name="lost", slurm={"time_limit": 3600})
        ledger.month = cluster.state / "ledger/aaa" / ledger.month.name
        ledger.month.mkdir(parents=True)
        ledger.write("sync", kind="node", cluster="aaa", node="gpu01", installed={"a100": 4}, time=1)
        ledger.job(1000, MIDNIGHT, 1, user="bob", name="elsewhere", cluster="aaa")
        ledger.job(901, MIDNIGHT - 86400, None, cluster="aaa", slurm={"time_limit": 3600})
        yield cluster


@pytest.fixture(scope="module")
def sidecar(running_cluster):
    config = "login = pam\npublic = yes\nsync_every = 2s\n[general]\nslurm_timeout = 3\n"
    with Sidecar(running_cluster.report, config + TARIFF.format(time.gmtime().tm_year)) as running:
        wait_until(lambda: len(running.get("names").json["nodes"]) > 1, "sync has seen the nodes")
        yield running


@pytest.fixture(scope="module")
def browser(running_cluster, sidecar):
    with chromium() as running:
        running.get(sidecar.url)
        running.press("Log in")
        running.type(user=running_cluster.alice, password=set_password(running_cluster.alice) + Keys.ENTER)
        running.wait_for("My running jobs")
        yield running


def address_of(browser):
    return {name: values[0] for name, values in parse_qs(urlparse(browser.current_url).query).items()}


def test_the_first_pages_have_my_jobs_my_groups_bill_and_the_capacity(cluster, sidecar, browser):
    running = cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", "-Jfirst", user=cluster.alice)
    waiting = cluster.sbatch("--gres=gpu:t4:1", "--mem=1G", user=cluster.alice)
    browser.get(sidecar.url)
    for text in "first", "15 of 19 GPUs free", "4,880.00", "It would start now":
        browser.wait_for(text)
    assert {str(running), str(waiting)} <= set(browser.texts("td a"))
    browser.press(str(waiting))
    browser.wait_for("jobs hold 4 of the 4 GPUs")
    browser.get(f"{sidecar.url}/group?period={DAY[:7]}")
    browser.wait_for("120.00 EUR", "#total")
    assert "science" in browser.texts(".budget b") and len(browser.all("canvas")) == 2
    summary = sidecar.request("GET", browser.link("#summary a[download]").removeprefix(sidecar.url))
    assert f"GPU use of vision in {DAY[:7]}" in summary.text and "120.00" in summary.text
    page = sidecar.request("GET", browser.link(".row-tools a[target]").removeprefix(sidecar.url))
    assert (
        "Statement for vision" in page.text
        and "default-src 'none'" in page.headers["Content-Security-Policy"]
    )
    browser.press("The cluster")
    browser.wait_for("Of capacity", "th")


def test_with_no_login_a_visitor_says_whose_jobs_are_mine(cluster):
    cluster.hold("--gres=gpu:t4:1", "--mem=1G", "-t30", "-Jchosen", user=cluster.alice)
    with Sidecar(cluster.report) as open_to_all, chromium() as visitor:
        visitor.get(f"{open_to_all.url}/mine")
        visitor.wait_for("Choose your user name")
        visitor.keys("[name=user]", cluster.alice, Keys.ENTER)
        visitor.wait_for("chosen", "td")
        assert address_of(visitor)["user"] == cluster.alice


def test_the_fit_form_gives_the_terminals_verdict(cluster, sidecar, browser):
    cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30")
    cluster.sbatch("--gres=gpu:t4:4", "--mem=1G", "-t30")
    reservation = (
        f"create reservation reservation=own nodes=gpu03 users={cluster.alice} start=now duration=60"
    )
    cluster.run("scontrol", *reservation.split())
    for query, texts in {
        "gpus=1&type=t4": ["1 job would be ahead", "limits were not checked"],
        "gpus=60": ["Waiting will not help"],
        "gpus=1&mem=40&time=0.5": ["1 GPU, 40G for 30min"],
        "gpus=1&reservation=own": ["The reservation ends at"],
    }.items():
        browser.get(f"{sidecar.url}/free?{query}")
        for text in texts:
            browser.wait_for(text, "#fit")
    cluster.run("scontrol", "delete", "reservation=own")


def test_a_span_of_time_is_read_by_the_server(sidecar, browser):
    browser.get(f"{sidecar.url}/usage")
    browser.press("Last 3 months")
    wait_until(lambda: browser.all("a[download][href*='since=3mo']"), "it asks for 3mo")


def test_a_verdict_and_a_dialog_follow_the_cluster_and_a_refresh_keeps_the_page(cluster, sidecar, browser):
    browser.resize(360, 500)
    browser.get(f"{sidecar.url}/free?gpus=4&type=t4")
    browser.wait_for("can start now", ".verdict.yes")
    assert (
        browser.execute_script(
            "const c = document.querySelector('code'); return c.getBoundingClientRect().right"
        )
        < 360
    )
    browser.press("Copy")
    browser.wait_for("Copied")
    browser.keys("[name=account]", Keys.CONTROL, "v", Keys.NULL)
    typed, place = browser.one("[name=account]").get_attribute("value"), browser.execute_script(
        "return scrollY"
    )
    job = cluster.hold("--gres=gpu:t4:1", "-Jneedle")
    browser.wait_for("cannot start now", ".verdict.no")
    assert typed.startswith("sbatch ") and browser.switch_to.active_element.get_attribute("value") == typed
    assert abs(browser.execute_script("return scrollY") - place) < 40 < place
    browser.resize(1280, 900)
    for search in "NEEDLE", f"root {job}":
        browser.type(find=search)
        assert browser.texts(".node b") == ["gpu02"]
    browser.click(".node")
    browser.wait_for(f"root ({job})", "dialog")
    cluster.cancel_all()
    wait_until(lambda: "root" not in browser.texts("dialog")[0], "the dialog follows")


def test_a_job_whose_end_was_lost_is_not_running(sidecar, browser):
    for view in "timeline?cluster=aaa&node=gpu01", "job?cluster=aaa&id=901":
        browser.get(f"{sidecar.url}/{view}")
        browser.wait_for("not recorded")
        assert not re.search(r"\brunning\b", browser.texts("main")[0], re.I)


def test_links_keep_their_cluster(cluster, sidecar, browser):
    browser.get(f"{sidecar.url}/free?show=test/gpu01")
    browser.press("Timeline of this node")
    browser.wait_for("test · gpu01", "h2")
    assert "elsewhere" not in browser.texts("main")[0] and address_of(browser)["day"]
    with Sidecar(cluster.report, f"public = yes\n[cluster south]\nurl = {sidecar.url}\n") as hub:
        browser.get(f"{hub.url}/waste?cluster=south&top=1000")
        browser.click("td a[href*='of=test']")
        browser.wait_for(cluster.alice, ".facts")
        assert address_of(browser)["cluster"] == "south" and "elsewhere" not in browser.texts("main")[0]


def test_filters_and_typed_text_outlast_page_cluster_theme_and_language(sidecar, browser):
    browser.get(f"{sidecar.url}/usage?account=science&period={DAY[:7]}&type=a100")
    browser.press("u10")
    wanted = {"account": "science", "period": DAY[:7], "type": "a100", "user": "u10"}
    for label in "Faults", "Waste", "test", "Dark", "Light", "中文", "English", "Usage":
        (browser.visit if label in ("Faults", "Waste", "Usage") else browser.press)(label)
        assert wanted.items() <= address_of(browser).items()
    browser.visit("Free now")
    browser.type(mem="12")
    browser.press("中文")
    browser.press("English")
    browser.wait_for("GPUs free")
    assert browser.one("[name=mem]").get_attribute("value") == "12"


def test_every_list_has_a_way_on(sidecar, browser):
    for view, rows in (
        (f"timeline?cluster=test&node=gpu01&day={DAY}", 600),
        ("waste", 600),
        ("usage?sort=-start", 600),
    ):
        browser.get(f"{sidecar.url}/{view}")
        wait_until(lambda: browser.all("td a"), "it is listed")
        while (shown := len(browser.all("td a[href^=job]"))) < rows:
            browser.press("Show more")
            wait_until(lambda: len(browser.all("td a[href^=job]")) > shown, "more are listed")
    browser.click("[name=user]")
    browser.execute_script("document.querySelector('#user-list').scrollTop = 1e6")
    wait_until(lambda: len(browser.all("#user-list li")) > 300, "all users are listed")
    for search, account in ("scie", "science"), ("vis", "vision"):
        browser.keys("[name=account]", search, Keys.ENTER)
        assert address_of(browser)["account"] == account


def test_neighbouring_jobs_differ_in_colour(sidecar, browser):
    browser.get(f"{sidecar.url}/timeline?cluster=test&node=gpu01&day={DAY}")
    browser.one(".job")
    lanes = browser.execute_script(
        "return [...document.querySelectorAll('.lane')].map(l => [...l.children].map(j => getComputedStyle(j).backgroundColor))"
    )
    assert [len(lane) for lane in lanes] == [150] * 4
    assert all(a != b for line in [*lanes, *zip(*lanes)] for a, b in zip(line, line[1:]))


def test_chinese_pages_have_no_english_sentence_and_no_error_names_a_flag(cluster, sidecar, browser):
    cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", user=cluster.alice)
    cluster.sbatch("--gres=gpu:t4:2", "--mem=1G", user=cluster.alice)
    cluster.sbatch("--gres=gpu:1", "--hold", user=cluster.alice)
    wait_until(lambda: len(sidecar.get("pending").json["pending"]) == 2, "they are pending")
    views = [
        "mine",
        "group",
        "cluster",
        "pending",
        "allocation",
        "usage?months=12&by=node",
        "demand",
        "timeline",
        "waste",
        "faults",
        "failures",
        "job?id=1000",
        "job?id=77",
        "job?id=x",
    ]
    views += [
        f"free?gpus={query}"
        for query in ("1&type=t4", "60", "9", "1&mem=x", "1&time=x", "1&cpus=0", "1&type=x")
    ]
    views += [
        "usage?user=nobody-here",
        "usage?from=2026-02-01&to=2026-01-01",
        "usage?nodelist=[",
        "usage?qos=x",
    ]
    for language, wrong in ("中文", r"\b[a-z]+ [a-z]+ [a-z]+\b|--[a-z]"), ("English", r"--[a-z]"):
        browser.press(language)
        for view in views:
            browser.get(f"{sidecar.url}/{view}")
            browser.one("#fit p" if "gpus=" in view else "main :is(.card, .notice, .nothing, p)")
            wait_until(lambda: not browser.all("[aria-busy]"), "it has loaded")
            text = re.sub(r"`.*?`|(sbatch|scontrol) .*", "", browser.texts("main")[0])
            assert not re.search(wrong, text), (view, re.findall(rf".*(?:{wrong}).*", text))
    reply = sidecar.get("free", mem="x", status=400).json
    assert (reply["code"], reply["arguments"][1]) == ("cannot_read_write_size_above", "'x'")


def test_the_servers_warnings_errors_and_statements_follow_the_stored_language(sidecar):
    with chromium() as browser:
        browser.get(sidecar.url)
        browser.execute_script("localStorage.setItem('language', 'zh-CN')")
        browser.get(f"{sidecar.url}/usage?period=2001-01")
        browser.wait_for("期间未读取 test 的 Slurm 记录", ".notice")
        assert browser.one("html").get_attribute("lang") == "zh-CN"
        browser.get(f"{sidecar.url}/group?account=science&period={DAY[:7]}")
        assert "lang=zh&reader=page" in browser.link("a[target]")
        browser.get(f"{sidecar.url}/free?gpus=1&mem=x")
        browser.wait_for("无法识别", "#fit .notice")
        browser.press("English")
        browser.wait_for("cannot read Memory 'x'", "#fit .notice")
        assert browser.one("html").get_attribute("lang") == "en"


@pytest.mark.parametrize(
    "complete, estimate, left, shown",
    [
        (True, False, 0.01, "<0.1"),
        (False, False, 0.01, "<0.1"),
        (False, True, 0.01, "~0"),
        (False, False, 5, "≤5.0"),
    ],
)
def test_what_is_left_of_a_budget_has_one_mark(sidecar, browser, complete, estimate, left, shown):
    budget = {"unit": "GPU-hours", "limit": 10, "used": 10 - left, "committed": 0, "left": left}
    browser.get(sidecar.url)
    figures = browser.execute_async_script(
        "const [budget, done] = arguments;"
        "import('/static/budgets.js').then(({ budgetsCard }) =>"
        "  done([...budgetsCard([budget]).querySelectorAll('dd')].map((cell) => cell.textContent)))",
        {**budget, "complete": complete, "estimate": estimate},
    )
    assert figures[2] == shown


def test_an_outage_of_the_login_host_locks_no_one_out(cluster, browser):
    config = f"login = ssh\nlogin_host = 127.0.0.1\nssh_options = -F /dev/null -p {cluster.port + 9}\n"
    with Sidecar(Reporter(), config) as sidecar:
        assert {sidecar.post("login", {"user": "alice", "password": "x"}).status for _ in range(35)} == {503}
        browser.get(sidecar.url)
        browser.type(user="alice", password="x" + Keys.ENTER)
        browser.wait_for("cannot be checked now")


def test_nothing_stays_green_when_slurm_or_the_sidecar_stops_answering(running_cluster, sidecar, browser):
    browser.get(f"{sidecar.url}/free?gpus=1")
    browser.wait_for("can start now", ".verdict.yes")
    sidecar.process.send_signal(signal.SIGSTOP)
    try:
        browser.one("main.outdated")
    finally:
        sidecar.process.send_signal(signal.SIGCONT)
    running_cluster.kill("slurmctld", signal.SIGTERM)
    browser.wait_for("has stopped answering", ".verdict:not(.yes)")
