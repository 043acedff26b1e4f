"""A page says no more than it knows, keeps a user's place, and has no dead end."""

import itertools
import signal
import time
from contextlib import ExitStack

import pytest
from harness.accounts import set_password
from harness.browser import chromium
from harness.ledger import Ledger
from harness.program import wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from selenium.webdriver import Keys

NOW = int(time.time())
YEAR, QUARTER = divmod(time.gmtime(NOW).tm_year * 4 + (time.gmtime(NOW).tm_mon - 1) // 3 - 2, 4)
CLOSED, MONTH = f"{YEAR}-Q{QUARTER + 1}", f"{YEAR}-{QUARTER * 3 + 2:02}"
LIMITS = "AccountingStorageEnforce=limits\nAccountingStorageTRES=gres/gpu"
PRICES = "[prices]\ncurrency = EUR\n* = 2\ncpu = 0.5\n"
HOMES = {
    "Mine": ["Free now", "Pending", "Allocation"],
    "My group": ["Usage", "Waste", "Failures"],
    "The cluster": ["Demand", "Timeline", "Faults"],
}


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf=LIMITS, database="") as cluster:
        alice, bob, carol = cluster.users
        cluster.manage(
            "add account aaa,zoo",
            "add account vision GrpTRESMins=gres/gpu=60000 GrpTRES=gres/gpu=16",
            f"add user {alice},{bob} account=vision",
            f"add user {carol} account=aaa",
            f"add coordinator account=zoo names={carol}",
        )
        cluster.passwords = {user: set_password(user) for user in cluster.users}
        ledger = Ledger(cluster.dir)
        ledger.begin_recording(f"{YEAR}-01-01T00:00:00+00:00")
        for job in range(14):
            start = f"{MONTH}-10T{job:02}:00:00+00:00"
            ledger.job(500 + job, start, 1, user=alice, account="vision", type=f"kind{job}")
        cpu_job = {"start": NOW - 9000, "end": NOW - 5400, "cpus": 100, "state": "COMPLETED"}
        ledger.write("sync", kind="run", job=600, user=alice, account="vision", time=NOW, slurm=cpu_job)
        for job, user, minutes in (601, alice, 125), (602, bob, 175):
            ledger.job(
                job,
                NOW - 9000,
                1,
                (job % 4,),
                user=user,
                account="vision",
                slurm={"since_submit": 60 * minutes},
            )
            ledger.measure(job, NOW - 9000, 1, {job % 4: (1, 0.5, 10)}, user=user)
        yield cluster


@pytest.fixture(scope="module")
def sidecar(running_cluster):
    with Sidecar(running_cluster.report, f"login = pam\nsync_every = 2s\n{PRICES}") as running:
        yield running


@pytest.fixture(scope="module")
def any_browser():
    with chromium() as running:
        yield running


@pytest.fixture
def browser(running_cluster, sidecar, any_browser):
    any_browser.resize(1280, 900)
    log_in(any_browser, sidecar, running_cluster, running_cluster.alice)
    return any_browser


def log_in(browser, sidecar, cluster, user):
    browser.get(f"{sidecar.url}/healthz")
    browser.delete_all_cookies()
    browser.get(sidecar.url)
    browser.type(user=user, password=cluster.passwords[user] + Keys.ENTER)
    browser.wait_for(user, "#user")
    browser.wait_for("Mine", "h1")


def boxes(browser, selector, within="html"):
    return browser.execute_script(
        "return [...document.querySelector(arguments[1]).querySelectorAll(arguments[0])]"
        ".map(e => e.getBoundingClientRect().toJSON())",
        selector,
        within,
    )


def test_three_homes_and_their_pages_each_take_one_line_at_any_width(browser):
    for width, language in itertools.product((320, 760, 1280), ("中文", "English")):
        browser.resize(width, 800)
        browser.press(language)
        for home in range(3):
            browser.click(f".homes a:nth-child({home + 1})")
            browser.one(f".homes a:nth-child({home + 1})[aria-current]")
            for row in ".homes a", ".pages a":
                tabs = boxes(browser, row)
                assert len({tab["top"] for tab in tabs}) == 1 and tabs[-1]["right"] <= width
    for home, pages in HOMES.items():
        browser.press(home)
        assert browser.texts(".pages a") == ["Overview", *pages]


