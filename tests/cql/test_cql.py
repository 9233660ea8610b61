import json
import math
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, cql
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecNormalize
from baselines.cql.agent import exact_gap, sampled_gap, weight_loss
from baselines.kit import recorded_episode, squashed_log_prob, squashed_sample, tf
from tests import off_policy
from tests.a2c.updates import skip_steps
from tests.demos.support import one_step_data, played
from tests.envs import Counter, Noise
from tests.off_policy import first_gradient, forward, numerical_gradient, values, weights_of
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows

SETTINGS = {"tau": 0.1, "ent_coef": 0.3, "penalty_weight": 2.0, "target_gap": 0.5}
DISCRETE = {"env": Noise(spaces.Box(-9, 9, (3,)), spaces.Discrete(3))}
SMALL = {"num_hidden": 16, "batch_size": 32, "lr": 0.01, "actor_lr": 0.003, "cloning_steps": 0, "seed": 0}
SMALL |= {"preset": False}


def log_sum_exp(x, axis):
    return np.log(np.exp(x).sum(axis))


def test_the_sampled_gap_of_a_flat_critic_is_the_log_of_the_actions_volume():
    gap = sampled_gap(tf.fill((2, 30, 4), 7.0), tf.fill((30, 4), -3 * math.log(2)), tf.fill((2, 4), 7.0))
    assert float(gap) == pytest.approx(math.log(2**3), abs=1e-5)


def test_the_exact_gap():
    assert float(exact_gap(np.log(np.float32([[[1, 3]]])), tf.zeros((1, 1)))) == pytest.approx(math.log(4))


def test_the_weights_loss():
    assert float(weight_loss(tf.constant(3.0), tf.constant(12.0), 10)) == -6


def test_the_log_probability_of_a_given_action_is_that_of_drawing_it():
    outputs = tf.constant([[0.3, -1.0, -0.5, 0.2]])
    action, log_prob = squashed_sample(outputs, tf.constant([[1.0, 0.4]]))
    assert squashed_log_prob(outputs, action).numpy() == pytest.approx(log_prob.numpy(), abs=1e-5)


def check_step(model, batches, is_cloning, critic_terms, actor_loss):
    """`critic_terms(weights)` gives the squared error and the gap."""
    before = weights_of(model)
    weight = 2 * math.exp(before["log_penalty_factor.0"])
    noise = model.agent.draw_noise(np.random.default_rng(5), 1, 16)
    batch, noise = tf.nest.map_structure(lambda x: x if x is None else tf.constant(x[0]), (batches, noise))
    metrics = model.agent.update(batch, noise, is_cloning, 0.01, 0.001)
    error, gap = critic_terms(before)
    assert [float(metrics[name]) for name in ("loss/critic_loss", "gap")] == pytest.approx([error, gap], rel=1e-4)
    expected = numerical_gradient(lambda weights: np.dot(critic_terms(weights), [1, weight]), before, "critic")
    assert first_gradient(model, "critic_optimizer") == pytest.approx(expected, rel=1e-3, abs=1e-4)
    expected = numerical_gradient(actor_loss, before, "actor")
    assert first_gradient(model, "actor_optimizer") == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert first_gradient(model, "penalty_optimizer") == pytest.approx([-weight * (gap - 0.5)], rel=1e-3)
    after = weights_of(model)
    moved = [np.abs(after[name] - before[name]).max() for name in ("critic_1.0", "actor.0")]
    assert moved == pytest.approx([0.01, 0.001], rel=0.01)
    off_policy.check_targets_moved(before, after, 0.1)


