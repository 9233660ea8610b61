import math

import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, iql
from baselines.iql.agent import action_weights, expectile_loss
from baselines.kit import tf
from tests import off_policy
from tests.demos.support import one_step_data
from tests.envs import Counter, Noise
from tests.off_policy import first_gradient, forward, numerical_gradient, values, weights_of


@pytest.mark.parametrize("expectile", [0.5, 0.7, 0.9])
def test_q_equally_often_0_and_1_gives_the_expectile_as_the_states_value(expectile):
    candidates = np.linspace(0, 1, 21, dtype=np.float32)
    best = min(candidates, key=lambda value: float(expectile_loss(tf.constant([0.0, 1.0]) - value, expectile)))
    assert best == pytest.approx(expectile)


def test_the_weights_stop_at_100():
    assert action_weights(tf.constant([-1e30, 0, 1, 2, 1e30]), 3).numpy() == pytest.approx([0, 1, math.e**3, 100, 100])


@pytest.mark.parametrize("is_discrete", [False, True])
def test_a_step_equals_its_twin(is_discrete):
    batches, keywords = off_policy.make_batches(), {"expectile": 0.8, "beta": 2.0, "tau": 0.1}
    keywords["relative_beta"] = is_discrete
    if is_discrete:
        keywords["env"] = Noise(spaces.Box(-9, 9, (3,)), spaces.Discrete(3))
        batches = batches._replace(actions=np.random.default_rng(0).integers(3, size=(1, 16), dtype=np.int32))
    model = off_policy.make_model(iql.learn, **keywords)
    obs, actions, returns, discounts, next_obs = columns = [column[0] for column in batches[:5]]
    before = weights_of(model)

    def q(weights, prefix):
        if is_discrete:
            return np.array([forward(weights, f"{prefix}_{n}", obs)[np.arange(16), actions] for n in (1, 2)])
        return values(weights, prefix, obs, actions)

    def advantages(weights):
        return q(before, "target_critic").min(0) - forward(weights, "state_value", obs)[:, 0]

    def value_loss(weights):
        return np.mean(abs(0.8 - (advantages(weights) < 0)) * advantages(weights) ** 2)

    def critic_loss(weights):
        targets = returns + discounts * forward(before, "state_value", next_obs)[:, 0]
        return np.mean((q(weights, "critic") - targets) ** 2, axis=1).sum()

    def log_probs(weights):
        outputs = forward(weights, "actor", obs)
        if is_discrete:
            return outputs[np.arange(16), actions] - np.log(np.exp(outputs).sum(1))
        std = np.exp(weights["log_std.0"])
        return np.log(np.exp(-0.5 * ((actions - np.tanh(outputs)) / std) ** 2) / std / math.sqrt(2 * math.pi)).sum(1)

    unit = np.sqrt(np.mean(advantages(before) ** 2)) if keywords["relative_beta"] else 1
    counts = np.minimum(np.exp(2 * advantages(before) / unit), 100)
    metrics = model.agent.update(type(batches)(*map(tf.constant, columns)), 0.01, 0.001)
    assert float(metrics["effective_share"]) == pytest.approx(counts.sum() ** 2 / (counts**2).sum() / 16, rel=1e-4)
    for name, prefix, loss in [
        ("value", "state_value", value_loss),
        ("critic", "critic", critic_loss),
        ("actor", ("actor", "log_std"), lambda weights: -np.mean(counts * log_probs(weights))),
    ]:
        assert float(metrics[f"loss/{name}_loss"]) == pytest.approx(loss(before), rel=1e-4)
        expected = numerical_gradient(loss, before, prefix)
        assert first_gradient(model, f"{name}_optimizer") == pytest.approx(expected, rel=1e-3, abs=1e-4)
    after = weights_of(model)
    moved = [np.abs(after[name] - before[name]).max() for name in ("state_value.0", "critic_1.0", "actor.0")]
    assert moved == pytest.approx([0.01, 0.01, 0.001], rel=0.01)
    off_policy.check_targets_moved(before, after, 0.1)
    if not is_discrete:  # the env's actions are twice the policy's
        assert model.inspect(obs, 2 * actions).log_prob == pytest.approx(log_probs(after) - math.log(4), rel=1e-4)


def test_it_explores_with_its_learned_deviations_which_have_a_floor():
    model = iql.learn(env=Counter(action_space=spaces.Box(0, 20, (2,))), total_timesteps=0, num_layers=0, seed=0)
    model.agent.log_std.assign([math.log(0.1), -9])
    obs, zeros = np.zeros((1000, 1), np.float32), tf.zeros(4)
    batch = off_policy.make_batches()._make([obs[:4], tf.zeros((4, 2)), zeros, zeros, obs[:4], None])
    model.agent.update(batch, 0.0, 0.0)
    assert model.inspect(obs[0]).std == pytest.approx([1, 10 * math.exp(-5)])
    assert model.predict(obs, deterministic=False)[0].std(0) == pytest.approx([1, 10 * math.exp(-5)], rel=0.1)


def test_a_rare_reward_in_small_units_outweighs_the_usual_action():
    actions = np.int32(np.arange(200) < 40)
    data = one_step_data(actions, 1e-6 * (np.arange(200) < 8))
    quick = {"preset": False, "num_hidden": 16, "lr": lambda f: 0.01 * f, "actor_lr": 0.003, "tau": 0.1}
    model = iql.learn(env=Counter(), total_timesteps=300, expert_path=data, seed=0, **quick)
    assert model.predict([1])[0] == 1
    assert model.inspect([1]).q_values * 1e6 == pytest.approx([0, 0.2], abs=0.04)


@pytest.mark.parametrize("expectile", [0, 1])
def test_an_expectile_at_either_end_is_refused(expectile):
    with pytest.raises(UsageError, match="without bound"):
        iql.learn(env=Counter(), total_timesteps=0, expectile=expectile)
