"""scripts/test-vm runs these suites, all in one guest."""

import os
from pathlib import Path

import pytest
from harness.guest import Guest
from harness.guest_site import UNITS, Site, site_files


@pytest.fixture(scope="session")
def running_site():
    if "VM_GUEST" not in os.environ:
        pytest.skip("scripts/test-vm runs these")
    files = site_files(Path(os.environ["VM_PACKAGES"]))
    with Guest(Path(os.environ["VM_GUEST"]), files) as guest:
        site = Site(guest)
        try:
            site.set_up()
            yield site
        finally:
            logs = guest.run("journalctl --no-pager; tail -n +1 /var/log/slurm/*.log", check=False)
            (guest.image / "journal.log").write_text(logs)


@pytest.fixture
def gpus():
    """A suite's parameters may name others. With gaps among the minors, an index is not its device's number."""
    return {"minors_by_type": {"a100": [0, 2, 5, 7]}}


@pytest.fixture
def site(running_site, gpus):
    running_site.use_gpus(**gpus)
    yield running_site
    running_site.settle()


@pytest.fixture
def guest(site):
    return site.guest


@pytest.fixture
def units_at_rest(guest):
    yield
    guest.run(f"systemctl stop {' '.join(UNITS)}; rm -rf /etc/gpu-report")
