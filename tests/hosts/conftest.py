import shutil

import pytest
from harness.host_queue import Queue
from harness.hosts import end_processes_of, new_lab


@pytest.fixture(scope="module")
def running_lab():
    with new_lab() as lab:
        lab.add("one")
        lab.add("two", with_password=True, gpus=2)
        lab.add("three", gpus=1)
        yield lab


@pytest.fixture
def lab(running_lab):
    yield running_lab
    running_lab.configure()
    running_lab.save()
    for server in running_lab.servers:
        server.gpus.heal()


@pytest.fixture
def queue(lab):
    made = Queue(lab, lab.servers[1])
    made("install")
    yield made
    end_processes_of(made.server.user)
    shutil.rmtree(made.state.parent)
    (made.server.home / ".profile").unlink(missing_ok=True)
    shutil.rmtree(lab.home / ".local", ignore_errors=True)
