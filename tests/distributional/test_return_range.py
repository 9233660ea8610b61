"""The atoms of c51, rainbow and d4pg follow the returns, unless their ends are given."""

import importlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

SMALL = {"num_hidden": 8, "num_atoms": 11, "batch_size": 32, "learning_starts": 100, "train_freq": 50, "seed": 0}


class Prize(gymnasium.Env):
    """One step. Action 1 pays 1,000 half of the time, and 0 a sure 120, times `scale`. Those between mix the two."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, alg, scale=1.0):
        self.action_space, self.scale = spaces.Box(0, 1, (1,)) if alg == "d4pg" else spaces.Discrete(2), scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        reward = 1000 * (self.np_random.random() < 0.5) if action > self.np_random.random() else 120
        return np.ones(1, np.float32), self.scale * reward, True, False, {}


def learn(alg, env, steps, options=None, **keywords):
    own = {"num_layers": 1, "action_noise": 1} if alg == "d4pg" else {"hiddens": [], "exploration_final_eps": 0.5}
    options = RunOptions(**{"log_path": "run", **(options or {})})
    keywords = SMALL | own | {"lr": 0.01, "preset": False} | keywords
    return importlib.import_module(f"baselines.{alg}").learn(
        env=env, total_timesteps=steps, options=options, **keywords
    )


def atoms_of(model):
    return (model.agent if model.algorithm == "d4pg" else model.agent.online).atoms.array()


@pytest.mark.parametrize(("alg", "scale"), [("c51", 1e-6), ("d4pg", 1e-3)])
def test_the_larger_prize_is_chosen_and_valued_in_any_units(alg, scale):
    model = learn(alg, Prize(alg, scale), 1000, gradient_steps=30, learning_starts=500, batch_size=64)
    for each in (model, baselines.load("run")):
        assert each.predict(np.ones(1))[0] > 0.9
        assert each.value(np.ones((1, 1))) == pytest.approx(500 * scale, rel=0.25)
    assert float(read_rows("run/progress.csv")[-1]["v_max"]) == pytest.approx(1500 * scale)
    if alg != "d4pg":  # acting in NumPy has the atoms too
        np.testing.assert_allclose(
            model.policy.outputs(np.ones((1, 1), np.float32)).max(), model.value([[1]]), rtol=1e-4
        )


@unoptimized_graphs()
def test_a_given_range_stays_even_where_it_picks_the_smaller_prize():
    model = learn("c51", Prize("c51"), 1000, gradient_steps=15, v_min=-100, v_max=100)
    assert model.predict(np.ones(1))[0] == 0 and atoms_of(model)[[0, -1]].tolist() == [-100, 100]
    model.save("model")
    for how in ({"options": {"resume": True}}, {"load_path": "model"}):
        assert np.array_equal(atoms_of(learn("c51", Prize("c51"), 1050, gradient_steps=15, **how)), atoms_of(model))


class Growing(Prize):
    def step(self, action):
        self.scale *= 1.01
        return super().step(action)


@unoptimized_graphs()
def test_a_resume_is_exact_while_the_atoms_move():
    unbroken = learn("rainbow", Growing("rainbow"), 600, {"log_path": "unbroken"})
    stopped = learn("rainbow", Growing("rainbow"), 600, {"callbacks": [lambda status: status.steps >= 300]})
    resumed = learn("rainbow", Growing("rainbow"), 600, {"resume": True})
    assert atoms_of(resumed)[-1] > 5 * atoms_of(stopped)[-1]
    assert np.array_equal(flat_weights(resumed), flat_weights(unbroken))


def test_ranks_share_a_range_that_holds_the_returns_of_both():
    run_on_two_ranks("tests.distributional.test_return_range")
    for rank in (0, 1):
        np.testing.assert_allclose(np.load(f"ends-{rank}.npy"), [[-3000, 1500]] * 2)


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    models = [learn(alg, Prize(alg, (1, -2)[rank]), 200, {"log_path": alg}) for alg in ("c51", "d4pg")]
    np.save(f"ends-{rank}", [atoms_of(model)[[0, -1]] for model in models])
