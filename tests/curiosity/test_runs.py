"""Curiosity in a run of ppo2."""

import copy

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, ppo2
from baselines.common.vec_env import DummyVecEnv
from baselines.kit.curiosity import Curiosity
from tests.a2c.updates import skip_updates
from tests.contract.envs import NESTED
from tests.envs import Counter, Noise
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

SMALL = {"num_hidden": 8, "nsteps": 4, "nminibatches": 1, "noptepochs": 1, "preset": False, "seed": 0}


def learn(env, steps, **keywords):
    return ppo2.learn(network="mlp", env=env, total_timesteps=steps, **SMALL | keywords)


@unoptimized_graphs()
@pytest.mark.parametrize("lag", [None, 1])
def test_the_scaled_bonus_for_the_true_next_observation_joins_the_reward(monkeypatch, lag):
    updates, trained = skip_updates(monkeypatch), []
    monkeypatch.setattr(Curiosity, "errors", lambda _, obs, actions, next_obs: next_obs[:, 0] + 10 * actions[:, 1])
    monkeypatch.setattr(Curiosity, "train", lambda _, columns, rows, lr, seed: trained.append((len(rows), lr)) or {})
    env = DummyVecEnv([lambda: Counter(3), lambda: Counter(3, terminated=False, truncated=True, offset=2.5)])
    keywords = {"curiosity_coef": 3, "curiosity_lr": 0.5, "gamma": 0.5, "lam": 0, "noptepochs": 2, "lag": lag}
    model = learn(env, 24, curiosity="icm", log_path="run", log_interval=1, bootstrap_time_limits=False, **keywords)

    reached = np.array([[1, 3.5], [2, 4.5], [3, 5.5]] * 4, np.float32).reshape(3, 8)  # never what a reset shows
    goes_on, sums, latest = np.repeat([1, 1, 0] * 4, 2).reshape(3, 8), [], np.zeros(2)
    for (batch, *_), shown, going, row in zip(updates, reached, goes_on, read_rows("run/progress.csv"), strict=True):
        errors = shown + 10 * batch.samples
        for step in errors.reshape(4, 2):
            sums.append(latest := 0.5 * latest + step)
        bonus = errors / np.std(sums)
        np.testing.assert_allclose(batch.returns, 1 + 3 * bonus + 0.5 * going * model.value(shown[:, None]), rtol=2e-3)
        assert float(row["bonus_mean"]) == pytest.approx(bonus.mean(), rel=2e-3) and float(row["eprewmean"]) == 3
    assert trained == [(2, 0.5)] * 3


@unoptimized_graphs()
def test_images_in_a_dict_and_mixed_actions_train_and_the_model_keeps_what_is_familiar(monkeypatch):
    skip_updates(monkeypatch)
    actions = spaces.Dict(move=spaces.Box(-2, 2, (2,)), tool=spaces.Discrete(3, start=1))
    model = learn(Noise(NESTED, actions), 4, curiosity="icm", log_path="run")
    assert float(read_rows("run/progress.csv")[0]["loss/inverse_loss"]) > 0
    assert any(len(weight.shape) == 4 for weight in model.curiosity.encoder.weights)
    np.testing.assert_equal(baselines.load("run").get_state()["curiosity"], model.get_state()["curiosity"])


def test_a_model_passes_its_policy_on_to_any_run_and_its_curiosity_to_the_same_method():
    model = learn(Counter(), 0, curiosity="icm")
    model.curiosity.observe(np.float32([[1], [3]]))
    for method, seen in (("icm", 1), ("disagreement", 0), (None, None)):
        other = learn(Counter(), 0, curiosity=method, load_path=copy.copy(model) if seen else model, seed=1)
        assert np.array_equal(flat_weights(other), flat_weights(model))
        assert (other.curiosity and other.curiosity.rollouts_seen) == seen


@pytest.mark.parametrize("keywords", [{"curiosity": "rnd"}, {"curiosity_coef": 2}, {"curiosity_lr": 0.1}], ids=str)
def test_settings_without_an_effect_are_refused(keywords):
    with pytest.raises(UsageError, match=next(iter(keywords))):
        learn(Counter(), 4, **keywords)


def test_two_ranks_keep_the_same_models_and_resume_exactly():
    assert run_on_two_ranks("tests.curiosity.ranks").count("All checks hold.") == 2
