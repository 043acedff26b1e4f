"""What `cmake --install` gives. scripts/test-packages tries the packages themselves."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness.program import BUILD, CLEAN_ENV, PROGRAM, ROOT, Reporter, wait_until

VERBS = "bill summary sync import ledger serve relay sample enforce check doctor servers env queue ui".split()
TOPICS = "free pending map usage waits jobs options commands".split()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", path], check=True, stdout=subprocess.DEVNULL)
    return path


def test_the_plugstack_line_names_the_installed_plugin(prefix):
    path = re.search(r"^optional (\S+)", (prefix / "share/gpu-report/plugstack.conf").read_text(), re.M)[1]
    assert path.startswith(str(prefix)) and os.path.isfile(path)


def test_the_installed_docs_link_only_to_what_is_installed(prefix):
    pages = (prefix / "share/doc/gpu-report").rglob("*.md")
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert len(links) > 20 and [link for link in links if not link.exists()] == []


def test_the_spec_has_the_programs_version():
    version = Reporter().text("--version").split()[1]
    assert re.search(rf"^Version: +{version}$", (ROOT / "conf/packaging/gpu-report.spec").read_text(), re.M)


def test_the_manual_has_every_topic_and_command(prefix):
    page = subprocess.run(
        ["man", "--warnings", "-l", prefix / "share/man/man1/gpu-report.1"],
        capture_output=True,
        text=True,
        env={**CLEAN_ENV, "MANWIDTH": "100"},
    )
    assert (
        page.stderr == ""
        and all(f"\n{name.upper()}\n" in page.stdout for name in TOPICS + VERBS)
        and "--gpu-memory" in page.stdout
    )


@pytest.mark.parametrize("verb", ["", *VERBS])
def test_help_begins_with_examples_and_fits_a_terminal(verb):
    lines = Reporter().text(*verb.split(), "--help").splitlines()
    assert lines[2].startswith(f"  gpu-report {verb}") and max(map(len, lines)) <= 80


def test_help_opens_with_one_screen_that_leads_to_every_topic():
    overview, everything = Reporter().text("--help"), Reporter().text("help", "all")
    # The last of a terminal's 24 lines holds the prompt.
    assert len(overview.splitlines()) < 24 and overview == Reporter().text("help")
    assert re.findall(r"^  ([a-z]+) ", overview, re.M) == [*TOPICS, "all"]
    assert sorted(re.findall(r"^  ([a-z]+) ", Reporter().text("help", "commands"), re.M)) == sorted(VERBS)
    pages = [Reporter().text("help", name) for name in TOPICS + VERBS]
    assert len(set(pages)) == len(pages) and all(page in everything for page in pages)
    assert max(map(len, everything.splitlines())) <= 80


def test_help_on_an_unknown_topic_names_the_topics():
    message = Reporter().error("help", "usag")
    assert "Did you mean 'usage'" in message and all(name in message for name in TOPICS + VERBS)


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 3 and "No space left" in result.stderr


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_commands_and_their_flags(prefix, shell):
    setup = {
        "bash": f". {prefix}/share/bash-completion/completions/gpu-report",
        "zsh": f"fpath=({prefix}/share/zsh/* $fpath); autoload compinit; compinit -u -D",
    }
    ours, theirs = pty.openpty()
    env = {**CLEAN_ENV, "PATH": f"{prefix}/bin:/usr/bin:/bin", "TERM": "vt100"}
    seen = bytearray()

    def type_and_expect(keys, text):
        os.write(ours, keys.encode())

        def shows():
            while select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 4096))
            return text.encode() in seen

        wait_until(shows, f"the shell shows {text}", 20)

    with subprocess.Popen(
        ["setsid", "-wc", shell, "--norc" if shell == "bash" else "-f"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=env,
    ) as process:
        try:
            type_and_expect(setup[shell] + "; echo $((6*7))!\n", "42!")
            # Ctrl-A puts echo in front, because the shell's own display is full of cursor movements.
            type_and_expect(
                "gpu-report que\tlab1 canc\t--foll\t\x01echo \n", "gpu-report queue lab1 cancel --follow\r\n"
            )
            type_and_expect("gpu-report --min-v\t\x01echo \n", "gpu-report --min-vram\r\n")
            type_and_expect("gpu-report hel\tusa\t\x01echo \n", "gpu-report help usage\r\n")
        finally:
            process.kill()
