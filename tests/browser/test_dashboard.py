import csv
import io
import json
import time
from datetime import date, timedelta

import pytest
from harness.accounts import set_password
from harness.browser import chromium
from harness.ledger import Ledger
from harness.program import epoch, wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster
from selenium.webdriver import ActionChains, Keys

HOSTILE = "<script>document.title='x'</script><img src=x onerror=alert(1)>"
DAY = date.fromtimestamp(time.time()) - timedelta(10)


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster() as cluster:
        ledger, start = Ledger(cluster.dir), epoch(f"{DAY}T02:00:00+00:00")
        ledger.begin_recording(f"{DAY}T00:00:00+00:00")
        ledger.synced(start - 7200, int(time.time()))
        ledger.job(
            9001,
            start,
            4,
            (0, 1),
            user="alice",
            account="vision",
            name=HOSTILE,
            slurm={"since_submit": 7200},
        )
        ledger.measure(9001, start, 4, {0: (4, 3, 20), 1: (4, 0, 80)})
        ledger.job(9002, start + 6 * 3600, 6, gpus=(3,), user="bob", account="speech", cpus=2, name="=cmd()")
        ledger.write(
            "sync",
            kind="run",
            job=9003,
            user="bob",
            time=start,
            slurm={"start": start, "end": start + 3600, "cpus": 100, "state": "COMPLETED"},
        )
        fault = {
            "kind": "ecc",
            "text": "3 uncorrectable <b>errors",
            "uuid": "GPU-1",
            "slurm_index": 1,
            "since": start + 60,
        }
        times = {"drained": start + 60, "cleared": start + 7260, "resumed": start + 7260}
        (cluster.state / "faults/test").mkdir(parents=True)
        (cluster.state / "faults/test/gpu01.json").write_text(
            json.dumps({"v": 1, "cluster": "test", "node": "gpu01", "faults": [{**fault, **times}]})
        )
        yield cluster


@pytest.fixture(scope="module")
def sidecar(running_cluster):
    with Sidecar(
        running_cluster.report, "login = pam\npublic = yes\nsync_every = 1s\n[general]\nslurm_timeout = 3\n"
    ) as running:
        wait_until(lambda: running.get("names").json["nodes"], "sync has seen the nodes")
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def plotted(browser):
    script = "return [...document.querySelectorAll('.chart:not([hidden]) canvas')].map(c => Chart.getChart(c).data)"
    script += ".flatMap(d => d.datasets.map(s => s.data[d.labels.indexOf(arguments[0])]))"
    return browser.execute_script(script, str(DAY))


def test_free_now_refreshes_itself_and_keeps_job_names_text(cluster, sidecar, browser):
    browser.get(sidecar.url)
    browser.wait_for("19 of 19 GPUs free")
    browser.wait_for("Live", "#age")
    job = cluster.hold("-w", "gpu01", "--gres=gpu:3", "-J", HOSTILE, user=cluster.alice)
    cluster.update("NodeName=gpu03", "State=drain", "Reason=<b>fan</b>")
    browser.wait_for("13 of 19 GPUs free")
    browser.wait_for("drained: <b>fan</b>", "td")
    assert [len(browser.all(f"#map .{status}")) for status in ("free", "used", "unavailable")] == [13, 3, 3]
    browser.keys(".node", Keys.ENTER)
    browser.wait_for(f"{cluster.alice} ({job})", "dialog")
    assert HOSTILE in browser.texts("dialog td") and not browser.all("main img, dialog img, td b")
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    browser.type(find=cluster.alice)
    assert browser.texts(".node b") == ["gpu01"]
    cluster.update("NodeName=gpu03", "State=resume")


def test_the_fit_form_has_its_own_url(cluster, sidecar, browser):
    browser.get(sidecar.url)
    browser.wait_for("19 of 19")
    browser.type(gpus="6", time="8h" + Keys.ENTER)
    browser.wait_for("--gres=gpu:v100:6", "#fit")
    browser.refresh()
    browser.wait_for("--time=", "#fit")
    browser.type(gpus="60" + Keys.ENTER)
    browser.wait_for("cannot start now", "#fit")
    browser.type(mem="lots" + Keys.ENTER)
    browser.wait_for("cannot read Memory 'lots'", "#fit")


