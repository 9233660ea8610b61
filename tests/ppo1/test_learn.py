import functools
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, ppo1, run
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize
from baselines.ppo1 import pposgd_simple
from baselines.ppo1.mlp_policy import MlpPolicy
from tests.a2c.updates import skip_updates
from tests.envs import Counter, LampAndSwitch, Noise
from tests.learning import check_identity
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

SETTINGS = {
    "timesteps_per_actorbatch": 20,
    "clip_param": 0.2,
    "entcoeff": 0.01,
    "optim_epochs": 2,
    "optim_stepsize": 0.01,
    "optim_batchsize": 8,
    "gamma": 0.99,
    "lam": 0.95,
    "seed": 0,
    "options": RunOptions(log_path="run"),
}
small_policy = functools.partial(MlpPolicy, hid_size=4, num_hid_layers=1)


@unoptimized_graphs()
def learn_simply(env, policy_fn=small_policy, **arguments):
    return pposgd_simple.learn(env, policy_fn, **SETTINGS | arguments)


def test_learns_with_deviations_that_depend_on_the_observation():
    settings = {"timesteps_per_actorbatch": 1000, "optim_stepsize": 1e-3, "optim_batchsize": 250, "lam": 0}
    check_identity(ppo1.learn, "continuous", gaussian_fixed_var=False, **settings)


@pytest.mark.parametrize("limit", [{"max_timesteps": 80}, {"max_iters": 4}])
def test_a_linear_schedule_anneals_the_step_size_and_the_clip_range(limit, monkeypatch):
    given = skip_updates(monkeypatch)
    learn_simply(Counter(length=1000), schedule="linear", **limit)  # no episode ends
    _, minibatches, step_sizes, clip_ranges, _ = zip(*given, strict=True)
    assert step_sizes == pytest.approx([0.01, 0.0075, 0.005, 0.0025])
    assert clip_ranges == pytest.approx([0.2, 0.15, 0.1, 0.05])
    assert {rows.shape for rows in minibatches} == {(4, 8)}


@pytest.mark.parametrize(("limit", "count"), [({"max_episodes": 5}, 3), ({"max_seconds": 1e-3}, 1)])
def test_the_other_limits_and_a_constant_schedule(limit, count, monkeypatch):
    given = skip_updates(monkeypatch)
    learn_simply(Counter(length=10), optim_batchsize=None, **limit)
    assert [(rows.shape, step_size, clip) for _, rows, step_size, clip, _ in given] == [((2, 20), 0.01, 0.2)] * count


def test_the_old_signature_returns_the_policy_that_policy_fn_built():
    built, seen = [], []

    def policy_fn(name, ob_space, ac_space):
        built.append(small_policy(name, ob_space, ac_space))
        return built[-1]

    env = VecNormalize(make_vec_env("Pendulum-v1", None, 2, 0))
    policy = learn_simply(env, policy_fn, max_iters=2, callback=lambda local, _: seen.append(local["pi"].policy))
    assert built * 2 == seen == [policy, policy]
    assert {key for key in read_rows("run/progress.csv")[0] if not key.startswith("run/")} == {
        *("loss_pol_surr", "loss_pol_entpen", "loss_vf_loss", "loss_kl", "loss_ent", "ev_tdlam_before", "EpLenMean"),
        *("EpRewMean", "EpThisIter", "EpisodesSoFar", "TimestepsSoFar", "TimeElapsed"),
    }
    raw = np.float32([0.6, 0.8, 1])
    action, value = policy.act(False, env.normalize_obs(raw))
    assert action.shape == (1,) and np.ndim(value) == 0
    policy.save("policy")
    for model in (policy, baselines.load("policy"), baselines.load("run")):
        np.testing.assert_allclose(model.predict(raw)[0], action, atol=1e-6)
        assert model.make_env().spec.id == "Pendulum-v1"


def test_the_command_line_takes_a_loaded_models_policy(monkeypatch):
    skip_updates(monkeypatch)
    flags = "--env=Pendulum-v1", "--num_timesteps=16", "--timesteps_per_actorbatch=16", "--gaussian_fixed_var=false"
    trained = run.main(["--alg=ppo1", "--num_hidden=4", "--log_path=run", *flags])
    assert np.array_equal(flat_weights(run.main(["--load_path=run", "--num_timesteps=0"])), flat_weights(trained))


@unoptimized_graphs()
def test_the_preset_takes_other_spaces():
    env = Noise(spaces.Tuple([LampAndSwitch.observation_space, spaces.Discrete(4)]), spaces.MultiDiscrete([2, 3]))
    model = ppo1.learn(env=env, total_timesteps=20, **SETTINGS)
    assert float(read_rows("run/progress.csv")[0]["loss_kl"]) > 0
    assert env.action_space.contains(model.predict(env.reset()[0])[0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one of"),
        ({"max_iters": 1, "max_timesteps": 20}, "exactly one of"),
        ({"max_episodes": 1, "schedule": "linear"}, "needs a known end"),
        ({"max_iters": 1, "schedule": "cosine"}, "'constant' or 'linear'"),
        ({"max_iters": 1, "policy_fn": lambda *_: None}, "policy_fn gave a NoneType"),
        ({"max_iters": 1, "policy_fn": lambda n, ob, _: small_policy(n, ob, spaces.Discrete(5))}, "doesn't fit"),
    ],
)
def test_refusals_of_the_old_signature(keywords, message):
    with pytest.raises(UsageError, match=message):
        learn_simply(Counter(), **keywords)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"network": "lstm", "nlstm": 4}, "ppo1 can't train a recurrent network"),
        ({"network": "cnn", "normalize_observations": True}, "normalize_observations doesn't apply to images"),
        ({"policy_fn": small_policy, "num_hidden": 8}, "policy_fn makes the whole policy"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(UsageError, match=message):
        ppo1.learn(env=Noise(), total_timesteps=20, preset=False, **keywords)


def test_a_preset_gives_way_to_policy_fn():
    model = ppo1.learn(env="FetchReach-v4", total_timesteps=0, policy_fn=small_policy)
    assert model.description["policy"]["options"]["num_hidden"] == 4