@pytest.mark.parametrize("is_cloning", [False, True])
def test_a_step_with_box_actions_equals_its_twin(is_cloning):
    model, batches = off_policy.make_model(cql.learn, penalty_samples=3, **SETTINGS), off_policy.make_batches()
    batches.actions[0, 0] = [1, -1]
    obs, actions, returns, discounts, next_obs = (column[0] for column in batches[:5])
    uniform, now, following = (noise[0] for noise in model.agent.draw_noise(np.random.default_rng(5), 1, 16))
    start = weights_of(model)

    def sample(weights, obs, noise=None, given=None):
        mean, log_std = np.split(forward(weights, "actor", obs), 2, axis=1)
        log_std = np.clip(log_std, -20, 2)
        u = mean + np.exp(log_std) * noise if given is None else np.arctanh(np.clip(given, -0.999, 0.999))
        gaussian = -0.5 * ((u - mean) / np.exp(log_std)) ** 2 - log_std - 0.5 * math.log(2 * math.pi)
        return np.tanh(u), (gaussian + 2 * np.log(np.cosh(u))).sum(1)

    drawn = [(a, np.full(16, math.log(1 / 4))) for a in uniform] + [sample(start, obs, noise) for noise in now]
    drawn += [sample(start, next_obs, noise) for noise in following]
    targets = returns + discounts * values(start, "target_critic", next_obs, drawn[6][0]).min(0)

    def critic_terms(weights):
        data = values(weights, "critic", obs, actions)
        weighted = [values(weights, "critic", obs, action) - log_density for action, log_density in drawn]
        return np.mean((data - targets) ** 2), np.mean(log_sum_exp(weighted, 0) - math.log(9) - data)

    def actor_loss(weights):
        if is_cloning:
            return -sample(weights, obs, given=actions)[1].mean()
        action, log_prob = sample(weights, obs, now[0])
        return np.mean(0.3 * log_prob - values(weights, "critic", obs, action).min(0))

    check_step(model, batches, is_cloning, critic_terms, actor_loss)


@pytest.mark.parametrize("is_cloning", [False, True])
def test_a_step_with_discrete_actions_equals_its_twin(is_cloning):
    model, rng = off_policy.make_model(cql.learn, **SETTINGS | DISCRETE), np.random.default_rng(0)
    batches = off_policy.make_batches()._replace(actions=rng.integers(3, size=(1, 16), dtype=np.int32))
    obs, actions, returns, discounts, next_obs = (column[0] for column in batches[:5])

    def log_policy(weights, obs):
        logits = forward(weights, "actor", obs)
        return logits - log_sum_exp(logits, 1)[:, None]

    def both(weights, prefix, obs):
        return np.array([forward(weights, f"{prefix}_{n}", obs) for n in (1, 2)])

    start = weights_of(model)
    next_values = (np.exp(log_policy(start, next_obs)) * both(start, "target_critic", next_obs).min(0)).sum(1)

    def critic_terms(weights):
        every = both(weights, "critic", obs)
        data = every[:, np.arange(16), actions]
        return np.mean((data - returns - discounts * next_values) ** 2), np.mean(log_sum_exp(every, 2) - data)

    def actor_loss(weights):
        log_probs = log_policy(weights, obs)
        if is_cloning:
            return -log_probs[np.arange(16), actions].mean()
        return np.mean((np.exp(log_probs) * (0.3 * log_probs - both(weights, "critic", obs).min(0))).sum(1))

    check_step(model, batches, is_cloning, critic_terms, actor_loss)


@pytest.mark.parametrize(("penalty_weight", "lowest", "highest"), [(0, 9, 10), (0.1, 4.5, 6.5)])
def test_the_policy_takes_the_best_action_that_the_data_supports(penalty_weight, lowest, highest):
    """The reward rises with the action, but the data stops at 6 of 10. Cloning would take 3."""
    actions = np.random.default_rng(0).uniform(0, 6, (500, 1))
    keywords = SMALL | {"expert_path": one_step_data(actions, actions[:, 0] / 6), "penalty_weight": penalty_weight}
    env = Counter(action_space=spaces.Box(0, 10, (1,)))
    model = cql.learn(env=env, total_timesteps=800, penalty_samples=2, **keywords)
    assert lowest < model.predict([1])[0] <= highest


def test_cloning_comes_first_and_a_learned_weight_steers_the_gap():
    actions, chosen = np.array([0] * 7 + [1] * 3), []
    options = RunOptions(log_path="run", callbacks=[lambda status: chosen.append(status.model.predict([1])[0])])
    keywords = SMALL | {"expert_path": one_step_data(actions, 2.0 * actions), "cloning_steps": 200, "target_gap": 0.9}
    model = cql.learn(env=Counter(), total_timesteps=1200, penalty_weight=1, options=options, **keywords)
    assert chosen[:2] == [0, 0] and chosen[-1] == baselines.load("run").predict([1])[0] == 1
    assert float(read_rows("run/progress.csv")[-1]["gap"]) == pytest.approx(0.9, abs=0.1)
    assert model.step([[1]] * 3)[0].tolist() == [1] * 3


