"""Small run folders for the tests of reading and plotting."""

import json

import pytest

from baselines.bench import ResultsWriter
from tests import support

REFERENCE = support.REFERENCE / "logs"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs logs written by OpenAI Baselines")


def make_run(folder, returns, env_id="Pole-v1", metadata=None, progress=None):
    """Each episode takes 10 steps and an hour."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = ResultsWriter(folder, {"t_start": 0, "env_id": env_id})
    for number, value in enumerate(returns, 1):
        writer.write_row({"r": value, "l": 10, "t": 3600 * number})
    writer.close()
    if metadata is not None:
        (folder / "metadata.json").write_text(json.dumps(metadata))
    if progress is not None:
        (folder / "progress.csv").write_text(progress)
    return folder
