"""Headless Chromium."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.webelement import WebElement

from .program import wait_until

QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage"


class Browser(webdriver.Chrome):
    def all(self, selector):
        return self.find_elements("css selector", selector)

    def one(self, selector):
        return wait_until(lambda: self.all(selector), f"{selector} is there", 30)[0]

    def texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector
        )

    def link(self, selector):
        """Where the first leads. It is read in one step, because the page may be drawing it anew."""
        script = "return document.querySelector(arguments[0])?.href"
        return wait_until(lambda: self.execute_script(script, selector), f"{selector} is there", 30)

    def wait_for(self, text, selector="body"):
        try:
            wait_until(
                lambda: any(text in found for found in self.texts(selector)), f"{selector} shows {text}", 30
            )
        except AssertionError as error:
            raise AssertionError(f"{error} at {self.current_url}: {self.texts('body')[0][:2000]!r}") from None

    def act(self, find, action, what):
        """Tries until it works, because the page may be drawing the element anew."""

        def attempt():
            try:
                action(find()[-1])
                return True
            except (IndexError, WebDriverException):
                return False

        wait_until(attempt, what, 30)

    def press(self, label, within=""):
        """Clicks the button, link or choice with this text."""
        path = f'{within}//*[self::a or self::button or self::label or self::option][normalize-space()="{label}"]'
        self.act(lambda: self.find_elements("xpath", path), WebElement.click, f"{label} can be pressed")

    def visit(self, label):
        """Opens a page of the navigation, under whichever home it is."""
        self.one(".pages a")
        for home in range(1, 4):
            if label not in self.texts("nav a"):
                self.click(f".homes a:nth-child({home})")
        self.press(label, "//nav")

    def download(self, selector):
        """Returns the file that the link saves."""
        folder = Path(tempfile.mkdtemp(dir=self.downloads))
        self.execute_cdp_cmd("Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.click(selector)
        return wait_until(
            lambda: [file for file in folder.glob("[!.]*") if file.suffix != ".crdownload"], "it is saved"
        )[0]

    def send_headers(self, headers):
        self.execute_cdp_cmd("Network.enable", {})
        self.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": headers})

    def click(self, selector):
        self.act(lambda: self.all(selector)[:1], WebElement.click, f"{selector} can be clicked")

    def keys(self, selector, *keys):
        self.act(
            lambda: self.all(selector)[:1], lambda found: found.send_keys(*keys), f"{selector} takes keys"
        )

    def type(self, **values):
        for name, value in values.items():
            self.act(lambda: self.all(f"[name={name}]")[:1], WebElement.clear, f"{name} can be cleared")
            self.keys(f"[name={name}]", value)

    def resize(self, width, height):
        self.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False},
        )

    @contextmanager
    def slow_network(self, seconds):
        self.set_network_conditions(latency=seconds * 1000, throughput=-1)
        try:
            yield
        finally:
            self.delete_network_conditions()

    def script_errors(self):
        return [
            entry["message"]
            for entry in self.get_log("browser")
            if entry["source"] != "network" and entry["level"] == "SEVERE"
        ]


@contextmanager
def chromium(language="en-US"):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in QUIET.split() + [f"--accept-lang={language}"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with Browser(
        service=Service(shutil.which("chromedriver")), options=options
    ) as browser, tempfile.TemporaryDirectory() as browser.downloads:
        browser.resize(1280, 900)
        yield browser
        assert browser.script_errors() == []