def test_on_a_phone_no_cell_is_off_the_screen_and_the_answer_comes_first(cluster, sidecar, browser):
    cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", user=cluster.bob)
    cluster.sbatch("--gres=gpu:t4:1", "--mem=1G", "-t30", user=cluster.alice)
    browser.resize(360, 740)
    for view, answer in ("pending", "Expected start"), ("allocation", "Left"), ("waste", "Idle GPU-hours"):
        browser.get(f"{sidecar.url}/{view}")
        browser.one(f"td[data-label='{answer}']")
        assert max(cell["right"] for cell in boxes(browser, "td")) <= 360
        row = boxes(browser, "td", within="tbody tr")
        places = sorted((cell["top"], cell["left"]) for cell in row if cell["width"])
        wanted = boxes(browser, f"td[data-label='{answer}']")[0]
        assert places.index((wanted["top"], wanted["left"])) == 1


def test_figures_are_those_of_the_terminal_and_of_the_page_that_led_there(cluster, sidecar, browser):
    browser.get(f"{sidecar.url}/demand?by=user&since=24h")
    for text in "2h 5min", "2h 55min":
        browser.wait_for(text, "td")
    browser.wait_for("Peak queued", "th")
    browser.get(f"{sidecar.url}/group?since=24h&state=FAILED")
    browser.wait_for(cluster.alice, "td")
    cost = next(row for row in browser.texts("tbody tr") if row.startswith(cluster.alice)).split()[2]
    browser.press(cluster.alice)
    browser.wait_for("Usage", "h1")
    browser.wait_for(cost, ".tiles dd")
    assert float(cost.lstrip("≥~")) > 50


def test_my_jobs_have_each_type_and_their_state(cluster, sidecar, browser):
    mixed = cluster.hold("-w", "gpu02", "--gres=gpu:v100:2,gpu:t4:1", "--mem=1G", "-t30", user=cluster.alice)
    browser.wait_for("2 v100, 1 t4", "td")
    cluster.run("scontrol", "suspend", mixed)
    browser.wait_for("SUSPENDED", "td")
    assert "%" not in browser.texts("tbody tr")[0]


def test_the_fit_form_reads_hours_and_filters_no_other_page(sidecar, browser):
    for typed, meant in ("2:00", "02:00:00"), ("1:30:15", "01:3"), (".5", "00:30:00"):
        browser.get(f"{sidecar.url}/free?gpus=1&time={typed}")
        browser.wait_for(f"--time={meant}", "#fit code")
    browser.get(f"{sidecar.url}/usage?qos=normal")
    browser.visit("Free now")
    browser.click("option[value=v100]")
    browser.press("Find room")
    browser.wait_for("v100", "#fit code")
    assert "qos" not in browser.current_url
    browser.visit("Pending")
    assert browser.current_url.endswith("pending?qos=normal")


def test_the_next_user_begins_afresh(cluster, sidecar, browser):
    for leave in lambda: browser.press("Log out"), lambda: (browser.delete_all_cookies(), browser.refresh()):
        log_in(browser, sidecar, cluster, cluster.alice)
        browser.get(f"{sidecar.url}/usage?user={cluster.alice}&type=a100")
        browser.one("td")
        leave()
        browser.wait_for("Log in with your cluster account")
        browser.type(user=cluster.bob, password=cluster.passwords[cluster.bob] + Keys.ENTER)
        browser.wait_for("My running jobs")
        assert not browser.all("nav a[href*='a100']")


def test_a_refresh_keeps_the_selection_and_a_fix_can_be_copied(cluster, sidecar, browser):
    job = cluster.sbatch("--gres=gpu:1", "-t30", "--hold", user=cluster.alice)
    cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", user=cluster.bob)
    cluster.sbatch("--gres=gpu:t4:1", "--mem=1G", "-t30", user=cluster.alice)
    browser.visit("Pending")
    browser.wait_for("It would start now")
    assert f"scontrol release {job}" in browser.texts(".command code")
    line = browser.execute_script(
        "window.code = document.querySelector('td code'); getSelection().selectAllChildren(code); return code.textContent"
    )
    wait_until(lambda: not browser.execute_script("return code.isConnected"), "it is drawn anew")
    assert browser.execute_script("return getSelection().toString()").split() == line.split()


def test_back_closes_a_dialog_and_the_focus_stays(sidecar, browser):
    browser.get(f"{sidecar.url}/free")
    for close in browser.back, lambda: browser.press("Close"):
        browser.click("[data-key='test/gpu02']")
        browser.one("dialog[open]")
        close()
        wait_until(
            lambda: not browser.all("dialog") and browser.current_url.endswith("/free"), "it has closed"
        )
        assert browser.switch_to.active_element.get_attribute("data-key") == "test/gpu02"
    wait_until(lambda: not browser.execute_script("return history.state"), "its step is taken back")
    browser.back()
    browser.wait_for("Mine", "h1")