def test_usage_by_keyboard_with_plots_table_and_csv(sidecar, browser):
    browser.get(f"{sidecar.url}/usage?from={DAY}&to={DAY}")
    wait_until(lambda: plotted(browser) == [3, 10, 14, 44], "everyone's day is plotted")
    browser.press("Peak at one time")
    assert plotted(browser) == [2, 8, 14, 44]
    browser.press("All jobs")
    wait_until(lambda: plotted(browser) == [2, 108, 14, 144], "the job with no GPU counts")
    browser.keys("[name=account]", "visi", Keys.ENTER)
    wait_until(lambda: plotted(browser) == [2, 8, 8, 32], "one account is plotted")
    assert "account=vision" in browser.current_url
    assert browser.texts("tbody")[1].split() == [str(DAY), "1", "2", "2", "8", "8", "8.0", "32.0"]
    link = browser.all("a[download]")[1].get_attribute("href").removeprefix(sidecar.url)
    (row,) = csv.DictReader(io.StringIO(sidecar.request("GET", link).text))
    assert (row["day"], row["gpu_hours"], row["summed_cpus"]) == (str(DAY), "8", "8")
    browser.back()
    wait_until(lambda: plotted(browser) == [2, 108, 14, 144], "Back undoes the choice")
    browser.press("Last 12 months")
    browser.wait_for("recording began")
    browser.get(f"{sidecar.url}/usage?from=2020-01-01&to=2020-01-31")
    browser.wait_for("The history of this time is missing.")
    quiet = DAY + timedelta(5)
    browser.get(f"{sidecar.url}/usage?from={quiet}&to={quiet}")
    browser.wait_for("No GPU jobs ran in this time.")


def test_plots_stay_until_the_next_ones_replace_them(sidecar, browser):
    browser.get(f"{sidecar.url}/usage?from={DAY}&to={DAY}")
    wait_until(lambda: plotted(browser) == [3, 10, 14, 44], "everyone's day is plotted")
    with browser.slow_network(600):
        browser.press("All jobs")
        assert browser.all("[aria-busy]") and plotted(browser) == [3, 10, 14, 44]
    browser.click("[name=by] [value=account]")
    wait_until(lambda: plotted(browser) == [3, 110, 14, 144], "the last choice is plotted")
    assert browser.execute_script("return Object.keys(Chart.instances).length") == len(browser.all("canvas"))


def test_the_timeline_puts_each_job_on_its_gpus(sidecar, browser):
    browser.get(f"{sidecar.url}/timeline?node=gpu01&day={DAY}")
    browser.wait_for("bob", ".timeline")
    bars = [
        [bar.get_attribute("style") for bar in row.find_elements("css selector", ".job")]
        for row in browser.all(".timeline .row")
    ]
    assert [len(row) for row in bars] == [1, 1, 0, 1] and bars[3] == ["left: 33.3333%; width: 25%;"]
    assert HOSTILE in browser.texts("td")
    browser.press("← Earlier")
    browser.wait_for("No recorded job")


def test_waste_tells_idle_from_unmeasured(sidecar, browser):
    browser.get(f"{sidecar.url}/waste?from={DAY}&to={DAY}")
    browser.wait_for("9001")
    assert [row.split() for row in browser.texts("tbody tr")[:2]] == [
        ["alice", "3.0", "8.0", "50%", "100%"],
        ["bob", "?", "6.0", "?", "0%"],
    ]


def test_pending_jobs_are_explained_and_plotted(cluster, sidecar, browser):
    cluster.hold("--gres=gpu:t4:4", "--mem=1G", "-t30", user=cluster.bob)
    cluster.sbatch("--gres=gpu:t4:2", "--mem=1G", "-J", HOSTILE, user=cluster.alice)
    browser.get(sidecar.url)
    browser.press("Queued jobs: 1. GPUs asked for: 2.")
    browser.wait_for("It would start now on a100 GPUs", "td")
    assert any(HOSTILE in text for text in browser.texts("td")) and not browser.all("main img")
    assert (
        browser.execute_script(
            "return Chart.getChart(document.querySelector('canvas')).data.datasets[0].data[0]"
        )
        == 1
    )


def test_demand_plots_waits_and_gpus(sidecar, browser):
    browser.get(f"{sidecar.url}/demand?from={DAY}&to={DAY}")
    wait_until(lambda: plotted(browser)[:2] == [2, 2], "the day's waits are plotted")
    assert len(browser.all("canvas")) == 2 and "a100" in browser.texts("h2")
    browser.click(".toggle [value=account] + span")
    browser.wait_for("vision", "td")


