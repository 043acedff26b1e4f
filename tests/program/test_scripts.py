"""The scripts use the Slurm that is there, and remove no package. scripts/test-packages has a whole system."""

import hashlib
import os
import re
import subprocess

import pytest
from harness.program import CLEAN_ENV, ROOT

SLURM_FILES = ["bin/scontrol", "sbin/slurmd", "sbin/slurmctld", "sbin/slurmdbd", "include/slurm/spank.h"]
DEBIANS_SLURM = ["slurm-client", "slurmd", "slurmctld", "slurmdbd", "libslurm-dev"]


def run(*command, **env):
    return subprocess.run(command, env={**CLEAN_ENV, **env}, capture_output=True, text=True, timeout=200)


def make_slurm(prefix, version="0x180b05", header="slurm_version.h"):
    """Returns a PATH that leads to it."""
    for name in SLURM_FILES:
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).touch(0o755)
    (prefix / "include/slurm" / header).write_text(f"#define  SLURM_VERSION_NUMBER {version}\n")
    return f"{prefix}/bin:/usr/bin:/bin"


class Apt:
    """The real apt and dpkg-query on a database of their own. In dpkg's place, a script notes what it is told."""

    def __init__(self, directory):
        self.dir = directory
        folders = (
            "etc/apt/apt.conf.d etc/apt/preferences.d var/lib/dpkg var/log/apt var/cache/apt/archives/partial"
        )
        for name in [*folders.split(), "repository"]:
            (directory / name).mkdir(parents=True)
        (directory / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{directory}/repository ./\n")
        (directory / "apt.conf").write_text(
            f'Dir "{directory}"; Dir::Bin::dpkg "{directory}/dpkg"; APT::Sandbox::User root;'
        )
        (directory / "dpkg").write_text('#!/bin/sh\necho "$@" >>"$0.log"\n')
        (directory / "dpkg").chmod(0o755)
        # This machine has all that the tests need, so a test takes away what is to be missing.
        names = run("dpkg-query", "-W", "-f", "${Package}\n").stdout.split()
        self.installed = {name: "" for name in names if "slurm" not in name}
        self.offered = {name: "" for name in DEBIANS_SLURM}

    def install_packages(self, level, path):
        def stanza(name, version, more):
            return f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: -\nDescription: -\n{more}\n"

        status = "Status: install ok installed\n"
        (self.dir / "var/lib/dpkg/status").write_text(
            "".join(stanza(name, 1, status + more) for name, more in self.installed.items())
        )
        for name in self.offered:
            (self.dir / f"repository/{name}.deb").write_text("-")
        digest = hashlib.sha256(b"-").hexdigest()
        (self.dir / "repository/Packages").write_text(
            "".join(
                stanza(name, 2, f"Filename: {name}.deb\nSize: 1\nSHA256: {digest}\n{more}")
                for name, more in self.offered.items()
            )
        )
        return run(
            ROOT / "scripts/install-packages",
            level,
            PATH=path,
            APT_CONFIG=str(self.dir / "apt.conf"),
            DPKG_ADMINDIR=str(self.dir / "var/lib/dpkg"),
        )

    def changes(self):
        log = self.dir / "dpkg.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [
            line.split()[-1].rpartition("/")[2]
            for line in lines
            if re.search("--(unpack|remove|purge)", line)
        ]


@pytest.fixture
def apt(tmp_path):
    return Apt(tmp_path / "apt")


@pytest.mark.parametrize("place", ["prefix", "slurm-smd"])
def test_beside_a_sites_slurm_only_the_rest_is_installed(apt, tmp_path, place):
    path = make_slurm(tmp_path / "slurm") if place == "prefix" else "/usr/bin:/bin"
    if place == "slurm-smd":
        if not all(os.path.exists(f"/usr/{name}") for name in SLURM_FILES):
            pytest.skip("there is no Slurm in /usr")
        apt.installed["slurm-smd"] = f"Conflicts: {', '.join(DEBIANS_SLURM)}\n"
    apt.offered["tmux"] = apt.installed.pop("tmux")
    result = apt.install_packages("test", path)
    assert result.returncode == 0 and apt.changes() == ["tmux.deb"], result.stderr


