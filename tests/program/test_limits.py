"""Input past a stated limit is refused, within 300 MB of address space."""

import resource
import subprocess

import pytest

GIGABYTE = 1 << 30


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))


def huge(path, ending=b""):
    with open(path, "ab") as file:
        file.truncate(file.tell() + GIGABYTE)
        file.write(ending)
    return path


@pytest.mark.parametrize(
    "flags",
    [
        ["--since=1d", "--node=n[1-1000000000]"],
        ["--since=1d", "--node=a[1-1000]b[1-1000]c[1-1000]"],
        ["--who=n[1-1000000000]:0"],
    ],
)
def test_a_hostlist_of_a_billion_names(ledger, flags):
    assert "cannot read" in ledger.report.error(*flags, preexec_fn=capped)


def test_a_gigabyte_line_from_sacct(ledger):
    code = f"echo 'JobID|User|Start|End|AllocTRES'; head -c {GIGABYTE} /dev/zero | tr '\\0' x"
    with subprocess.Popen(code, shell=True, stdout=subprocess.PIPE) as source:
        result = ledger.report.run(
            "import", "-", "-M", "test", stdin=source.stdout, preexec_fn=capped, code=2
        )
    assert "1 MiB" in result.stderr


@pytest.mark.parametrize(
    "spoil",
    [lambda path: huge(path, b"x\n"), lambda path: path.write_text('{"v":' + "[" * 500000 + "\n")],
    ids=["a gigabyte", "deep JSON"],
)
def test_such_a_ledger_line_is_skipped_and_named(ledger, spoil):
    spoil(ledger.month / "gpu01.jsonl")
    ledger.job(1, "2026-03-01T00:00:00+00:00", 2)
    answer = ledger.report.json("--period=2026-03", preexec_fn=capped)
    assert answer["total"]["gpu_hours"] == 2 and any(
        "gpu01.jsonl" in warning for warning in answer["warnings"]
    )


@pytest.mark.parametrize("flag", ["--config", "--servers"])
def test_a_gigabyte_of_settings(ledger, tmp_path, flag):
    assert "limit of 1 MiB" in ledger.report.error(flag, huge(tmp_path / "file"), preexec_fn=capped)


def test_a_billion_names_in_the_checkers_config(ledger):
    ledger.configure("[nodes]\ninclude_nodes = n[1-1000000000]\n")
    assert "at most 200,000 names" in ledger.report.error("check", "--once", preexec_fn=capped)
