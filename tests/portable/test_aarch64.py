"""The portable program for aarch64, under QEMU, beside the one for this machine."""

import shutil
import subprocess

import pytest
from harness.program import PROGRAM, ROOT, Reporter
from harness.sidecar import Sidecar

WORK = ROOT / "build/portable-aarch64"
CONFIG = "[general]\nprivate = no\n[prices]\ncurrency = €\n* = 1.37\n"
QUESTIONS = [
    "--by user,type --peak",
    "--by node,week",
    "--jobs --all-jobs",
    "--waits --by size",
    "--waste",
    "--failures",
    "--bill",
]


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    program = tmp_path_factory.mktemp("aarch64") / "gpu-report"
    (libraries,) = WORK.glob("compiler/*/sysroot")
    program.write_text(
        f'#!/bin/sh\nexec {shutil.which("qemu-aarch64")} -L {libraries} {WORK}/gpu-report "$@"\n'
    )
    program.chmod(0o755)
    return program


@pytest.fixture
def state(tmp_path):
    month = tmp_path / "ledger/generated/2026-01"
    month.mkdir(parents=True)
    (month / "made.jsonl").write_bytes(subprocess.check_output([ROOT / "scripts/generate-history"]))
    (tmp_path / "conf").write_text(CONFIG)
    return tmp_path


@pytest.mark.parametrize("indexer", [0, 1])
def test_each_reads_the_others_index_and_gives_the_same_figures(emulated, state, indexer):
    both = [Reporter(one, GPU_REPORT_STATE_DIR=state, PATH="/nonexistent") for one in (PROGRAM, emulated)]
    both[indexer].run("sync", "--index-only")
    verified = both[1 - indexer].json("ledger", "verify")
    assert verified["ok"] and verified["has_index"]
    for question in QUESTIONS:
        words = [*question.split(), "--period", "last-month", "--config", state / "conf", "--csv"]
        ours, theirs = (report.run(*words).stdout for report in both)
        assert ours == theirs and (question == "--waste" or ours.count("\n") > 1), question


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_snapshot_gives_the_same_map(emulated, tmp_path, language):
    (tmp_path / "conf").write_text(f"[general]\nlanguage = {language}\n")
    words = ["-t", ROOT / "tests/release/stored-6615998/snapshot", "--config", tmp_path / "conf"]
    ours, theirs = (Reporter(one, PATH="/nonexistent").run(*words).stdout for one in (PROGRAM, emulated))
    assert ours == theirs and "gpu01" in ours


def test_it_serves_the_api(emulated, state):
    with Sidecar(Reporter(emulated, GPU_REPORT_STATE_DIR=state, PATH="/nonexistent"), CONFIG) as sidecar:
        assert "sim01" in sidecar.get("usage", period="last-month").text
