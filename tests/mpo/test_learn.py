import numpy as np
import pytest
from gymnasium import spaces

from baselines import RunOptions, UsageError, mpo
from tests import learning
from tests.envs import Counter, Identity

BOX = spaces.Box(np.float32([0, -1]), np.float32([10, 3]))


def untrained(space, **keywords):
    env = Counter(action_space=space)
    return mpo.learn(env=env, total_timesteps=0, num_layers=1, num_hidden=4, seed=0, preset=False, **keywords)


@pytest.mark.parametrize(
    ("space", "keywords", "expected"),
    [
        (BOX, {}, [10, [10, 10], [1000, 1000], 10]),
        (BOX, {"init_temperature": 1, "init_alpha": 0, "init_alpha_std": 5}, [1, [0, 0], [5, 5], 1]),
        (spaces.Discrete(2), {}, [3, 3]),
    ],
)
def test_the_dual_variables_start_where_they_are_told(space, keywords, expected):
    assert [raw.numpy().tolist() for raw in untrained(space, **keywords).agent.duals.weights] == expected


def test_a_gaussian_starts_in_the_middle_of_the_bounds_and_is_clipped_to_them():
    model = untrained(BOX, init_std=0.2)
    actions = model.step(np.zeros((4000, 1)))[0]
    np.testing.assert_allclose([actions.mean(0), actions.std(0)], [[5, 1], [1, 0.4]], rtol=0.05)
    model.agent.actor.layers[-1].bias.assign([0.5, -3, 0, 0])
    assert model.predict(np.zeros(1))[0].tolist() == [7.5, -1]
    assert model.policy.mode(np.float32([[0.5, -3, 0, 0]])).numpy().tolist() == [[0.5, -1]]


def test_a_categorical_policy_samples_its_softmax_over_the_allowed_actions():
    model, obs = untrained(spaces.Discrete(3, start=-1)), np.zeros((4000, 1))
    model.agent.actor.layers[-1].bias.assign(np.log([0.1, 0.3, 0.6], dtype=np.float32))
    np.testing.assert_allclose(np.bincount(model.step(obs)[0] + 1) / 4000, [0.1, 0.3, 0.6], atol=0.03)
    masked = model.predict(obs, action_mask=[1, 1, 0], deterministic=False)[0]
    np.testing.assert_allclose(np.bincount(masked + 1) / 4000, [0.25, 0.75], atol=0.03)
    assert set(model.step(obs, action_mask=[1, 1, 0])[0]) == {-1, 0}
    assert model.predict(obs[0])[0] == 1


@pytest.mark.parametrize(
    ("space", "keywords", "message"),
    [
        (spaces.Discrete(2), {"epsilon_std": 0.1}, "epsilon_std is for Box actions"),
        (spaces.MultiBinary(2), {}, "needs Box or Discrete actions"),
        (BOX, {"num_samples": 1}, "Set it to 2 or more"),
        (spaces.Box(-1, np.inf, (1,)), {}, "mpo needs finite action bounds"),
    ],
)
def test_what_cannot_work_is_refused(space, keywords, message):
    with pytest.raises(UsageError, match=message):
        untrained(space, **keywords)


@pytest.mark.parametrize(
    ("kind", "least_reward"),
    [("continuous", -0.03), pytest.param("discrete", 0.9, marks=pytest.mark.xla)],  # the contract compiles the other
)
def test_learns_one_step_episodes_within_the_bounds_on_the_kl(kind, least_reward):
    """A policy that was fitted in the states that transitions lead to would have nothing to go by."""

    class OneStep(Identity):
        def step(self, action):
            obs, *rest = super().step(action)
            return 0 * obs, *rest

    def make_env():
        return OneStep(learning.IDENTITY_SPACES[kind], length=1)

    rows = []
    options = RunOptions(callbacks=[lambda status: rows.append(status.metrics)])
    settings = {"num_layers": 2, "num_hidden": 16, "batch_size": 32, "lr": 3e-3, "dual_lr": 0.1, "epsilon_policy": 0.01}
    settings |= {"learning_starts": 600, "train_freq": 40, "gradient_steps": 40, "target_update_period": 10}
    if kind == "continuous":
        settings |= {"num_samples": 8, "init_std": 0.2}
    model = mpo.learn(env=make_env(), total_timesteps=1600, seed=0, preset=False, options=options, **settings)
    rewards, _ = learning.play(model, make_env, steps=4)
    assert rewards.mean() > least_reward
    for name in ("kl_ratio/weights", "kl_ratio/policy"):
        assert np.mean([row[name] for row in rows[-10:]]) < 1.3
