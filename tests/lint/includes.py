"""Checks what the unity build cannot: that includes point one way, and that each file compiles by itself.

usage: includes.py BUILD_DIRECTORY [FILE...]

Only the files that are named are compiled.
"""
import collections
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Reports are pure functions of values, so no change to CMakeLists.txt may let them fetch any.
FORBIDDEN = {"reports": {"ledger_merge", "ledger_index", "slurm_client", "gpu"}}
# Only reporter/util and the plugin may use these, so that another platform needs only another util.
PLATFORM_HEADER = re.compile(
    r"(sys|linux|netinet|arpa)/.*|csignal|(unistd|fcntl|termios|poll|signal|dirent|pwd|grp|netdb|malloc|dlfcn|spawn|windows)\.h"
)
# So many files repay the precompiling of the system headers that they share.
SMALLEST_GROUP = 14


@functools.cache
def includes_of(file):
    """The project's headers and the system's that the file itself names, outside any #if."""
    text = re.sub(r"^#if.*?^#endif", "", (ROOT / file).read_text(), flags=re.M | re.S)
    return re.findall(r'^#include "(.+)"', text, re.M), re.findall(r"^#include <(.+)>", text, re.M)


@functools.cache
def system_headers_of(file):
    own, system = includes_of(file)
    if file == "tests/unit/catch.h":  # it only chooses between two releases of Catch2
        return frozenset([file])
    return frozenset(system).union(*(system_headers_of(header) for header in own if (ROOT / header).exists()))


class Libraries:
    """The libraries as gpu_report_library() in CMakeLists.txt has listed them."""

    def __init__(self, build):
        self.uses, self.by_stem, self.by_folder = {}, {}, {}
        for line in (build / "libraries.txt").read_text().splitlines():
            name, uses, sources = line.split("\t")
            self.uses[name] = uses.split(";")
            for source in sources.split(";"):
                path = Path(source).resolve().relative_to(ROOT)
                self.by_stem[path.with_suffix("")] = self.by_folder[path.parent] = name

    def owner_of(self, file):
        path = Path(file)
        folders = (self.by_folder[folder] for folder in path.parents if folder in self.by_folder)
        return self.by_stem.get(path.with_suffix("")) or next(folders, None)

    def below(self, name):
        found, waiting = set(), list(self.uses[name])
        while waiting:
            if (used := waiting.pop()) not in found:
                found.add(used)
                waiting += self.uses.get(used, [])
        return found


def report_of(file):
    match = re.match(r"reporter/reports/(\w+)/", file)
    return match and match[1]


def wrong_directions(libraries, files):
    for name in libraries.uses:
        for other in sorted(libraries.below(name) & ({name} | FORBIDDEN.get(name, set()))):
            yield f"CMakeLists.txt: {name} must not use {other}, even through another library"
    for file in files:
        if file.startswith("reporter/") and not file.startswith("reporter/util/"):
            for header in filter(PLATFORM_HEADER.fullmatch, includes_of(file)[1]):
                yield f"{file}: includes <{header}>; put that call behind reporter/util"
        if report := report_of(file):
            for header in includes_of(file)[0]:
                if report_of(header) not in (None, report):
                    yield f"{file}: includes {header}; move what two reports share to a library below them"
        if not file.startswith("tests/") and (name := libraries.owner_of(file)):
            for header in includes_of(file)[0]:
                if libraries.owner_of(header) not in libraries.below(name) | {name}:
                    yield f"{file}: includes {header}, which is in no library that {name} uses in CMakeLists.txt"


def compiler_of(build):
    """One command line that serves every file."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags.update((word, None) for word in words if word.startswith(("-D", "-I", "-isystem", "-std=")))
    # With it, each file would take in all of fmt.
    return [words[0], *(flag for flag in flags if not flag.startswith("-DFMT_HEADER_ONLY"))]


def groups_of(files, shared=frozenset()):
    """Splits the files into groups with many system headers in common."""
    counts = collections.Counter(
        header for file in files for header in sorted(system_headers_of(file) - shared)
    )
    if not counts or counts.most_common(1)[0][1] < SMALLEST_GROUP:
        return [files] if files else []
    header = counts.most_common(1)[0][0]
    having = [file for file in files if header in system_headers_of(file)]
    return groups_of(having, shared | {header}) + groups_of([f for f in files if f not in having], shared)


def compile_errors(compiler, files):
    """Only headers that every file of the group includes anyway are precompiled, so none is supplied."""

    def errors_of(*words):
        result = subprocess.run([*compiler, *words], cwd=ROOT, capture_output=True, text=True)
        return [result.stderr] if result.returncode != 0 else []

    errors = []
    with tempfile.TemporaryDirectory() as directory:
        common = Path(directory, "common.h")
        common.touch()
        if len(files) > 3:
            shared = frozenset.intersection(*map(system_headers_of, files))
            common.write_text("".join(f"#include <{header}>\n" for header in sorted(shared)))
            errors += errors_of("-xc++-header", common, "-o", f"{common}.gch")
        for file in files:
            errors += errors_of("-fsyntax-only", "-w", "-include", common, "-xc++", file)
    return errors


def main(build, *files):
    found = (path for folder in ("spank", "reporter", "tests") for path in sorted((ROOT / folder).rglob("*")))
    everything = [str(path.relative_to(ROOT)) for path in found if path.suffix in (".cpp", ".h")]
    problems = list(wrong_directions(Libraries(Path(build)), everything))
    files = [file for file in files if "/windows/" not in file]
    # A header that a source file includes first is compiled by itself there.
    first = {includes_of(file)[0][0] for file in files if (ROOT / file).read_text().startswith('#include "')}
    groups = sorted(groups_of([file for file in files if file not in first]), key=len, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for errors in pool.map(functools.partial(compile_errors, compiler_of(Path(build))), groups):
            problems += errors
    return "\n".join(problems) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