def test_the_allocation_has_bars_of_what_is_left(browser):
    conf = (
        "AccountingStorageEnforce=limits\nAccountingStorageTRES=gres/gpu\nPriorityType=priority/multifactor"
    )
    with Cluster(conf=conf, database="") as cluster:
        cluster.manage(
            "add account vision GrpTRESMins=gres/gpu=6000 GrpTRES=gres/gpu=8",
            f"add user {cluster.alice} account=vision",
        )
        cluster.hold("--gres=gpu:2", "-t600", user=cluster.alice)
        with Sidecar(cluster.report, "public = yes\n") as sidecar:
            browser.get(f"{sidecar.url}/allocation")
            browser.wait_for("Name a user or an account")
            browser.type(account="vision" + Keys.ENTER)
            browser.wait_for("GPUs at once")
            hours, gpus = (row.split()[3:] for row in browser.texts("tbody tr")[:2])
            assert (hours, gpus) == (["100.0", "0.0", "20.0", "80.0"], ["8", "2", "6"])
            assert len(browser.all(".bar i")) == 4


def test_a_fault_leads_to_the_page_of_the_job_that_it_hit(sidecar, browser):
    browser.get(f"{sidecar.url}/faults")
    browser.wait_for("Hours out of service: 2.0. Jobs hit: 1.")
    browser.wait_for("<b>errors", "td")
    browser.click("td a")
    browser.wait_for("Use over time", "h2")
    assert set(
        browser.execute_script(
            "return Chart.getChart(document.querySelector('canvas')).data.datasets[0].data"
        )
    ) == {50}
    browser.wait_for(HOSTILE)
    browser.wait_for("Job 9001 completed after 4h.", "h2")
    browser.wait_for("its GPU gpu01:1 had a fault", "#evidence")


VIEWS = {
    "mine": "Log in to see",
    "group?account=vision&since=30d": "alice",
    "cluster": "Use against capacity",
    "free": "gpu02",
    "usage": "alice",
    f"timeline?day={DAY}": "alice",
    "waste": "9001",
    "pending": "No such",
    "demand": "Mean numbers of GPUs",
    "job?id=9001": "Findings",
    "faults": "uncorrectable",
    "failures": "Interruptions by hardware",
}


@pytest.mark.parametrize("view, text", VIEWS.items())
def test_each_view_fits_a_phone_and_loads_nothing_from_elsewhere(sidecar, browser, view, text):
    browser.resize(360, 740)
    browser.get(f"{sidecar.url}/{view}")
    browser.wait_for(text)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    loaded = browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert loaded and all(url.startswith(sidecar.url) for url in loaded)
    browser.resize(1280, 900)


def test_the_theme_follows_the_system_and_the_switch(sidecar, browser):
    def ground():
        return browser.one("body").value_of_css_property("background-color")

    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    )
    browser.get(sidecar.url)
    browser.wait_for("GPUs free")
    assert ground() == "rgba(15, 18, 24, 1)"
    browser.press("Light")
    browser.refresh()
    browser.wait_for("GPUs free")
    assert ground() == "rgba(244, 245, 248, 1)"


def test_logging_in_and_out(running_cluster, browser):
    password = set_password(running_cluster.alice)
    with Sidecar(running_cluster.report, "login = pam\n") as sidecar:
        browser.get(f"{sidecar.url}/waste")
        browser.type(user=running_cluster.alice, password="wrong" + Keys.ENTER)
        browser.wait_for("wrong user name or password")
        browser.type(password=password + Keys.ENTER)
        browser.wait_for("Idle GPU-hours")
        assert browser.execute_script("return document.cookie") == ""
        browser.press("Log out")
        browser.wait_for("Log in with your cluster account")


def test_no_password_is_asked_for_behind_a_proxy_without_tls(running_cluster):
    with Sidecar(running_cluster.report, "login = pam\n") as sidecar, chromium() as browser:
        browser.send_headers({"X-Forwarded-Proto": "http"})
        browser.get(sidecar.url)
        browser.wait_for("would show your password")
        assert not browser.all("[name=password]")


def test_old_data_is_marked_when_slurm_is_down(running_cluster, sidecar, browser):
    browser.get(sidecar.url)
    browser.wait_for("Live", "#age")
    running_cluster.kill("slurmctld", 15)
    browser.wait_for("Stale", "#age")
    browser.wait_for("stale since")
