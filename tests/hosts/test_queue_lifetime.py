"""A job lasts while any of its processes does."""

import os
import shutil
import signal
import time

import pytest
from harness.program import ROOT, epoch, wait_until

WORK = "sh -c 'touch began; until [ -e go ]; do sleep 0.1; done' work-4242"
# Python closes the descriptors that a child would inherit.
SPAWN = "python3 -c 'import subprocess, sys; subprocess.Popen(sys.argv[1:], env={}, start_new_session=True)'"
LEFT_BEHIND = {
    "nohup": f"nohup {WORK} &",
    "setsid": f"setsid -f {WORK}",
    "two forks": f"( (setsid {WORK} &) & )",
    "no environment and no descriptors": f"{SPAWN} {WORK}",
    "its limits reset": f"ulimit -x unlimited; {SPAWN.replace('True', 'False')} {WORK}",
    "a relay": f"(sleep 0.5; (sleep 0.5; setsid -f {WORK}) &) &",
    "deaf to SIGTERM": f"trap '' TERM; nohup {WORK} &",
}


@pytest.fixture
def home(queue):
    yield queue.server.home
    for name in "began", "go":
        (queue.server.home / name).unlink(missing_ok=True)


@pytest.mark.parametrize("command", LEFT_BEHIND.values(), ids=LEFT_BEHIND)
def test_what_a_command_leaves_behind_keeps_its_gpus_until_it_is_cancelled(queue, home, command):
    queue.add(command, "--gpus", 2)
    queue.add("! pgrep -u $USER -f 'work-424[2]$'")
    queue("start")
    wait_until((home / "began").exists, "it runs")
    time.sleep(2)
    queue.wait_for("running", "waiting")
    queue("cancel", 1)
    queue.wait_for("cancelled", "done")


def test_it_ends_with_the_last_of_several_and_has_the_commands_exit_code(queue, home):
    queue.add(f"setsid -f sleep 0.5; nohup sleep 1 & setsid -f {WORK}; exit 7", "--gpus", 2)
    queue("start")
    wait_until((home / "began").exists, "it runs")
    time.sleep(3)
    released = int(time.time())
    (home / "go").touch()
    (job,) = queue.wait_for("failed")
    assert job["exit_code"] == 7 and epoch(job["end"]) >= released


def test_processes_too_brief_to_be_found_count(queue, home):
    queue.add("touch began; hop() { [ -e go ] || { hop & }; }; hop")
    queue("start")
    wait_until((home / "began").exists, "it runs")
    time.sleep(1.5)
    state = queue.jobs()[0]["state"]
    (home / "go").touch()
    assert state == "running" and queue.wait_for("done")


def test_what_the_login_profile_leaves_behind_is_no_part_of_a_job(queue, home):
    (home / ".profile").write_text("sleep 4242 &\nsetsid -f sleep 4242\n")
    for _ in range(3):
        queue.add("true", "--gpus", 2)
    queue("start")
    queue.wait_for("done", "done", "done")
    assert len(queue.server.run("pgrep -u $USER -fx 'sleep 4242'").split()) == 6


def test_a_job_whose_supervisor_dies_during_the_profile_does_not_begin(queue, home):
    (home / ".profile").write_text(WORK)
    queue.add("echo ran")
    queue("start")
    wait_until((home / "began").exists, "the profile runs")
    os.kill(queue.pid("jobs/*/claim"), signal.SIGKILL)
    queue.wait_for("lost")
    (home / "go").touch()
    wait_until(lambda: "No such process" in queue("logs", 1).stdout, "it gives up")
    assert "ran\n" not in queue("logs", 1).stdout


def test_a_lost_job_ends_at_its_last_sign_of_life(queue):
    start = int(time.time()) - 9 * 86400
    signs = [{}, {"seen": 3600}, {"seen": 3600, "log": 3603}, {"seen": 7200, "log": 60}]
    for number, files in enumerate(signs, 1):
        queue.add("true")
        folder = queue.state / f"jobs/{number:08}"
        (folder / "claim").write_text(f"1 1 an-earlier-boot {start} 0:GPU-{number}:A100\n")
        for name, age in files.items():
            (folder / name).touch()
            os.utime(folder / name, (start + age,) * 2)
    assert [epoch(job["end"]) - start for job in queue.wait_for(*["lost"] * 4)] == [0, 3600, 3603, 7200]


def test_the_daemon_notes_that_a_silent_job_lives(queue):
    queue.add("sleep 100")
    queue("start")
    (job,) = queue.wait_for("running")
    time.sleep(3)
    seen = queue.state / "jobs/00000001/seen"
    wait_until(lambda: seen.exists() and seen.stat().st_mtime > epoch(job["start"]) + 3, "it is noted")
    queue("stop")
    os.killpg(queue.pid("jobs/*/claim"), signal.SIGKILL)
    killed = time.time()
    time.sleep(2)
    assert epoch(job["start"]) + 3 <= epoch(queue.wait_for("lost")[0]["end"]) <= killed


@pytest.mark.parametrize("first", ["add", "start"])
def test_a_runner_of_another_release_starts_no_new_job(queue, home, first):
    if first == "start":
        queue.add(LEFT_BEHIND["nohup"])
    for name in "gpuq", "version":
        shutil.copyfile(ROOT / "tests/release/stored/queue" / name, queue.state.parent / name)
    if first == "add":
        simulated = f"PATH={queue.lab.path} SIMULATED={queue.server.gpus.dir}"
        queue.server.run(f"{simulated} bash ~/.gpuq-runner/gpuq start 10 1024")
        queue.add(LEFT_BEHIND["nohup"])
    else:
        queue("start")
    wait_until((home / "began").exists, "it runs")
    time.sleep(1)
    assert queue.wait_for("running") and queue("status").stderr == ""
