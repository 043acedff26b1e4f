import shutil
import signal
import subprocess
from contextlib import suppress

import pytest
from harness.browser import chromium
from harness.conda import make_env
from harness.mounts import mounted
from harness.program import wait_until
from harness.sidecar import Sidecar
from harness.wine import ON_WINDOWS


@pytest.fixture(scope="module", autouse=True)
def conda(running_lab):
    """The source has no conda-pack. The two servers see one shared directory under different paths."""
    one, two, _ = running_lab.servers
    make_env(one, "miniforge3", "conda")
    make_env(one, "miniforge3/envs/tool", "xz")
    make_env(two, "conda", "conda")
    shared = running_lab.dir / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    (two.home / "mnt").symlink_to(shared)
    one.entry["shared_dir"] = str(shared)
    two.entry.update(shared_dir="~/mnt", conda_root="~/conda")
    running_lab.save()


@pytest.fixture
def envs(lab):
    """Afterwards, no test has left an archive or a part of a copy."""
    path = lab.servers[1].home / "conda/envs"
    yield path
    assert leftovers(lab) == []
    shutil.rmtree(path, ignore_errors=True)


def leftovers(lab):
    return [
        path
        for place in ("shared", "one/.cache/gpu-report", "two/conda/envs")
        for path in (lab.dir / place).glob(".gpu-report*")
    ]


def copy(lab, *flags, env="tool", **options):
    return lab.report.run("env", "copy", f"one:{env}", "two", *flags, **options)


def test_conda_pack_is_installed_and_the_copy_runs_at_its_new_path(lab, envs):
    one, two, _ = lab.servers
    make_env(one, "miniforge3/envs/py", "python", "pip")
    assert "installing conda-pack on one" in copy(lab, env="py").stderr
    shutil.rmtree(one.home / "miniforge3/envs/py")
    prefix = envs / "py"
    assert f"from {prefix}/lib" in two.run(f"PATH={prefix}/bin:$PATH pip --version")
    assert two.run(
        f"{prefix}/bin/python -c 'import ssl; print(ssl.get_default_verify_paths().openssl_cafile)'"
    ).startswith(str(prefix))

    for words in (
        ["install"],
        ["start"],
        ["add", "--conda", "py", "python -c 'import sys; print(sys.prefix)'"],
    ):
        lab.report.run("queue", "two", *words)
    assert lab.report.text("queue", "two", "logs", 1, "--follow") == f"{prefix}\n"


def test_it_streams_and_overwrites_only_with_force(lab, envs):
    result = copy(lab, "--stream")
    assert "sending it to two" in result.stderr and "installing" not in result.stderr
    assert "XZ Utils" in lab.servers[1].run(f"{envs}/tool/bin/xz --version")
    (envs / "tool/old").touch()
    assert "--force" in copy(lab, code=2).stderr and (envs / "tool/old").exists()
    copy(lab, "--force")
    assert not (envs / "tool/old").exists() and (envs / "tool/bin/xz").exists()


@pytest.mark.parametrize(
    "change, code, cause",
    [
        ({"conda_root": "~/conda/bin/"}, 2, "conda's bin directory; set it to"),
        ({"conda_root": "/opt"}, 2, "no /opt/bin/conda"),
        ({"shared_dir": "/tmp"}, 3, "not visible at /tmp/"),
        ({"shared_dir": "/root"}, 3, "not readable"),
    ],
)
def test_a_wrong_setting_is_named(lab, envs, change, code, cause):
    two = lab.servers[1]
    entry = two.entry
    two.entry = {**entry, **change}
    lab.save()
    two.entry = entry
    assert cause in copy(lab, code=code).stderr and not (envs / "tool").exists()


def test_a_cleaned_package_cache_is_a_warning(lab, envs):
    (lab.dir / "conda-cache").rename(lab.dir / "away")
    try:
        assert "may keep paths of the source" in copy(lab).stderr
    finally:
        (lab.dir / "away").rename(lab.dir / "conda-cache")