def test_statements_are_whole_named_and_those_that_were_closed(cluster, sidecar, browser):
    cluster.report.run("bill", "--period", CLOSED, "--close", "--force", "--config", sidecar.dir / "conf")
    browser.get(f"{sidecar.url}/group?period={CLOSED}")
    browser.one("#total")
    assert len(browser.all("td[data-label=Amount]")) >= 14
    assert browser.execute_script(
        "return [...document.querySelectorAll('.scrolls')].every(e => e.scrollHeight <= e.clientHeight + 1)"
    )
    periods = [text.split()[0] for text in browser.texts("td[data-label=Period]")]
    assert CLOSED in periods and MONTH not in periods
    link = f"a[download][href*='bill'][href*='{CLOSED}'][href*=csv]"
    assert browser.download(link).name == f"gpu-report-bill-vision-{CLOSED}.csv"
    browser.execute_script("document.querySelector(arguments[0]).href += '&nonsense=1'", link)
    browser.click(link)
    browser.wait_for("nonsense", "dialog .notice.bad")
    browser.press("Close")
    browser.delete_all_cookies()
    browser.click(link)
    browser.wait_for("Log in with your cluster account")
    browser.get(f"{sidecar.url}/api/v1/bill?format=html")
    browser.press("Back to the dashboard")
    browser.wait_for("Log in with your cluster account")


def test_a_member_is_told_first_that_the_figures_are_only_theirs(cluster, any_browser):
    with Sidecar(cluster.report, "login = pam\n[general]\nprivate = yes\n") as private:
        log_in(any_browser, private, cluster, cluster.alice)
        for view in "usage", "waste", "failures", "demand", "cluster":
            any_browser.get(f"{private.url}/{view}")
            any_browser.wait_for("Only yours", ".limited")
            assert boxes(any_browser, ".limited")[0]["top"] < 300
        any_browser.one("td")
        assert "capacity" not in " ".join(any_browser.texts("h2, th"))


def test_of_two_clusters_only_the_silent_one_is_marked_and_it_promises_nothing(cluster, sidecar, any_browser):
    browser = any_browser
    with ExitStack() as stack:
        south = stack.enter_context(Cluster(name="south", conf=LIMITS, database="", plugin=False))
        south.manage("add account vision GrpTRES=gres/gpu=9", f"add user {south.alice} account=vision")
        south.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", user=south.alice)
        south.sbatch("--gres=gpu:t4:1", "--mem=1G", "-t30", user=south.alice)
        peer = stack.enter_context(Sidecar(south.report, "[general]\nslurm_timeout = 2\n"))
        hub = stack.enter_context(
            Sidecar(cluster.report, f"[general]\nprivate = no\n[cluster south]\nurl = {peer.url}\n")
        )
        browser.get(f"{hub.url}/pending")
        browser.wait_for("It would start now")
        peer.process.send_signal(signal.SIGTERM)
        browser.wait_for("stale", "td")
        browser.wait_for("Partly stale", "#age")
        assert "would start" not in browser.texts("main")[0] and browser.texts(
            "td[data-label='Expected start']"
        ) == ["?"]
        browser.get(f"{hub.url}/allocation?account=vision")
        browser.wait_for("south: ", "tr.stale")
        browser.wait_for("test: ", "tr:not(.stale)")
        for view in "allocation?account=vision&", "pending?", "free?", "cluster?":
            browser.get(f"{hub.url}/{view}cluster=test")
            browser.wait_for("Live", "#age")
            assert "south" not in " ".join(browser.texts("td, h2"))
        browser.get(f"{hub.url}/timeline?cluster=south")
        browser.one(".notice.bad")
        browser.press("All recorded here")
        browser.wait_for("test · gpu01", "h2")


def test_the_age_of_an_allocation_is_that_of_its_limits(cluster):
    with Sidecar(cluster.report, poll="2s") as own:

        def age(route):
            return int(own.get(route, account="vision").headers["X-Data-Age"])

        wait_until(lambda: age("allocation") >= age("pending") + 3, "the limits are older than the jobs")


def test_a_coordinator_with_no_jobs_has_their_account_also_without_the_controller(
    running_cluster, any_browser
):
    cluster, browser = running_cluster, any_browser
    config = "login = pam\n[general]\nslurm_timeout = 2\n"
    for private, stopped in ("no", None), ("yes", None), ("yes", "slurmctld"), ("yes", "slurmdbd"):
        if stopped:
            cluster.kill(stopped, signal.SIGTERM)
        with Sidecar(cluster.report, f"{config}private = {private}\n") as own:
            log_in(browser, own, cluster, cluster.carol)
            browser.press("My group")
            if stopped == "slurmdbd":
                browser.wait_for("it is unknown which accounts you coordinate")
            else:
                assert browser.one("[name=account]").get_attribute("value") == "zoo"
