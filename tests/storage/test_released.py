"""What earlier releases stored still opens. `stored/` has one small file of each format and version."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import bench, run
from baselines.__main__ import main
from baselines._demos.reading import read_demonstrations
from tests.support import ROOT, flat_weights

STORED = Path(__file__).parent / "stored"
RELEASED = ROOT.parent / "shared" / "released"


def check_acts_as_recorded(folder):
    model = baselines.load(folder)
    with contextlib.closing(model.make_env()) as env:
        actions = [model.predict(env.reset(seed=seed)[0])[0] for seed in range(16)]
    (expected,) = np.load(Path(folder, "expected.npz")).values()
    np.testing.assert_allclose(actions, expected, atol=1e-5)
    return model


@pytest.mark.parametrize(
    "source", [*STORED.glob("*/run"), *RELEASED.glob("*/*/")], ids=lambda path: "-".join(path.parts[-2:])
)
def test_a_stored_run_acts_as_it_did_and_resumes(source, capsys):
    shutil.copytree(source, "run", copy_function=shutil.copyfile)
    for path in [Path("run"), *Path("run").rglob("*/")]:
        path.chmod(0o755)
    shutil.copyfile(source.parent / "demonstrations.npz", "demonstrations.npz")
    before, stored = check_acts_as_recorded("run"), json.loads(Path("run/metadata.json").read_text())
    steps = int(max(Path("run/checkpoints").glob("step-*")).name.removeprefix("step-"))

    resumed = run.main(["--resume", "--log_path=run", f"--num_timesteps={2 * steps}"])

    said, now = capsys.readouterr().out, json.loads(Path("run/metadata.json").read_text())
    assert f"Resuming at step {steps:,}" in said and "Warning" not in said
    assert now["ended"] == "completed" and now["arguments"] == stored["arguments"] | {"total_timesteps": 2 * steps}
    assert not np.array_equal(flat_weights(resumed), flat_weights(before))
