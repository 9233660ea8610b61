"""GAIL finishes or survives as its expert does."""

import dataclasses
import math

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import kit
from baselines.common.vec_env import DummyVecEnv
from baselines.gail.absorbing import AbsorbingState, ending_rate
from baselines.kit import Communicator, EnvSpec, Examples
from tests.demos.support import played
from tests.envs import Counter
from tests.gail.test_learn import train
from tests.support import read_rows


class Exit(Counter):
    """Action 1 ends the episode, which times out after 20 steps. The observation never changes."""

    def __init__(self):
        super().__init__(length=20, terminated=False, truncated=True)

    def observe(self):
        return np.ones(1, np.float32)

    def step(self, action):
        obs, reward, _, truncated, info = super().step(action)
        return obs, reward, bool(action), truncated and not action, info


def length_after_imitating(action, **keywords):
    settings = {"g_step": 1, "d_step": 2, "gamma": 0.95, "max_kl": 0.05, "vf_stepsize": 0.03, "d_stepsize": 1e-3}
    model = train(Exit(), played(Exit(), lambda obs: action), 1536, **settings, **keywords)
    return baselines.evaluate(model, Exit(), episodes=1).lengths.item()


def absorbing_rewards():
    return [float(row["adversary/absorbing_reward"]) for row in read_rows("run/progress.csv")]


@pytest.mark.parametrize(("action", "length"), [(1, 1), (0, 20)], ids=["finishes", "survives"])
def test_episodes_last_as_long_as_the_experts(action, length):
    assert length_after_imitating(action) == length
    assert (absorbing_rewards()[0] > 0.5) == (length == 1)


def test_a_model_that_was_stored_without_it_trains_on_without_it_and_stays_where_the_expert_leaves():
    state = train(Exit(), played(Exit(), lambda obs: 1), 0).get_state()
    del state["absorbing"]
    kit.write_model("model", state)
    assert length_after_imitating(1, load_path="model") == 20
    assert set(absorbing_rewards()) == {0} and "absorbing" not in baselines.load("run").get_state()


def test_the_logit_is_that_of_the_two_rates_of_ending():
    state = AbsorbingState()
    state.observe(0, 100, Communicator())
    assert (state.logit(0.1), state.logit(0)) == pytest.approx((math.log(10), -10))
    state.observe(500, 1000, Communicator())
    assert state.logit(0.1) == pytest.approx(math.log(0.2))


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize(("bootstraps", "endings"), [(True, 2), (False, 3)])
def test_a_time_limit_is_no_ending(is_told, bootstraps, endings):
    actions = iter([1, 0, 0, 1, *[0] * 20])
    demos = played(Exit(), lambda obs: next(actions))
    demos = demos if is_told else dataclasses.replace(demos, terminals=None)
    assert ending_rate(Examples(demos, EnvSpec.of(Exit())), bootstraps) == pytest.approx(endings / 24)


def test_equal_episodes_that_end_before_the_time_limit_are_endings():
    demos = dataclasses.replace(played(Exit(), lambda obs: 1), terminals=None)
    limit = kit.step_limit(DummyVecEnv([lambda: gymnasium.wrappers.TimeLimit(Exit(), 5)]))
    assert (limit, kit.step_limit(DummyVecEnv([Exit]))) == (5, None)
    assert ending_rate(Examples(demos, EnvSpec.of(Exit())), True, limit) == 1
