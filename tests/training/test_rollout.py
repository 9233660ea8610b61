from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines import UsageError
from baselines._entrance.adapting import as_vec_env
from baselines.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize
from baselines.common.vec_env._base import _reset
from baselines.kit import ActorCritic, EnvSpec, Network, RolloutCollector, estimate_advantages, variables_of
from tests.envs import Counter, OldCounter


def policy_for(venv, network="mlp", masks=False, value_network=None, **options):
    return ActorCritic(EnvSpec.of(venv, masks), Network(network, options, value_network=value_network), recurrent=True)


def collect(env, nsteps, slope=1.0, bootstrap=True, rollouts=1):
    """The last rollout of a policy whose value is `slope` times the observation, with the episodes of all."""
    venv = as_vec_env(env)
    policy = policy_for(venv, num_layers=0)
    policy.value_head.kernel.assign([[slope]])
    collector = RolloutCollector(
        venv, policy, nsteps, np.random.default_rng(0), bootstrap_time_limits=bootstrap, with_likelihoods=False
    )
    collector.begin(_reset(venv, 7))
    rollout = [collector.collect() for _ in range(rollouts)][-1]
    rollout.episodes = collector.take_episodes()
    return rollout


@pytest.mark.parametrize(
    ("terminated", "truncated", "bootstrap", "target"),
    [(False, True, True, 10.9), (True, False, True, 1), (True, True, True, 1), (False, True, False, 1)],
)
def test_the_target_at_an_episodes_end(terminated, truncated, bootstrap, target):
    rollout = collect(Counter(1, terminated, truncated), nsteps=3, slope=10, bootstrap=bootstrap)
    returns = rollout.values + estimate_advantages(rollout, gamma=0.99, lam=0.95)
    np.testing.assert_allclose(returns, np.full((3, 1), target), rtol=1e-6)  # and nothing leaks across ends


def truncated_counter():
    return Counter(terminated=False, truncated=True)


def look_alike():
    real = DummyVecEnv([truncated_counter] * 2)
    names = "num_envs", "observation_space", "action_space", "reset", "step_async", "step_wait", "close"
    return SimpleNamespace(**{name: getattr(real, name) for name in names})


@pytest.mark.parametrize(
    "make",
    [
        truncated_counter,
        OldCounter,
        look_alike,
        lambda: VecNormalize(look_alike(), ob=False, ret=False),
        lambda: DummyVecEnv([truncated_counter] * 2),
        lambda: DummyVecEnv([OldCounter] * 2),
        *(lambda mode=mode: SyncVectorEnv([truncated_counter] * 2, autoreset_mode=mode) for mode in AutoresetMode),
        lambda: SyncVectorEnv([truncated_counter] * 2, copy=False),
        lambda: gymnasium.wrappers.vector.RecordEpisodeStatistics(
            SyncVectorEnv([truncated_counter] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
        ),
        lambda: AsyncVectorEnv([truncated_counter] * 2, context="fork"),
        lambda: AsyncVectorEnv([truncated_counter] * 2, context="fork", shared_memory=False),
        lambda: gymnasium.wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([truncated_counter] * 2)),
    ],
)
def test_every_kind_of_env_gives_only_true_transitions(make):
    env = make()
    rollout = collect(env, nsteps=4, rollouts=2)
    if hasattr(env, "close"):
        env.close()
    for column in range(rollout.values.shape[1]):
        assert rollout.obs[:, column, 0].tolist() == [1, 2, 0, 1]
        assert rollout.next_values[:, column].tolist() == [2, 3, 1, 2]
        assert rollout.starts[:, column].tolist() == [False, False, True, False]
    assert {(episode.total_reward, episode.length) for episode in rollout.episodes} == {(3, 3)}


def test_the_last_observation_is_normalised_and_the_returns_are_not():
    env = VecNormalize(DummyVecEnv([truncated_counter]))
    env.training, env.ob_rms.mean, env.ob_rms.var, env.ret_rms.var = False, np.ones(1), np.full(1, 4.0), 100.0
    rollout = collect(env, nsteps=3)
    np.testing.assert_allclose(rollout.next_values[:, 0], [0, 0.5, 1], atol=1e-6)
    np.testing.assert_allclose(rollout.rewards, 0.1, rtol=1e-6)
    assert rollout.episodes[0].total_reward == 3


@pytest.mark.parametrize("resets_late", [False, True])
def test_held_noise_repeats_actions_at_its_rate_and_keeps_their_distribution(resets_late):
    envs = SyncVectorEnv([lambda: Counter(50, action_space=gymnasium.spaces.Box(-np.inf, np.inf, (1,)))] * 10)
    venv = as_vec_env(gymnasium.vector.VectorWrapper(envs) if resets_late else envs)
    policy = policy_for(venv, num_layers=0)
    for variable in variables_of(policy):
        variable.assign(0 * variable)
    collector = RolloutCollector(venv, policy, 400, np.random.default_rng(0))
    collector.begin(_reset(venv, 0))
    samples = collector.collect(noise_hold=0.75).samples
    assert np.mean(samples[1:] == samples[:-1]) == pytest.approx(0.75, abs=0.03)
    assert (samples.mean(), samples.std()) == pytest.approx((0, 1), abs=0.12)


def test_a_seed_passes_through_a_wrapper_whose_reset_takes_none():
    class Old(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

    inner = OldCounter()
    collect(VecNormalize(Old(DummyVecEnv([lambda: inner]))), nsteps=1)
    assert inner.seeded_with == 7


def test_a_time_limit_without_its_last_observation_is_explained():
    class Forgetful(VecEnvWrapper):
        def step_wait(self):
            obs, rewards, dones, infos = self.venv.step_wait()
            infos[0].pop("terminal_observation", None)
            return obs, rewards, dones, infos

    with pytest.raises(UsageError, match="no terminal_observation"):
        collect(Forgetful(DummyVecEnv([truncated_counter])), nsteps=3)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 40), st.integers(1, 3), st.floats(0, 1), st.floats(0, 1), st.integers(0, 1000))
def test_advantages_equal_the_plain_recursion(steps, envs, gamma, lam, seed):
    rng = np.random.default_rng(seed)
    rewards, values, next_values = rng.standard_normal((3, steps, envs), np.float32)
    dones = rng.random((steps, envs)) < 0.1
    expected, following = np.zeros((steps, envs)), 0
    for t in reversed(range(steps)):
        following = rewards[t] + gamma * next_values[t] - values[t] + gamma * lam * np.where(dones[t], 0, following)
        expected[t] = following
    rollout = SimpleNamespace(rewards=rewards, dones=dones, values=values, next_values=next_values)
    np.testing.assert_allclose(estimate_advantages(rollout, gamma, lam), expected, atol=1e-5)


@pytest.mark.parametrize(("env", "masks"), [("Taxi-v4", True), ("Pendulum-v1", False)])
def test_scores_taken_while_acting_equal_those_of_a_second_pass(env, masks):
    venv = as_vec_env(env)
    policy = policy_for(venv, masks=masks, activation="gelu")  # which NumPy can't run
    collector = RolloutCollector(venv, policy, 6, np.random.default_rng(0))
    assert collector._appraises_while_acting
    collector.begin(_reset(venv, 0))
    rollout = [collector.collect() for _ in range(2)][-1]
    pd, values = policy(rollout.obs[:, 0], mask=rollout.mask[:, 0] if masks else None)
    np.testing.assert_allclose(rollout.values[:, 0], values, atol=1e-5)
    np.testing.assert_allclose(rollout.neglogps[:, 0], pd.neglogp(rollout.samples[:, 0]), atol=1e-5)
