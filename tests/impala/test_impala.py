import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, impala, kit
from baselines.common.vec_env import DummyVecEnv
from baselines.impala.agent import Unrolls, vtrace
from baselines.kit import tf
from tests.a2c.updates import skip_steps
from tests.learning import check_cartpole, check_fixed_sequence
from tests.shortcuts import unoptimized_graphs
from tests.support import read_rows


def traced(*columns, rho_max=1.0, lam=1.0):
    found = vtrace(*(tf.constant(np.float32(column)[:, None]) for column in columns), rho_max, lam)
    return [part.numpy()[:, 0] for part in found]


@pytest.mark.parametrize(
    ("ratios", "discounts", "targets", "advantages"),
    [
        ([0.5, 2, 0.8], [0.9] * 3, [3.0574, 4.572, 5.08], [2.0574, 2.572, 2.08]),
        ([0.5, 2, 0.8], [0.9, 0, 0.9], [1, 0, 5.08], [0, -2, 2.08]),
        ([1, 1, 1], [0.9] * 3, [5.536, 5.04, 5.6], [4.536, 3.04, 2.6]),
    ],
)
def test_vtrace_has_the_known_answers(ratios, discounts, targets, advantages):
    np.testing.assert_allclose(traced(ratios, [1, 0, 2], discounts, [1, 2, 3, 4]), [targets, advantages], atol=1e-5)


@pytest.mark.parametrize(("rho_max", "lam"), [(2, 0.7), (None, 1)])
def test_vtrace_is_the_sum_of_the_paper(rho_max, lam):
    rng = np.random.default_rng(0)
    ratios, rewards, values = rng.lognormal(size=9), rng.normal(size=9), rng.normal(size=10)
    discounts = 0.9 * (rng.random(9) < 0.8)
    errors = np.minimum(ratios, rho_max or np.inf) * (rewards + discounts * values[1:] - values[:-1])
    traces = discounts * lam * np.minimum(ratios, 1)
    wanted = [values[s] + sum(traces[s:t].prod() * errors[t] for t in range(s, 9)) for s in range(9)]
    np.testing.assert_allclose(
        traced(ratios, rewards, discounts, values, rho_max=rho_max, lam=lam)[0], wanted, atol=1e-5
    )


class Arms(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)


@pytest.mark.parametrize(("keywords", "value"), [({}, 5 / 6), ({"rho_max": None}, 0.9), ({"vtrace": False}, 0.5)])
def test_two_arms_settle_at_the_value_of_the_corrected_policy(keywords, value):
    """The arms pay 1 and 0. The actor takes each equally often, and the learner is held at 0.9 and 0.1."""
    agent = impala.learn(env=Arms(), total_timesteps=0, preset=False, num_layers=0, **keywords).agent
    arms, zeros = np.array([[0, 1]] * 2, np.int32), np.zeros((1, 2), np.float32)
    steps = np.zeros((2, 2, 1), np.float32), arms, np.ones((2, 2), bool), None
    batch = Unrolls(*steps, np.float32([[1, 0]]), np.ones((1, 2), bool), zeros, zeros + np.float32(np.log(2)), None)

    def step(lr):
        agent.policy.policy_head.head.bias.assign(np.log([0.9, 0.1]))
        metrics = agent.update(tf.nest.map_structure(lambda x: x if x is None else tf.constant(x), batch), lr, 0.0)
        return metrics["loss/value_loss"]

    update = kit.compile_function(step, xla=False)
    for lr in np.geomspace(0.1, 1e-4, 200).tolist():
        update(lr)
    assert agent.policy.value(np.zeros((1, 1)))[0] == pytest.approx(value, abs=2e-3)


def test_a_time_limit_is_valued_by_the_learners_memory():
    env = DummyVecEnv([lambda: gymnasium.make("CartPole-v1", max_episode_steps=3)] * 2)
    agent = impala.learn(env=env, total_timesteps=0, network="lstm", nlstm=4, seed=0).agent
    collector = kit.RolloutCollector(env, agent.policy, 7, np.random.default_rng(0))
    collector.begin(env.reset(seed=0))
    rollout = collector.collect()
    found = agent.final_values(rollout)
    assert np.count_nonzero(found) == 4
    np.testing.assert_allclose(found, rollout.next_values * rollout.dones, atol=1e-6)
    agent.policy.value_head.bias.assign_add([1])
    np.testing.assert_allclose(agent.final_values(rollout), found + rollout.dones, atol=1e-6)


@pytest.mark.parametrize(("lag", "is_off_policy"), [(0, False), (3, True)])
@unoptimized_graphs()
def test_the_log_shows_the_lag_and_the_clipped_ratios(lag, is_off_policy):
    keywords = {"lr": 0.01, "lag": lag, "network": "lstm", "nlstm": 4, "log_interval": 1, "preset": False}
    impala.learn(env="CartPole-v1", num_env=2, total_timesteps=240, seed=0, log_path="run", **keywords)
    rows = read_rows("run/progress.csv")
    assert (float(rows[-1]["loss/clipfrac"]) > 0) == (float(rows[-1]["loss/approxkl"]) > 1e-9) == is_off_policy
    assert not lag or [int(row["actors/policy_lag"]) for row in rows] == [0, 1, 2, 3, 3, 3]


@pytest.mark.parametrize(("envs", "steps"), [(2, 1), (6, 2), (7, 1)])
def test_each_unroll_is_in_one_batch(envs, steps, monkeypatch):
    seen, of = [], Unrolls.of
    monkeypatch.setattr(Unrolls, "of", lambda *given: seen.append((given[0], of(*given))) or seen[0][1])
    given = skip_steps(monkeypatch)
    impala.learn(env="CartPole-v1", num_env=envs, total_timesteps=20 * envs, batch_size=3, num_hidden=4)
    assert [len(stack.obs) for stack in given] == [steps]
    ((rollout, batches),) = seen
    np.testing.assert_array_equal(np.concatenate(batches.obs, axis=1), [*rollout.obs, rollout.next_obs])
    np.testing.assert_array_equal(np.concatenate(batches.behaviour_neglogps, axis=1), rollout.neglogps)


def test_a_bound_without_the_correction_is_refused():
    with pytest.raises(UsageError, match="rho_max bounds"):
        impala.learn(env="CartPole-v1", total_timesteps=0, vtrace=False, rho_max=2)


def test_it_learns_with_a_lag():
    check_cartpole(impala.learn, lr=2e-3, lag=2, value_network="copy")


def test_a_recurrent_policy_learns_with_a_lag():
    check_fixed_sequence(impala.learn, lr=1e-2, lag=1, nlstm=16, nsteps=10)
