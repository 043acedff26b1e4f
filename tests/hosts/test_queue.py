import json
import os
import random
import shutil
import signal
import time

import pytest
from harness.ledger import Ledger
from harness.mounts import mounted
from harness.program import epoch, gpu_seconds, wait_until
from harness.slurm import uuid_of
from harness.wine import linux_only


def test_jobs_start_in_order_on_free_gpus_of_their_own(lab, queue):
    queue.server.gpus.set(1, {"memory.used": 5000})
    (queue.server.home / ".profile").write_text("export CUDA_VISIBLE_DEVICES=0,1\n")
    for name, gpus in ("a", 1), ("b", 2), ("c", 1):
        queue.add(
            f"echo $CUDA_VISIBLE_DEVICES; until [ -e go.{name} ]; do sleep 0.1; done; rm go.{name}",
            "--gpus",
            gpus,
        )
    assert "the queue is stopped" in queue("status").stderr
    queue("start")
    assert queue.wait_for("running", "waiting", "waiting")[0]["gpus"] == [1]
    assert lab.free()["two"]["nodes"][0]["gpus"][1]["holders"] == [
        {"job": 1, "user": queue.server.user, "display_id": "1"}
    ]
    (queue.server.home / "go.a").touch()
    time.sleep(2)
    queue.wait_for("done", "waiting", "waiting")
    lab.disconnect()
    queue.server.gpus.heal()
    wait_until((queue.state / "jobs/00000002/claim").exists, "it starts with no connection open")
    (queue.server.home / "go.b").touch()
    queue.wait_for("done", "done", "running")
    assert [queue("logs", job).stdout for job in (1, 2)] == [
        f"{uuid_of(0)}\n",
        f"{uuid_of(1)},{uuid_of(0)}\n",
    ]


def test_commands_arrive_intact_and_logs_and_exit_codes_are_kept(queue):
    text = " a'b\"c $HOME `id` \\n %41;\t& 训练\n\nend\n"
    folder = queue.server.home / "my dir's"
    folder.mkdir()
    queue("start")
    queue("add", "--", "printf", "%s", text)
    script = 'pwd\necho "$GPUQ_JOB_ID" >&2\nexit 7'
    queue.add(script, "--dir", "~/my dir's", "--name", text)
    jobs = queue.wait_for("done", "failed")
    assert (jobs[1]["exit_code"], jobs[1]["command"], jobs[1]["name"]) == (7, script, text)
    assert [queue("logs", job).stdout for job in (1, 2)] == [text, f"{folder}\n2\n"]
    queue.add("echo one; sleep 2; head -c 5000000 /dev/zero")
    assert queue("logs", 3, "--follow").stdout == "one\n" + "\0" * 5000000


def test_killing_the_daemon_loses_no_job_and_runs_none_twice(queue):
    chance = random.Random(1)
    for _ in range(16):
        queue.add(
            "mkdir $CUDA_VISIBLE_DEVICES || exit; echo $GPUQ_JOB_ID >>ran; sleep 0.3; rmdir $CUDA_VISIBLE_DEVICES"
        )
    while any(job["state"] == "waiting" for job in queue.jobs()):
        queue("start")
        time.sleep(chance.random() * 0.3)
        os.kill(queue.pid("daemons/*"), signal.SIGKILL)
    queue.wait_for(*["done"] * 16)
    assert sorted(map(int, (queue.server.home / "ran").read_text().split())) == list(range(1, 17))


def test_stop_update_and_a_killed_supervisor_leave_a_job_its_gpus(queue):
    queue.add("touch began; sleep 100", "--gpus", 2)
    queue.add("true")
    queue("start")
    wait_until((queue.server.home / "began").exists, "it runs")
    queue("stop")
    queue("start")
    queue("install")
    group = queue.pid("jobs/*1/claim")
    os.kill(group, signal.SIGKILL)
    time.sleep(2)
    queue.wait_for("running", "waiting")
    os.killpg(group, signal.SIGKILL)
    assert queue.wait_for("lost", "done")[0]["exit_code"] is None


def test_cancel_ends_a_job_with_its_children_or_keeps_it_from_starting(queue):
    queue.add("sleep 4242 & touch started; sleep 4242", "--gpus", 2)
    queue.add("touch never")
    queue("start")
    wait_until((queue.server.home / "started").exists, "it runs")
    queue("cancel", 2, 1)
    queue.wait_for("cancelled", "cancelled")
    assert queue.server.run("pgrep -u $USER -fx 'sleep 4242'; ls never 2>/dev/null", check=False) == ""
    assert "over already" in queue("cancel", 1, code=2).stderr


def test_its_jobs_count_in_accounting_once(lab, queue):
    queue("start")
    queue.add("sleep 2", "--gpus", 2, "--name", "train")
    wait_until((queue.state / "jobs/00000001/exit").exists, "it is over")
    totals = [lab.report.json("--user", queue.server.user)["total"] for _ in range(2)]
    (job,) = queue.jobs()
    seconds = 2 * (epoch(job["end"]) - epoch(job["start"]))
    assert [(total["jobs"], gpu_seconds(total)) for total in totals] == [(1, seconds)] * 2 and seconds >= 4
    (run,) = lab.report.json("--job", 1, "-M", "two")["jobs"]
    assert (run["name"], run["nodes"][0]["gpus"], run["state"]) == ("train", [0, 1], "COMPLETED")


def test_figures_are_a_lower_bound_while_a_queue_cannot_be_asked(lab, queue):
    queue("start")
    queue.add("sleep 1")
    queue.wait_for("done")
    before = lab.report.json("--user", queue.server.user)["total"]
    lab.disconnect()
    queue.server.stop()
    try:
        after = lab.report.json("--user", queue.server.user)["total"]
    finally:
        queue.server.start()
    assert (after["jobs"], after["complete"]) == (before["jobs"], False) == (1, False)
    assert "silent" in after["doubts"] and "silent" not in before["doubts"]


