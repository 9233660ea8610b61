import pytest

from tests.export.serving import Server
from tests.support import environment


@pytest.fixture(scope="session")
def server():
    server = Server(environment())
    with server.process:
        yield server
