"""What earlier releases stored still opens. `stored/` has small files of each version of the formats."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import UsageError, bench, ppo2, run
from baselines.__main__ import main
from baselines._arguments import options_of
from baselines._demos.reading import read_demonstrations
from baselines.common import models, tf_util
from baselines.kit import tf
from tests.forks import Command
from tests.support import ROOT, flat_weights

STORED = Path(__file__).parent / "stored"
RELEASED = ROOT.parent / "shared" / "released"
REMOVED = {"comm", "eval_env", "is_async", "model_fn", "network_class", "nprocs", "scope"}


def copy(source, name):
    """Writable, even if the source isn't."""
    shutil.copytree(source, name, copy_function=shutil.copyfile)
    for folder in [Path(name), *Path(name).rglob("*/")]:
        folder.chmod(0o755)


def check_acts_as_recorded(folder):
    model = baselines.load(folder)
    with contextlib.closing(model.make_env()) as env:
        actions = [model.predict(env.reset(seed=seed)[0])[0] for seed in range(16)]
    expected = np.load(Path(folder, "expected.npz"))["actions"]
    np.testing.assert_allclose(actions, expected, atol=1e-5)
    return model


def holds(now, stored):
    """A network may have gained options."""
    return all(holds(now[key], stored[key]) for key in stored) if isinstance(stored, dict) else now == stored


def test_a_run_resumes_after_its_network_has_gained_an_option_unless_that_is_set(monkeypatch):
    def learn(steps, **keywords):
        networks = {"network": "growing", "value_network": "growing", "nsteps": 8, "nminibatches": 1, "num_env": 1}
        return ppo2.learn(env="CartPole-v1", total_timesteps=steps, log_path="run", resume=True, **networks | keywords)

    monkeypatch.setattr(models, "_factories", dict(models._factories))
    models.register("growing")(lambda width=4: models.mlp(1, width))
    learn(8)
    models.register("growing")(lambda width=4, activation="tanh": models.mlp(1, width, activation))
    with pytest.raises(UsageError, match="activation was tanh and is now relu"):
        learn(16, activation="relu")
    learn(16)
    assert any(Path("run/checkpoints").glob("step-*16"))


@pytest.mark.parametrize(
    "source", [*STORED.glob("*/run"), *RELEASED.glob("*/*/")], ids=lambda path: "-".join(path.parts[-2:])
)
def test_a_stored_run_acts_as_it_did_and_resumes(source, capsys):
    copy(source, "run")
    for file in source.parent.glob("demonstrations.npz"):
        shutil.copyfile(file, file.name)
    before, stored = check_acts_as_recorded("run"), json.loads(Path("run/metadata.json").read_text())
    steps = int(max(Path("run/checkpoints").glob("step-*")).name.removeprefix("step-"))

    resumed = run.main(["--resume", "--log_path=run", f"--num_timesteps={3 * steps}"])

    said, now = capsys.readouterr().out, json.loads(Path("run/metadata.json").read_text())
    options = options_of(run.get_learn_function(stored["algorithm"]))
    defaults = {name: options[name].default for name in now["arguments"].keys() - stored["arguments"].keys()}
    of_model = {"value_network": "value", "normalize_observations": "normalize_observations"}
    defaults |= {name: stored["network"][key] for name, key in of_model.items() if name in defaults}
    assert f"Resuming at step {steps:,}" in said and "Warning" not in said
    assert now["ended"] == "completed"
    # The network's description has the two options that were among network_kwargs, and the others are gone.
    moved, gone = {"value_network", "normalize_observations"}, stored["arguments"].keys() - now["arguments"].keys()
    assert holds(now["network"], stored["network"]) and gone <= REMOVED
    expected = json.loads(json.dumps(defaults)) | stored["arguments"] | {"total_timesteps": 3 * steps}
    for name in now["arguments"].keys() - (moved & defaults.keys()):
        assert now["arguments"][name] == expected[name], name
    assert not np.array_equal(flat_weights(resumed), flat_weights(before))


def test_a_stored_sweep_is_finished_and_can_be_extended(capsys):
    copy(STORED / "1" / "sweep", "sweep")
    grid = ["--alg=a2c", "--env=CartPole-v1", "--nsteps=32", "--num_env=1", "--num_hidden=2", "--num_layers=1"]
    main(["sweep", *grid, "--log_path=sweep", "--num_timesteps=64"])
    assert "Nothing is left to do: 1 of 1 job finished" in capsys.readouterr().out
    (job,) = Path("sweep").glob("*/*")
    episodes = bench.load_results(job).l.tolist()

    with Command("sweep", *grid, "--log_path=sweep", "--num_timesteps=128") as sweep:
        sweep.finish()
    assert "Resuming at step 64" in (job / "output.txt").read_text()
    assert episodes and bench.load_results(job).l.tolist()[: len(episodes)] == episodes


def test_stored_variables_and_demonstrations_open():
    variable = tf.Variable([0.0, 0.0])
    tf_util.load_variables(STORED / "1" / "variables.safetensors", [variable])
    assert variable.numpy().tolist() == [1, 2]
    demonstrations, model = (
        read_demonstrations(STORED / "1" / "demonstrations.npz"),
        baselines.load(STORED / "1" / "run"),
    )
    assert len(demonstrations.actions) == 20
    np.testing.assert_allclose(model.predict(demonstrations.observations)[0], demonstrations.actions, atol=1e-5)
