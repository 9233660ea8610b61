import itertools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, kit, run, sarsa
from baselines._training.finite import NonFiniteError
from baselines.sarsa.features import Features, Inputs
from baselines.sarsa.traces import Trace
from tests.contract.envs import NESTED
from tests.contract.test_own_envs import Masked as MaskInObservation
from tests.envs import Counter, Identity, Masked, Noise
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, stop_at

SQUARE, UNSCALED = spaces.Box(0, 1, (2,)), np.array([[0.5, 0.5], [0.5, 0.5], [0, 0]])


def learn(env, steps, **keywords):
    return sarsa.learn(env=env, total_timesteps=steps, **{"seed": 0, "progress": False} | keywords)


def features_of(space, tiles=8, tilings=8, order=None):
    return Features(Inputs(kit.EnvSpec(space, spaces.Discrete(2))), 2, tiles, tilings, order)


def weights_along(pairs, rewards, table, *rule):
    """After each step of an episode that terminates."""
    trace = Trace(table.shape[1])
    for pair, reward, following in zip(pairs, rewards, [*pairs[1:], None], strict=True):
        trace.waiting, trace.reward = pair, reward
        trace.learn(table, following, *rule)
        yield table.ravel().copy()


def test_three_steps_by_hand():
    pairs = [(np.array([0]), np.array(x, float)) for x in ((1, 0), (1, 1), (0, 1))]
    found = weights_along(pairs, [1, 0, 2], np.zeros((1, 2)), 0.5, 1, 0.8)
    np.testing.assert_allclose([*found], [(0.5, 0), (0.25, -0.25), (1.37, 1.115)])


def online_lambda_return(xs, rewards, first, alpha, gamma, lam):
    """The forward view, which learns the whole episode again after each step."""
    history, xs = [first], [*xs, 0 * xs[0]]
    for end in range(1, len(rewards) + 1):
        returns = [rewards[end - 1] + gamma * history[end - 1] @ xs[end]]
        for t in reversed(range(end - 1)):
            returns.insert(0, rewards[t] + gamma * ((1 - lam) * history[t] @ xs[t + 1] + lam * returns[0]))
        w = first
        for x, target in zip(xs, returns, strict=False):
            w = w + alpha * (target - w @ x) * x
        history.append(w)
    return history[1:]


@pytest.mark.parametrize(("count", "width", "lam"), [(3, 1, 0.9), (1, 4, 0.9), (2, 1, 0.3), (2, 1, 0)])
def test_the_sparse_trace_gives_the_weights_of_the_online_lambda_return(count, width, lam):
    """With a low lambda, rows leave the trace and come back."""
    rng = np.random.default_rng(0)
    table, rewards, alpha = rng.normal(size=(30, width)), rng.normal(size=60), rng.uniform(0.05, 0.2, width)
    pairs = [(np.sort(rng.choice(30, count, replace=False)), rng.uniform(-1, 1, width)) for _ in rewards]
    xs = [np.outer(np.isin(range(30), rows), values).ravel() for rows, values in pairs]
    wanted = online_lambda_return(xs, rewards, table.ravel().copy(), np.tile(alpha, 30), 0.95, lam)
    np.testing.assert_allclose([*weights_along(pairs, rewards, table, alpha, 0.95, lam)], wanted, atol=1e-6)


