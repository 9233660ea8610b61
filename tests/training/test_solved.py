"""A policy stays as it is while its rollouts say nothing about which actions are better."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv, VectorWrapper

from baselines import kit, run
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests.envs import Endless
from tests.training.test_rollout import collect

STEPS = np.arange(100.0)[:, None].repeat(2, axis=1)
END = STEPS == 50
BOTH_CUT_SHORT = {(50, 0): None, (50, 1): None}


def is_informative(rollout, returns):
    alone = SimpleNamespace(communicator=kit.Communicator(), rewind_statistics=lambda statistics: None)
    return not kit.rests(alone, rollout, returns)


@pytest.mark.parametrize(
    ("rewards", "cut_short", "returns", "expected"),
    [
        (1 + 0 * STEPS, BOTH_CUT_SHORT, 100 + STEPS / 1000, False),
        (-0.03 * 0.9999**STEPS, BOTH_CUT_SHORT, -3 + STEPS / 1e4, False),  # as a normaliser scales them
        (1 + 0 * STEPS, {(50, 0): None}, 100 + STEPS / 1000, True),  # one episode has failed
        (1 + 0.01 * END, BOTH_CUT_SHORT, 100 + STEPS / 1000, True),
        (0 * STEPS + [1, 2], BOTH_CUT_SHORT, 100 + STEPS / 1000, True),
        (1 + 0 * STEPS, BOTH_CUT_SHORT, 50 + STEPS / 2, True),  # the values remember earlier failures
        (0 * STEPS, BOTH_CUT_SHORT, STEPS / 1e6, True),  # as between two sparse rewards
    ],
)
def test_which_rollouts_are_informative(rewards, cut_short, returns, expected):
    unused = dict.fromkeys(("obs", "samples", "starts", "mask", "next_obs"))
    rollout = kit.Rollout(rewards=rewards, dones=END, cut_short=cut_short, **unused)
    assert is_informative(rollout, returns) == expected


class Safe(Endless):
    """Nothing can go wrong, and what it shows means nothing."""

    def observe(self):
        return self.np_random.normal(0, 0.01, 1).astype(np.float32)


class Salaried(Endless):
    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, 1000 + 0.5 * action, *rest


@pytest.mark.parametrize("resets_late", [False, True])
@pytest.mark.parametrize("normalizes", [False, True])
@pytest.mark.parametrize(("make", "expected"), [(Salaried, True), (Endless, False)])
def test_a_small_difference_in_large_rewards_is_informative(make, expected, normalizes, resets_late):
    env = VectorWrapper(SyncVectorEnv([make])) if resets_late else DummyVecEnv([make])
    rollout = collect(VecNormalize(env, gamma=0) if normalizes else env, 32, rollouts=2)
    assert is_informative(rollout, np.ones(32)) == expected


@pytest.mark.parametrize(
    ("alg", "keywords"),
    [
        ("ppo2", {"nsteps": 64, "lr": 0.03, "ent_coef": 0.1, "value_network": "copy", "cliprange_vf": False}),
        ("ppo1", {"timesteps_per_actorbatch": 64, "optim_stepsize": 0.03, "normalize_observations": False}),
        ("trpo_mpi", {"timesteps_per_batch": 128, "vf_stepsize": 0.03, "vf_iters": 10, "ent_coef": 0.1}),
        ("trpo_mpi", {"timesteps_per_batch": 128, "vf_stepsize": 0.03, "vf_iters": 10, "normalize_observations": True}),
    ],
)
def test_the_policy_and_its_statistics_rest_on_a_task_that_cannot_be_failed(alg, keywords):
    def keep(status):
        weights, statistics = status.model.get_state()["weights"], status.model.policy.input_statistics
        of_policy = [array.copy() for name, array in weights.items() if "value" not in name]
        kept[status.steps] = [*of_policy, float(env.ob_rms.count), *(float(rms.count) for rms in [statistics] if rms)]

    learn, env, kept = run.get_learn_function(alg), VecNormalize(DummyVecEnv([Safe]), ret=False), {}
    small = {"network": "mlp", "num_hidden": 4, "gamma": 0.5, "lam": 0}
    model = learn(env=env, total_timesteps=3072, seed=0, callbacks=[keep], **small, **keywords)
    for before, after in zip(kept[2048], kept[3072], strict=True):
        np.testing.assert_allclose(after, before, atol=1e-4)
    assert model.value(np.zeros((1, 1), np.float32))[0] == pytest.approx(2, abs=0.1)