@unoptimized_graphs()
def test_a_learned_weight_starts_where_it_is_told_and_comes_back_from_its_cap():
    keywords = SMALL | {"env": Counter(), "expert_path": one_step_data(np.arange(2), np.ones(2)), "lr": 0.1}
    keywords |= {"gradient_steps": 1, "log_interval": 1, "options": RunOptions(log_path="run")}
    cql.learn(total_timesteps=1, **keywords)
    weights = []
    for target_gap in (-9, 9):
        cql.learn(total_timesteps=20, load_path="run", penalty_weight=9e5, target_gap=target_gap, **keywords)
        weights.append([float(row["penalty_weight"]) for row in read_rows("run/progress.csv")])
    assert [weights[0][0], weights[0][-1], weights[1][0]] == pytest.approx([9e5, 1e6, 1e6], rel=1e-4)
    assert weights[1][-1] < 0.999e6


def test_the_envs_reward_scale_and_normaliser_apply_to_the_data():
    demos = played("CartPole-v1", lambda obs: 0)
    env = VecNormalize(make_vec_env("CartPole-v1", None, 1, 0, reward_scale=3))
    model = cql.learn(env=env, total_timesteps=200, expert_path=demos, gamma=0, penalty_weight=0, **SMALL)
    assert env.ob_rms.mean == pytest.approx(demos.observations.mean(0), abs=1e-4)
    obs = model.spec.encode_raw(demos.observations)[0]
    assert model.agent.critics[0](obs).numpy()[:, 0] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "cql needs rewards and next_observations and terminals apart from timeouts, which demos"),
        ({"target_gap": 1, "penalty_weight": 0}, "can't start from 0"),
        ({"penalty_samples": 2}, "Leave out penalty_samples"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        cql.learn(
            env=Counter(), total_timesteps=9, expert_path=recorded_episode("demos", [[0.0]], [1]), **SMALL | keywords
        )


def test_step_keeps_to_an_action_mask():
    model, obs = cql.learn(env="CartPole-v1", total_timesteps=0, num_hidden=4, seed=0), np.zeros((50, 4), np.float32)
    assert set(model.step(obs)[0]) == {0, 1}
    assert set(model.step(obs, action_mask=np.tile([0, 1], (50, 1)))[0]) == {1}


def test_a_run_that_would_only_clone_says_so(monkeypatch):
    skip_steps(monkeypatch)
    keywords = SMALL | {"expert_path": one_step_data(np.arange(2), np.ones(2)), "cloning_steps": 100}
    with pytest.warns(UserWarning, match="only clones. Lower cloning_steps"):
        cql.learn(env=Counter(), total_timesteps=100, **keywords)


def test_by_default_it_clones_for_a_twentieth_of_the_run_and_keeps_that_when_it_is_extended(monkeypatch):
    skip_steps(monkeypatch)
    keywords = {"expert_path": one_step_data(np.arange(2), np.ones(2)), "num_hidden": 4, "log_path": "run"}
    for steps in (200, 400):
        cql.learn(env=Counter(), total_timesteps=steps, resume=True, **keywords)
        assert json.loads(Path("run/metadata.json").read_text())["arguments"]["cloning_steps"] == 10


def test_inspect_gives_the_lower_critics_values_and_their_mean_under_the_masked_policy():
    model = cql.learn(env=Counter(action_space=spaces.Discrete(3)), total_timesteps=0, num_layers=0, preset=False)
    for name, bias in {"actor": np.log([1, 3, 4]), "critic_1": [1, 8, 3], "critic_2": [2, 5, 4]}.items():
        model.weights[f"{name}.1"].assign(np.float32(bias))
    found, masked = model.inspect([0], 1), model.inspect([0], action_mask=[1, 1, 0])
    assert found.q_values.tolist() == [1, 5, 3] and found.probabilities == pytest.approx([1 / 8, 3 / 8, 4 / 8])
    assert [found.value, found.log_prob, *model.value([[0]])] == pytest.approx([3.5, math.log(3 / 8), 3.5])
    assert masked.value == pytest.approx(4) and found.mean is None


def test_inspect_gives_each_critics_value_of_a_box_action():
    model, obs = off_policy.make_model(cql.learn), np.float32([[1, 2, 3]])
    expected = values(weights_of(model), "critic", obs, [[0.5, -0.25]])
    assert model.inspect(obs, [[1, -0.5]]).q_values == pytest.approx(expected.T, abs=1e-5)


def test_the_critics_start_at_their_usual_size_since_no_normaliser_shrinks_the_rewards():
    """From values near 0, the penalty outweighs what the rewards say, and the policy stays with the data's average."""
    model = cql.learn(env="Pendulum-v1", total_timesteps=0, seed=0)
    assert model.spec.normalizer is not None
    assert np.std(model.agent.critics[0].layers[-1].kernel) == pytest.approx(np.sqrt(2 / 65), rel=0.3)