def test_a_slurm_that_lacks_a_daemon_is_not_completed_with_debians(apt, tmp_path):
    path = make_slurm(tmp_path / "slurm")
    (tmp_path / "slurm/sbin/slurmctld").unlink()
    result = apt.install_packages("demo", path)
    assert result.returncode == 1 and f"lacks: {tmp_path}/slurm/sbin/slurmctld\n" in result.stderr
    assert apt.install_packages("build", path).returncode == 0 and apt.changes() == []


@pytest.mark.parametrize(
    "relation, complaint",
    [
        ("Conflicts: mysql-server-core\n", "would remove mysql-server-core."),
        ("Depends: libmunge2 (>= 2)\n", "would upgrade libmunge2."),
        ("Depends: slurm-client (>= 2)\n", "would upgrade slurm-client."),
    ],
)
def test_what_would_remove_a_package_or_upgrade_slurm_is_refused(apt, tmp_path, relation, complaint):
    apt.installed.update({"mysql-server-core": "", "libmunge2": "", "slurm-client": ""})
    del apt.installed["tmux"]
    apt.offered.update({"tmux": relation, "libmunge2": ""})
    result = apt.install_packages("test", make_slurm(tmp_path / "slurm"))
    assert result.returncode == 1 and complaint in result.stderr and apt.changes() == []


@pytest.mark.parametrize("sudo", [["sudo"], ["sudo", "sh", "-c", '"$@"; exit', "sh"]])
def test_under_sudo_the_callers_slurm_is_used(tmp_path, sudo):
    path = make_slurm(tmp_path)
    if str(tmp_path) in run("sudo", "printenv", "PATH", PATH=path).stdout:
        pytest.skip("sudo has no secure_path here")
    result = run(
        *sudo, "bash", "-euc", f"source {ROOT}/scripts/lib/build.sh; type -P scontrol slurmd", PATH=path
    )
    assert result.stdout.split() == [f"{tmp_path}/bin/scontrol", f"{tmp_path}/sbin/slurmd"], result.stderr


def test_cmake_follows_the_scontrol_on_path_unless_it_is_told_otherwise(tmp_path):
    build = tmp_path / "build"

    def configure(path, *options):
        result = run("cmake", "-S", ROOT, "-B", build, "-DGPU_REPORT_REPORTER=OFF", *options, PATH=path)
        assert result.returncode == 0, result.stderr
        headers = set(re.findall(r"-isystem (\S+)/include\b", (build / "compile_commands.json").read_text()))
        return headers - {"/usr"}, re.findall(r"_slurm(.*)\.deb", (build / "CPackConfig.cmake").read_text())

    old, new = tmp_path / "old", tmp_path / "new"
    old_path, new_path = make_slurm(old, "0x150805", "slurm.h"), make_slurm(new)
    assert configure(old_path) == ({str(old)}, ["21.08"])
    assert configure(new_path) == ({str(new)}, ["24.11"])
    (tmp_path / "links").mkdir()
    (tmp_path / "links/scontrol").symlink_to(old / "bin/scontrol")
    assert configure(f"{tmp_path}/links:{new_path}") == ({str(old)}, ["21.08"])
    (new / "include/slurm/spank.h").unlink()
    assert configure(new_path) == (set(), [])
    configure(new_path, f"-DSLURM_INCLUDE_DIR={old}/include")
    assert configure(new_path) == ({str(old)}, ["21.08"])


def test_the_units_and_the_scripts_look_for_slurm_in_the_same_places():
    files = [
        *ROOT.glob("conf/*.service"),
        ROOT / "conf/gpu-report-health-check",
        ROOT / "conf/gpu-report-mail",
        ROOT / "scripts/lib/slurm.sh",
    ]
    places = {re.search(r":/opt/slurm/bin\S*", file.read_text())[0] for file in files}
    assert len(files) > 3 and len(places) == 1