def test_no_command_line_tells_other_users_where_the_archive_is(lab, envs):
    seen, readable = set(), set()
    command = [lab.report.program, "env", "copy", "one:tool", "two"]
    with subprocess.Popen(command, env=lab.report.env, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            seen.update(subprocess.check_output(["ps", "-eww", "-o", "args"], errors="replace").splitlines())
            with suppress(FileNotFoundError):
                readable.update(path.name for path in (lab.dir / "shared").glob("*/*.tar.gz"))
    (name,) = readable
    assert process.returncode == 0 and [line for line in seen if name in line] == []


def test_an_environment_in_condas_envs_dirs_is_found(lab, envs):
    one = lab.servers[0]
    one.run("mkdir 'far away'")
    make_env(one, "far away/kept", "xz")
    one.run("echo 'envs_dirs: [~/far away]' >.condarc")
    try:
        assert "there are: kept" in copy(lab, env="kep", code=2).stderr
        copy(lab, env="kept")
        assert (envs / "kept/bin/xz").exists()
    finally:
        one.run("rm -r .condarc 'far away'")


def test_an_unknown_environment_is_named_with_the_choices(lab, envs):
    assert "no conda environment 'tol'; there are: tool" in copy(lab, env="tol", code=2).stderr


@pytest.mark.parametrize(
    "place, flags", [("shared", []), ("two/conda/envs", []), ("two/conda/envs", ["--stream"])]
)
def test_a_full_disk_is_named_and_the_old_environment_stays(lab, envs, place, flags):
    (lab.dir / place).mkdir(exist_ok=True)
    with mounted("-t", "tmpfs", "-o", "size=200k,mode=1777", "tmpfs", lab.dir / place):
        lab.servers[1].run(f"mkdir -p {envs}/tool && touch {envs}/tool/old")
        assert "the disk is full" in copy(lab, "--force", *flags, code=3).stderr
        assert [path.name for path in (envs / "tool").iterdir()] == ["old"] and leftovers(lab) == []


@pytest.mark.parametrize(
    "step, number",
    [("packing", signal.SIGINT), ("packing", signal.SIGKILL), ("conda-unpack", signal.SIGKILL)],
)
def test_an_interrupted_copy_leaves_the_old_environment(lab, envs, step, number):
    if ON_WINDOWS and number == signal.SIGKILL:
        pytest.skip("Wine's server can keep the connections of a killed program open")
    lab.servers[1].run(f"mkdir -p {envs}/tool && touch {envs}/tool/old")
    command = [lab.report.program, "env", "copy", "one:tool", "two", "--force"]
    with subprocess.Popen(command, env=lab.report.env, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if step in line)
        process.send_signal(number)
    wait_until(lambda: leftovers(lab) == [], "both servers have cleaned up")
    assert process.returncode != 0 and [path.name for path in (envs / "tool").iterdir()] == ["old"]


def test_the_browser_copies_with_live_progress(lab, envs):
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.visit("Environments")
        browser.type(env="tool")
        browser.press("Copy")
        browser.wait_for("…", "#copies")
        browser.wait_for(f"{envs}/tool", "#copies")
        browser.press("Copy")
        browser.wait_for("exists", "#copies")


def test_an_editable_package_is_named_and_the_page_goes_on_without_it(lab, envs):
    one = lab.servers[0]
    make_env(one, "miniforge3/envs/edit", "python")
    (packages,) = one.home.glob("miniforge3/envs/edit/lib/python3.??/site-packages")
    # What `pip install -e` leaves.
    (packages / "mymodel-0.1.dist-info").mkdir()
    (packages / "mymodel-0.1.dist-info/direct_url.json").write_text(
        '{"dir_info": {"editable": true}, "url": "file:///code"}'
    )
    assert "copied: mymodel. To go on without them" in copy(lab, env="edit", code=2).stderr
    with Sidecar(lab.report, lab.config, verb=("ui",)) as ui, chromium() as browser:
        browser.get(ui.printed_url)
        browser.visit("Environments")
        browser.type(env="edit")
        browser.press("Copy")
        browser.wait_for("copied: mymodel", "#copies")
        browser.press("Go on without them")
        wait_until((envs / "edit/bin/python").exists, "it is copied", 180)
        browser.wait_for(f"{envs}/edit", "#copies")
    shutil.rmtree(one.home / "miniforge3/envs/edit")