class Recorded(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.episodes = []

    def reset(self, **keywords):
        self.obs, info = super().reset(**keywords)
        self.episodes.append([])
        return self.obs, info

    def step(self, action):
        obs, (self.obs, reward, _, is_over, info) = self.obs, super().step(action)
        self.episodes[-1].append((obs, action, reward))
        return self.obs, reward, is_over, False, info


def test_a_run_is_the_online_lambda_return_of_the_episodes_that_it_played():
    env = Recorded(Noise(spaces.Discrete(3), spaces.Discrete(2), length=6))
    model, w = learn(env, 30, nsteps=5, lr=0.4, gamma=0.9, lam=0.7, epsilon=0.5), np.zeros(6)
    for episode in filter(None, env.episodes):
        xs = [np.eye(6)[2 * obs + action] for obs, action, _ in episode]
        w = online_lambda_return(xs, [reward for *_, reward in episode], w, 0.4, 0.9, 0.7)[-1]
    np.testing.assert_allclose(model.inspect(np.arange(3)).q_values.ravel(), w, atol=1e-6)


def test_tilings_are_shifted_by_odd_multiples_and_have_a_ninth_cell():
    cells, values = features_of(SQUARE)(np.array([[0.1, 0.05], [1, 1], [7, -7]]), UNSCALED)
    grid, within = np.divmod(cells, 81)
    assert (grid == range(8)).all() and (values == 1).all()
    # 0.8 and 0.4 of a cell, shifted by k / 8 and 3 k / 8
    assert (within[0] % 9).tolist() == [0, 0, 1, 1, 1, 1, 1, 1]
    assert (within[0] // 9).tolist() == [0, 0, 1, 0, 0, 1, 0, 1]
    assert (within[1] == 80).all() and (within[2] == 8).all()


def test_fourier_terms_and_their_step_sizes():
    features = features_of(SQUARE, order=1)
    np.testing.assert_allclose(features(np.array([[1 / 3, 1]]), UNSCALED)[1], [[1, -1, 0.5, -0.5]])
    np.testing.assert_allclose(features.rates * (3 + 0.5**0.5), [1, 1, 1, 0.5**0.5])


def test_each_combination_of_discrete_parts_has_its_own_cell():
    space = spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(1), spaces.MultiDiscrete([2, 4])])
    rows = np.array([*itertools.product((5, 6, 7), (0, 1), (0, 1), range(4))])
    encoded = kit.EnvSpec(space, spaces.Discrete(2)).observations.encode((rows[:, 0], rows[:, 1:2], rows[:, 2:]))
    assert sorted(features_of(space)(encoded, None)[0].ravel()) == [*range(48)]


class Sign(Noise):
    """Pays for telling whether a number from 99 to 101 is above 100, whatever its bounds say."""

    def __init__(self, low, high):
        super().__init__(spaces.Box(low, high, (1,)), spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.obs = self.np_random.uniform(99, 101, 1).astype(np.float32)
        return self.obs, {}

    def step(self, action):
        return self.obs, 1.0 if action == (self.obs[0] > 100) else -1.0, True, False, {}


@pytest.mark.parametrize(
    ("low", "high", "features"),
    [(98, 102, None), (-np.inf, np.inf, "fourier"), (0, np.inf, None), (-1e6, 1e6, None), (-3e38, 3e38, None)],
)
def test_it_learns_whatever_the_bounds(low, high, features):
    model = learn(Sign(low, high), 600, survey_steps=200, features=features)
    assert model.actor()([[99.1], [99.7], [100.3], [100.9]], None, ()).tolist() == [0, 0, 1, 1]
    is_trusted = low == 98
    assert model.survey.steps == (100 if is_trusted else 200)
    assert model.scale.numpy().ravel() == pytest.approx([100, 2, 0] if is_trusted else [100, 1, 1], abs=0.05)


def test_without_the_survey_huge_bounds_hide_the_number():
    values = learn(Sign(-1e6, 1e6), 200, survey_steps=0).inspect([[99.1], [100.9]]).q_values
    assert values.any() and np.array_equal(*values)


def test_a_run_that_ends_in_its_survey_says_so(capsys):
    learn(Counter(), 100)
    assert "has learned nothing" in capsys.readouterr().out


def test_ties_are_broken_at_random():
    env = Counter(action_space=spaces.Discrete(3))
    learn(env, 300, epsilon=0)
    assert np.bincount(env.actions).min() > 70


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
def test_each_of_several_envs_has_its_own_trace(mode):
    """With a lambda of 1 a reward reaches the steps before it, but none of another env or episode."""
    makers = [lambda own=own: Counter(*own, action_space=spaces.Discrete(1)) for own in ((3,), (5, True, False, 4))]
    makers = [
        lambda make=make: gymnasium.wrappers.TransformObservation(make(), lambda x: int(x[0]), spaces.Discrete(10))
        for make in makers
    ]
    model = learn(gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode), 30, nsteps=15, lr=1, gamma=1, lam=1)
    assert model.inspect(np.arange(10)).value.tolist() == [3, 2, 1, 0, 5, 4, 3, 2, 1, 0]


