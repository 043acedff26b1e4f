"""Runs clang-tidy on each library's files as one, but for what has passed before and has not changed since.

usage: tidy.py BUILD_DIRECTORY [FILE...]
"""
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gpu-report/clang-tidy"
TIDY = ["clang-tidy", "--quiet", "--config-file=.clang-tidy"]
TIDY += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-sign-conversion"]


def mark_of(entry):
    """Its name stands for all that decides the verdict: the tool, its options, and every file that it reads."""
    words = shlex.split(entry["command"])
    rule = subprocess.check_output([*words[: words.index("-o")], "-M", entry["file"]], text=True)
    texts = [subprocess.check_output(["clang-tidy", "--version"]), str(TIDY + words).encode()]
    for path in ROOT / ".clang-tidy", *shlex.split(rule.replace("\\\n", " "))[1:]:
        texts.append(Path(path).read_bytes())
    return PASSED / hashlib.sha256(b"\0".join(texts).replace(bytes(ROOT), b"")).hexdigest()


def complaints_of(build, entry):
    mark = mark_of(entry) if "command" in entry else None
    if mark and mark.exists():
        return ""
    # For a single file, clang-tidy borrows the command of any library, which may lack this path.
    command = [*TIDY, f"--extra-arg=-I{ROOT}", "-p", build, entry["file"]]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        return f"{entry['file']}:\n{result.stdout}{result.stderr}"
    if mark:
        mark.touch()
    return ""


def main(build, *files):
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    # The largest go first, so that none runs alone at the end.
    entries.sort(key=lambda entry: os.path.getsize(entry["file"]), reverse=True)
    entries.append({"file": "tests/fuzz/main.cpp"})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        chosen = [{"file": file} for file in files] or entries
        return "".join(pool.map(lambda entry: complaints_of(build, entry), chosen)) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
