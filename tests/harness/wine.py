"""Runs the Windows program under Wine, as a user whose name is Chinese."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from .program import PROGRAM, Reporter

ON_WINDOWS = PROGRAM.suffix == ".exe"
linux_only = pytest.mark.skipif(ON_WINDOWS, reason="it is about the program for Linux")
USER = "张三"
WINE, SERVER = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver"


def wine_env(prefix):
    return {
        "WINEPREFIX": prefix,
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=",
        "USER": USER,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
    }


@contextmanager
def wine_server(prefix):
    """Started apart, since its services would keep a test's pipes open."""
    env = {**os.environ, **wine_env(prefix)}
    quiet = {
        "env": env,
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    subprocess.run([SERVER, "-p"], check=True, **quiet)
    try:
        subprocess.run([WINE, "wineboot"], check=True, **quiet)
        yield
    finally:
        subprocess.run([SERVER, "-k"], **quiet)
        subprocess.run([SERVER, "-w"], **quiet)


def shared_windows():
    """Making one takes many seconds and a gigabyte, so it is kept beside the program."""
    prefix = PROGRAM.with_name("wine")
    if not (prefix / "made").exists():
        prefix.mkdir(exist_ok=True)
        with wine_server(prefix):
            (prefix / "made").touch()
    return prefix


@contextmanager
def windows_reporter(directory, profile):
    """Yields the program, alone in a folder, on a Windows of its own in which `profile` is the user's."""
    shared, prefix, folder = shared_windows(), directory / "wine", directory / "我的 程序"
    shutil.copytree(shared, prefix, symlinks=True, ignore=shutil.ignore_patterns("windows", "users"))
    (prefix / "drive_c/windows").symlink_to(shared / "drive_c/windows")
    (prefix / "drive_c/users").mkdir()
    (prefix / "drive_c/users" / USER).symlink_to(profile)
    folder.mkdir()
    exe = Path(shutil.copy(PROGRAM, folder))
    launcher = directory / "gpu-report"
    # Debian's Wine has no preloader. One start in several thousand fails, when the heap lands where Windows has a page.
    launcher.write_text(f'#!/bin/sh\nexec setarch --addr-no-randomize {WINE} "{exe}" "$@"\n')
    launcher.chmod(0o755)
    reporter = Reporter(launcher, **wine_env(prefix))
    reporter.exe, reporter.prefix, reporter.stop_signal = exe, prefix, signal.SIGINT
    with wine_server(prefix):
        yield reporter
