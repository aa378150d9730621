import os
from pathlib import Path

import pytest

from tests.live import objects
from tests.live.control_plane import HOW_TO_GET_PROGRAMS, PROGRAMS_VARIABLE, control_plane


@pytest.fixture(scope="session")
def kube_bin():
    if not (folder := os.environ.get(PROGRAMS_VARIABLE)):
        pytest.skip(f"needs Kubernetes' programs: {HOW_TO_GET_PROGRAMS}")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def module_plane(kube_bin):
    """One control plane for a file's tests, so what one file installs cannot reach another."""
    with control_plane(kube_bin) as started:
        yield started


@pytest.fixture
def plane(module_plane):
    """The file's control plane, emptied of what the test before left."""
    objects.clear(module_plane)
    objects.clear_namespaces(module_plane)
    return module_plane


@pytest.fixture
def scheduler(plane):
    """kube-scheduler with its default profile."""
    with plane.scheduler():
        yield


@pytest.fixture
def controller_manager(plane):
    """The Deployment, ReplicaSet, StatefulSet and DaemonSet controllers."""
    with plane.controller_manager():
        yield