@linux_only
def test_they_count_beside_a_sites_ledger_that_the_user_cannot_write(lab, queue):
    queue("start")
    queue.add("sleep 1")
    queue.wait_for("done")
    site = Ledger(lab.dir)
    site.job(1, int(time.time()) - 7200, 1, user=queue.server.user)
    lab.configure(f"[general]\nstate_dir = {site.dir}\n")
    with mounted("--bind", "-o", "ro", site.dir, site.dir):
        rows = lab.report.json("--user", queue.server.user, "--by", "cluster")["rows"]
    assert [(row["cluster"], row["jobs"]) for row in rows] == [("test", 1), ("two", 1)]


def test_mistakes_are_explained(lab, queue):
    assert "never start" in queue("add", "--gpus", 3, "true", code=2).stderr
    assert "no directory /nowhere" in queue("add", "--dir", "/nowhere", "true", code=2).stderr
    assert "no job 9" in queue("logs", 9, code=2).stderr
    assert "~/.gpuq-runner" in lab.report.error("queue", "one", "install", "/opt/gpuq")
    assert "install it first" in lab.report.error("queue", "one", "start")
    assert queue.jobs() == []


ESCAPES = {
    "a group of its own": "timeout 1h sleep 4242",
    "a session of its own": "setsid sleep 4242 & sleep 4242",
    "no parent and no environment": "(env -i setsid sleep 4242 <&- >&- 2>&- &); sleep 4242",
    "deaf to SIGTERM": "(trap '' TERM; setsid sleep 4242 &); sleep 4242",
}


@pytest.mark.parametrize("command", ESCAPES.values(), ids=ESCAPES)
def test_cancel_ends_all_that_the_job_started_before_the_next_one_starts(queue, command):
    def sleepers(seconds):
        return queue.server.run(f"pgrep -u $USER -fx 'sleep {seconds}'", check=False).split()

    queue.server.run("setsid sleep 4243 >/dev/null 2>&1 &")
    queue.add(command, "--gpus", 2)
    queue.add("! pgrep -u $USER -fx 'sleep 4242'")
    queue("start")
    wait_until(lambda: len(sleepers(4242)) == command.count("4242"), "it runs")
    queue("cancel", 1)
    assert (sleepers(4242), len(sleepers(4243))) == ([], 1)
    queue.wait_for("cancelled", "done")


def test_cancel_leaves_the_users_other_job_alone_and_spares_one_that_has_just_started(lab, queue):
    for _ in range(2):
        queue.add("timeout 1h sleep 4242")
    queue("start")
    queue.wait_for("running", "running")
    queue("cancel", 1)
    with lab.ui() as (ui, session):
        reply = ui.post("hosts/queue/cancel", {"server": "two", "job": "2", "only_if_waiting": True}, session)
    assert reply.status == 400 and "has started" in reply.text
    queue.wait_for("cancelled", "running")


def test_a_queue_in_another_directory_gives_no_gpu_out_twice(lab, queue):
    queue.add("sleep 100")
    queue("start")
    (first,) = queue.wait_for("running")
    assert "is in use" in lab.report.error("servers", "edit", "two", "--queue-dir", "~/other")
    lab.list.write_text(json.dumps([{**queue.server.entry, "queue_dir": "~/other"}]))
    queue("install")
    for _ in range(2):
        queue.add("sleep 100")
    queue("start")
    queue.wait_for("running", "running", "waiting")
    time.sleep(1.5)
    assert queue.wait_for("running", "running", "waiting")[1]["gpus"] != first["gpus"]
    queue("cancel", 1)
    queue.wait_for("cancelled", "running", "running")
    shutil.rmtree(queue.server.home / "other")


def test_a_renamed_server_keeps_its_usage_and_one_listed_twice_counts_once(lab, queue):
    def usage():
        rows = lab.report.json("--user", queue.server.user, "--by", "cluster")["rows"]
        return {row["cluster"]: (row["jobs"], gpu_seconds(row)) for row in rows}

    queue("start")
    for _ in range(2):
        queue.add("sleep 1")
    queue.wait_for("done", "done")
    figures = usage()["two"]
    shutil.rmtree(queue.state / "jobs/00000001")
    for old, new in ("two", "二号"), ("二号", "TWO"), ("TWO", "two"):
        lab.report.run("servers", "edit", old, "--alias", new)
        assert usage() == usage() == {new: figures} and figures[0] == 2
    entries = json.loads(lab.list.read_text())
    lab.list.write_text(json.dumps([*entries, {**entries[1], "alias": "again"}]))
    assert usage() == {"two": figures}


def test_output_shows_as_it_is_written_and_is_readable(lab, queue):
    (queue.server.home / "train.py").write_text(
        r"""
import time
print("\x1b[1;32mstarted\x1b[0m \x1b]0;title\a训练\r")
for step in range(30001):
    print(f"\r\x1b[K{step} of 30000", end="")
time.sleep(100)
"""
    )
    queue.add("python3 train.py")
    queue("start")
    with lab.ui() as (ui, session):

        def log():
            return ui.get("hosts/queue/log", session, server="two", job=1).json

        whole = {"text": "started 训练\n30000 of 30000", "cut": False}
        wait_until(lambda: log() == whole, "the page has it")
        queue("cancel", 1)
        assert log()["text"].startswith(whole["text"])
        assert "no job 9" in ui.get("hosts/queue/log", session, 400, server="two", job=9).text
