import pytest


@pytest.fixture(autouse=True)
def plain_graphs(isolated, monkeypatch):
    """XLA's compiling would take longer than these tests. The contract suite uses it."""
    monkeypatch.setenv("BASELINES_XLA", "0")
