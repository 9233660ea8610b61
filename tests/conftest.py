import gc
import os
import signal
import tempfile

import pytest

from baselines import logger
from tests.shortcuts import QUICK_XLA, build_models_quickly

# A shell starts background jobs with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Test files run side by side, so threads and ranks that spin while they wait would only take each other's cores.
os.environ.update(BASELINES_THREADS="1", OPENBLAS_NUM_THREADS="1", MPIR_CVAR_ENABLE_HEAVY_YIELD="1")
os.environ.setdefault("XLA_FLAGS", QUICK_XLA)
os.fsync = lambda _: None  # only a power cut would show it, and it slows short runs

# Workers take whole files in this order. The many quick files come last, so that neither is left working alone.
# Forking is quick while a worker is still small.
FIRST = (
    "contract/test_contract",
    "common/vec_env/",
    "contract/",
    "actors/",
    "games/",
    "cli/",
    "sweep/",
    "mpi/",
    "export/",
    "training/",
    "test_",
)
LAST = ("common/", "bench/", "envs_layer/", "logs/", "replay/", "storage/")


def pytest_sessionstart(session):
    if not session.config.pluginmanager.has_plugin("dsession"):  # the process that hands out the files runs no test
        build_models_quickly()


def pytest_collection_modifyitems(items):
    def place(item):
        path = item.nodeid.removeprefix("tests/")
        return [not path.startswith(start) for start in FIRST], path.startswith(LAST)

    items.sort(key=place)


def pytest_collection_finish():
    gc.freeze()  # tracing makes so many objects that the collector would walk all imported ones again and again
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch, request):
    """Each test has its own working folder, its own temporary folder and no logger yet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temp")))
    for name in ("OPENAI_LOGDIR", "OPENAI_LOG_FORMAT", "OPENAI_LOG_FORMAT_MPI", "BASELINES_XLA"):
        monkeypatch.delenv(name, raising=False)
    if not request.node.get_closest_marker("xla"):  # compiling takes longer than most tests do
        monkeypatch.setenv("BASELINES_XLA", "0")
    logger.Logger.CURRENT = logger.Logger.DEFAULT = None
    yield
    for used in (logger.Logger.CURRENT, logger.Logger.DEFAULT):
        if used is not None:
            used.close()
    logger.Logger.CURRENT = logger.Logger.DEFAULT = None
