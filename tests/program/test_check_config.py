import os

import pytest
from harness.program import Reporter

NAME = "gpu_checker_config.ini"
REPORT = Reporter(PATH="/nonexistent")


def outcome(directory, code):
    return REPORT.error("check", "--once", cwd=directory, code=code)


def test_init_writes_a_private_config_that_loads_and_is_never_overwritten(tmp_path):
    REPORT.run("check", "--init", cwd=tmp_path)
    assert (tmp_path / NAME).stat().st_mode & 0o777 == 0o600
    assert "cannot ask Slurm" in outcome(tmp_path, 3)
    assert "cannot ask Slurm" in (tmp_path / "gpu_checker_error.log").read_text()
    assert "File exists" in REPORT.error("check", "--init", cwd=tmp_path)


def test_an_old_file_with_empty_values_loads(tmp_path):
    text = "[Nodes]\nPartitions_To_Check = gpu,\n\tgpu-long\ninclude_nodes =\n[ssh]\nuser=\nkeyfile=\n[email]\nenabled=False\nsmtp_server=mail\n[logger]\nbackup_count=\n[misc]\ndo_drain_nodes=\n"
    (tmp_path / NAME).write_text("\ufeff" + text, newline="\r\n")
    assert "cannot ask Slurm" in outcome(tmp_path, 3)


@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.chmod(0o664), lambda path: path.chmod(0o606), lambda path: os.chown(path, 65534, -1)],
)
def test_a_file_that_others_could_have_written_is_refused(tmp_path, spoil):
    (tmp_path / NAME).write_text("[nodes]\ninclude_nodes = a\n")
    spoil(tmp_path / NAME)
    assert "refusing" in outcome(tmp_path, 2)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "selects no node"),
        ("include_nodes = a\nexclude_nodes = A", "selects no node"),
        ("partitions_to_check = p\nstates_to_check = idle\nstates_not_to_check = IDLE", "selects no node"),
        ("include_nodes = gpu[1-", "ini:2: cannot read include_nodes"),
        ("include_nodes = a\n[misc]\ndo_drain_node = True", "Did you mean 'do_drain_nodes'"),
        ("include_nodes = a\n[ssh]\nkeyfile = nothing", "cannot read the keyfile"),
        ("include_nodes = a\n[email]\nenabled = True", "names no one"),
        ("include_nodes = a\n[logger]\ninfo_filename = /dev/null/log", "[logger]"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, text, message):
    (tmp_path / NAME).write_text(f"[nodes]\n{text}\n")
    assert message in outcome(tmp_path, 2)
