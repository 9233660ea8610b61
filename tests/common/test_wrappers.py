import gymnasium
import numpy as np
import pytest

from baselines._errors import UsageError
from baselines.common.wrappers import ClipActionsWrapper, TimeLimit


class Echo(gymnasium.Env):
    """Shows the action that it was given, and ends after `length` steps."""

    observation_space = action_space = gymnasium.spaces.Box(np.float32([-1, 1]), np.float32([1, 2]))

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.action_space.low, {}

    def step(self, action):
        self.steps += 1
        return action, 0.0, self.steps == self.length, False, {}


def endings(env, steps):
    env.reset()
    return [env.step(None)[2:] for _ in range(steps)]


def test_time_limit_truncates_every_episode():
    env = TimeLimit(Echo(), 2)
    for _ in range(2):
        assert endings(env, 2) == [(False, False, {}), (False, True, {"TimeLimit.truncated": True})]


def test_a_real_end_at_the_limit_stays_a_termination():
    assert endings(TimeLimit(Echo(length=1), 1), 1) == [(True, True, {"TimeLimit.truncated": False})]


def test_time_limit_without_a_limit_never_truncates():
    assert endings(TimeLimit(Echo()), 50) == [(False, False, {})] * 50


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ([0.5, 1.5], [0.5, 1.5]),
        ([np.nan, np.nan], [0, 1]),
        ([-np.inf, 9], [-1, 2]),
        ([1, 1], [1, 1]),
        ([1, 0.5], [1, 1]),
    ],
)
def test_actions_lose_their_nans_and_are_clipped(action, expected):
    env = ClipActionsWrapper(Echo())
    env.reset()
    assert env.step(action)[0].tolist() == expected
    assert env.step(np.array(action, env.action_space.dtype))[0].tolist() == expected


def test_bad_arguments_are_refused():
    with pytest.raises(UsageError, match="max_episode_steps"):
        TimeLimit(Echo(), 0)
    with pytest.raises(UsageError, match="Box actions"):
        ClipActionsWrapper(gymnasium.make("CartPole-v1"))
