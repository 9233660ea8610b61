import pytest

from tests.shortcuts import unoptimized_graphs


@pytest.fixture(scope="module", autouse=True)
def short_runs():
    """Optimising a graph takes longer than these runs use it. Each algorithm's own tests run optimised ones."""
    with unoptimized_graphs():
        yield
