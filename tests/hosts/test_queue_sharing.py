"""Three users, each with a queue, on one server with four GPUs."""

import os
import shutil
import signal
import time

import pytest
from harness.host_queue import Queue
from harness.hosts import end_processes_of, new_lab
from harness.program import wait_until


@pytest.fixture(scope="module")
def running_lab():
    with new_lab() as lab:
        first = lab.add("alice")
        for alias in "bob", "carol":
            lab.add(alias).share_machine_of(first)
        yield lab


@pytest.fixture
def queues(lab):
    made = [Queue(lab, server) for server in lab.servers]
    for queue in made:
        queue("install")
    yield made
    for queue in made:
        end_processes_of(queue.server.user)
        shutil.rmtree(queue.state.parent)
        (queue.server.home / ".profile").unlink(missing_ok=True)


def test_no_gpu_is_ever_in_two_jobs(lab, queues):
    held = lab.servers[0].gpus.dir
    for queue in queues:
        for gpus in 1, 3, 2, 4, 1:
            queue.add(
                f"cd {held}; gpus=${{CUDA_VISIBLE_DEVICES//,/ }}; mkdir $gpus && sleep 0.7 && rmdir $gpus",
                "--gpus",
                gpus,
            )
    for queue in queues:
        queue("start")
    for queue in queues:
        queue.wait_for(*["done"] * 5)


def test_a_gpu_is_taken_before_its_job_uses_it_and_until_its_last_process_ends(lab, queues):
    alice, bob, carol = queues
    # What the profile leaves must not keep the GPUs.
    (alice.server.home / ".profile").write_text("setsid -f sleep 100\n")
    for queue, gpus in (alice, 2), (bob, 1), (carol, 3):
        queue.add("nohup sleep 100 & echo began", "--gpus", gpus)
        queue("start")
        if queue is not carol:
            wait_until(lambda: queue("logs", 1).stdout, "it runs")
    assert [alice.jobs()[0]["gpus"], bob.jobs()[0]["gpus"]] == [[0, 1], [2]]
    assert [server["free"] for server in lab.free().values()] == [1, 1, 1]

    alice("stop")
    group = alice.pid("jobs/*/claim")
    os.kill(group, signal.SIGKILL)
    time.sleep(2.5)
    carol.wait_for("waiting")
    os.killpg(group, signal.SIGKILL)
    assert carol.wait_for("running")[0]["gpus"] == [0, 1, 3]


def test_a_gpu_whose_lock_cannot_be_opened_is_not_used(lab, queues):
    alice = queues[0]
    alice.add("true", "--gpus", 4)
    alice("start")
    alice.wait_for("done")
    lock = min(alice.server.locks.iterdir())
    lock.chmod(0)
    alice.add("true", "--gpus", 4)
    wait_until(lambda: f"cannot make or open the lock {lock}" in alice("status").stderr, "it says why")
    assert lab.free()["bob"]["free"] == 3
    lock.chmod(0o1777)
    alice.wait_for("done", "done")
