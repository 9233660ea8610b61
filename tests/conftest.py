import os
import signal
import tempfile

import pytest

from baselines import logger

# A shell starts background jobs with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Test files run side by side, so threads and ranks that spin while they wait would only take each other's cores.
os.environ.update(BASELINES_THREADS="1", OPENBLAS_NUM_THREADS="1", MPIR_CVAR_ENABLE_HEAVY_YIELD="1")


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
