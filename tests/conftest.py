import pytest


@pytest.fixture
def cluster(running_cluster):
    """The module's long-lived cluster, left with no jobs. A module may define its own instead."""
    yield running_cluster
    running_cluster.cancel_all()
