import os
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import baselines
from baselines import UsageError
from baselines.her.experiment.data_generation import fetch_data_generation
from tests.demos.support import objects
from tests.her.envs import Point
from tests.her.support import batches_in, collect, train
from tests.support import read_rows

SHOWN = np.float32([0.5, -0.25])


def write(lengths=(5, 3, 4), **changes):
    """Episode n is always at (n, n) + 10, where no policy can be."""
    keys = Point.observation_space
    arrays = {
        "obs": objects([[dict.fromkeys(keys, np.full(2, 10.0 + n))] * (steps + 1) for n, steps in enumerate(lengths)]),
        "acs": objects([np.tile(SHOWN, (steps, 1)) for steps in lengths]),
        "info": objects([[{"is_success": 1.0}] * steps for steps in lengths]),
    }
    np.savez("demo.npz", **{name: array for name, array in (arrays | changes).items() if array is not None})
    return "demo.npz"


def test_demonstrations_fill_the_last_rows_feed_the_statistics_and_are_imitated():
    env = Point(action_space=spaces.Box(-2, 2, (2,)))
    keywords = {"demo_batch_size": 3, "num_demo": 2, "n_batches": 150, "pi_lr": 0.01, "horizon": 12}
    (batches,), model = batches_in(env, demo_file=write(), **keywords)
    assert np.abs(batches.o[:, :5]).max() <= 1 and set(batches.o[:, 5:].ravel()) == {10, 11}
    assert (batches.u[:, 5:] == SHOWN / 2).all()
    assert float(read_rows("run/progress.csv")[0]["stats_o/mean"]) > 3
    assert model.predict(dict.fromkeys(env.observation_space, np.full(2, 10.0)))[0] == pytest.approx(SHOWN, abs=0.1)


def test_without_the_cloning_loss_demonstrations_are_only_replayed():
    (batches,), _ = batches_in(demo_file=write(info=None), demo_batch_size=8, bc_loss=False)
    assert batches.o.min() >= 10 and "loss/cloning_loss" not in read_rows("run/progress.csv")[0]


class Command:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"acs": None}, "has no acs"),
        ({"acs": np.zeros((2, 5, 2))}, "3 in obs, 2 in acs"),
        ({"acs": np.zeros((3, 6, 2)), "info": None}, "her needs next_observations"),
        ({"acs": np.zeros((3, 5, 3))}, r"actions are Box\[2\]: it has arrays of shape \(3,\)"),
        ({"acs": np.full((3, 5, 2), np.nan)}, "holds a NaN"),
        ({"obs": np.zeros((3, 6, 2))}, "observations are Dict.*it has arrays"),
        ({"obs": np.full((3, 6), dict.fromkeys(Point.observation_space, np.zeros(3)))}, r"fit this env.*\(3,\)"),
        ({"info": np.zeros((3, 5))}, "info dicts"),
        ({"info": objects([Command()])}, "mkdir.*could run code"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        train(demo_file=write((5, 5, 5), **changes), demo_batch_size=4)
    assert not Path("run").exists() and not Path("ran").exists()


def test_a_recorded_file_serves_too():
    baselines.record(train(steps=0), "recorded.npz", TimeLimit(Point(), 5), episodes=2, seed=0)
    (batches,), _ = batches_in(run=collect, demo_file="recorded.npz", demo_batch_size=8)
    assert np.isin(batches.o, np.load("recorded.npz")["observations/observation"].astype(np.float32)).all()


def test_the_demonstrator_succeeds_and_her_reads_its_file(capsys):
    fetch_data_generation.main(["--episodes=5", "--seed=0", "--output=demos/fetch"])
    assert "5 of 5 episodes succeeded" in capsys.readouterr().out
    with np.load("demos/fetch", allow_pickle=True) as file:
        assert [file[name].shape for name in ("obs", "acs", "info")] == [(5, 51), (5, 50, 4), (5, 50)]
        assert all(np.linalg.norm(obs["achieved_goal"] - obs["desired_goal"]) < 0.05 for obs in file["obs"][:, -1])
    train("FetchPickAndPlace-v4", 50, demo_file="demos/fetch", demo_batch_size=4)
    assert float(read_rows("run/progress.csv")[0]["loss/cloning_loss"]) > 0
