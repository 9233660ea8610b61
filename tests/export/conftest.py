import pytest

from tests.export.serving import Server
from tests.shortcuts import unoptimized_graphs
from tests.support import environment


@pytest.fixture(scope="module", autouse=True)
def short_runs():
    """Optimising a graph takes longer than these few calls use it."""
    with unoptimized_graphs():
        yield


@pytest.fixture(scope="session")
def server():
    server = Server(environment())
    with server.process:
        yield server
