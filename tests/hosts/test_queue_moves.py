"""A queue's jobs stay in sight and in order, whatever becomes of its directory and of the server's GPUs."""

import json

import pytest
from harness.host_queue import Queue
from harness.hosts import new_lab
from harness.program import wait_until


@pytest.fixture
def lab():
    with new_lab() as made:
        yield made


@pytest.mark.parametrize("elsewhere", [{"queue_dir": "~/second"}, {}], ids=["changed", "added anew"])
def test_the_jobs_of_a_former_directory_stay_in_sight_and_ids_go_on(lab, elsewhere):
    server = lab.add("lab1", gpus=2)
    queue = Queue(lab, server)
    queue("install", "~/first place")
    for command in "true", "true", "echo hello; sleep 100":
        queue.add(command)
    queue("start")
    queue.wait_for("done", "done", "running")
    lab.list.write_text(json.dumps([{**server.entry, **elsewhere}]))
    assert "had before" in queue("status").stderr
    (node,) = lab.report.json("--map")["clusters"][0]["nodes"]
    assert [holder["job"] for gpu in node["gpus"] for holder in gpu["holders"]] == [3]
    queue("install")
    assert queue.add("true") == 4
    wait_until(lambda: queue("logs", "3").stdout == "hello\n", "it has begun")
    queue("cancel", "3")
    queue.wait_for("done", "done", "cancelled", "waiting")
    assert [run["state"] for run in lab.report.json("--job", 3)["jobs"]] == ["CANCELLED"]


def test_a_job_that_can_never_fit_is_refused_or_passed_over(lab):
    server = lab.add("lab1", gpus=4)
    server.gpus.set(0, {"utilization.gpu": "[N/A]"})
    queue = Queue(lab, server)
    queue("install")
    assert "has 3 that the queue can use" in lab.report.error("queue", "lab1", "add", "--gpus", "4", "true")
    queue.add("true", "--gpus", "3")
    queue.add("sleep 100", "--gpus", "2")
    queue.add("true")
    queue.add("true")
    assert {job["reason"] for job in queue.jobs()} == {"the queue is stopped"}
    server.gpus.set(1, {"pstate": "[GPU requires reset]"})
    queue("start")
    first, _, third, fourth = queue.wait_for("waiting", "running", "waiting", "waiting")
    assert "would never start" in first["reason"] and "it is next" in third["reason"]
    assert fourth["reason"] == "it waits behind job 3"
    queue("cancel", "2")
    queue.wait_for("waiting", "cancelled", "done", "done")
    server.gpus.heal()
    queue.wait_for("done", "cancelled", "done", "done")
