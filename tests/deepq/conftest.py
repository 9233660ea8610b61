import pytest


@pytest.fixture(autouse=True)
def without_xla(isolated, monkeypatch):
    """Compiling takes longer than these short runs. The learning tests switch it back on."""
    monkeypatch.setenv("BASELINES_XLA", "0")