class Prize(gymnasium.Env):
    """One state. Action 0 pays 10, and is allowed only in the first of two steps."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": [1, 0]}

    def step(self, action):
        return 0, 10.0 * (action == 0), False, bool(action), {"action_mask": [0, 1]}


def test_masks_bound_the_actions_and_the_targets_at_a_time_limit():
    assert learn(Prize(), 100, mask_actions=True, lr=0.5).table.ravel() == pytest.approx([10, 0])

    model = learn(Masked(terminated=False), 500, survey_steps=100, mask_actions=True)  # the env checks each action
    assert model.predict([3.0], action_mask=[0, 0, 0, 0, 1])[0] == 3

    model = learn(MaskInObservation("observation"), 100, mask_actions=True, gamma=0.5, lr=0.5, lam=0)
    assert model.features.cells == 2  # the mask is no feature
    found = model.inspect({"action_mask": np.int8([0, 1, 0]), "a": 0})
    assert found.q_values == pytest.approx([2, 2, 2], abs=0.01)


@pytest.mark.parametrize(("size", "order"), [(4, None), (5, 3), (8, 2), (13, 1)])
def test_the_number_of_inputs_chooses_the_features(size, order):
    settings = learn(Noise(spaces.Box(0, 1, (size,))), 0).settings
    assert (settings["features"], settings["order"]) == ("fourier" if order else "tiles", order)


@pytest.mark.parametrize(
    ("space", "keywords", "message"),
    [
        (spaces.Box(0, 1, (14,)), {}, r"2\^14 terms, and the limit is 8,192"),
        (spaces.Box(0, 1, (6,)), {"features": "tiles"}, "Tiles over 6 numbers need more than the limit"),
        (SQUARE, {"tilings": 10**12}, "more than the limit"),
        (SQUARE, {"order": 10**9}, "Lower order"),
        (spaces.MultiBinary(5000), {}, "discrete parts need more than the limit"),
        (SQUARE, {"features": "tiles", "order": 2}, "order has no effect"),
        (SQUARE, {"features": "fourier", "tiles": 2}, "tiles has no effect"),
        (spaces.Discrete(3), {"order": 2}, "plain table"),
        (spaces.Box(0, np.inf, (1,)), {"survey_steps": 0}, "needs finite bounds"),
    ],
)
def test_refusals(space, keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(Noise(space), 100, log_path="run", **keywords)
    assert not Path("run").exists()


def test_diverging_weights_end_the_run():
    with pytest.raises(NonFiniteError, match="loss"):
        learn(Identity(spaces.Discrete(2)), 2000, lr=100)


@pytest.mark.parametrize("keywords", [{}, {"order": 1}, None])
@unoptimized_graphs()
def test_a_dict_loads_and_exports(keywords):
    space = NESTED["a"] if keywords is None else spaces.Dict(a=NESTED["a"], b=spaces.Box(0, np.inf, (2,)))
    model = learn(Noise(space), 300, survey_steps=100, log_path="run", **keywords or {})
    obs = space.sample()
    np.testing.assert_allclose(
        baselines.load("run").inspect(obs).q_values, model.outputs(model.spec.encode_raw(obs)[0])[0], atol=1e-6
    )
    baselines.export(model, "policy.onnx")  # which holds itself against predict


def test_the_command_resumes_in_the_survey_and_goes_on_from_a_model():
    flags = {"env": "Acrobot-v1", "order": 1, "nsteps": 5, "lr": 0.1, "epsilon": 0.1, "seed": 0}
    unbroken = sarsa.learn(total_timesteps=200, **flags)
    run.main(["--alg=sarsa", *(f"--{key}={x}" for key, x in flags.items()), "--num_timesteps=5", "--log_path=run"])
    assert not baselines.load("run").survey.is_over
    resumed = run.main(["--resume", "--log_path=run", "--num_timesteps=200"])
    assert resumed.table.any() and np.array_equal(flat_weights(resumed), flat_weights(unbroken))

    later = sarsa.learn(load_path="run", total_timesteps=50, log_path="later", callbacks=[stop_at(5)])
    assert np.array_equal(later.scale, resumed.scale) and not np.array_equal(later.table, resumed.table)
    assert sarsa.learn(env="Acrobot-v1", total_timesteps=50, log_path="later", resume=True).settings["order"] == 1
