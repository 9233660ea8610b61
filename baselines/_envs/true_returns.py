"""Counting an env's own rewards beneath Gymnasium's `NormalizeReward`, for the monitors outside it."""

from typing import Any

import gymnasium
from gymnasium.vector import VectorWrapper

TRUE_RETURN = "true_return"
"""The key of the info that holds the episode's return so far."""


class TrueReturn(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._total = 0.0

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """That of the env as its owner built it."""
        return self.env.spec

    def reset(self, **keywords: Any) -> Any:
        self._total = 0.0
        return self.env.reset(**keywords)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._total += float(reward)
        return obs, reward, terminated, truncated, {**(info or {}), TRUE_RETURN: self._total}


class TrueRewards(VectorWrapper):
    """`rewards` are those of the latest step."""

    rewards: Any = None

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self.rewards = result[1]
        return result


def tap_rewards(env: Any) -> Any:
    """The layer beneath the innermost `NormalizeReward` of a single or vector env, put there if need be. Or None."""
    scaler = None
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        if isinstance(env, gymnasium.wrappers.NormalizeReward | gymnasium.wrappers.vector.NormalizeReward):
            scaler = env
        env = env.env
    if scaler is None:
        return None
    tap: Any = TrueRewards if isinstance(scaler, VectorWrapper) else TrueReturn
    if not isinstance(scaler.env, tap):
        scaler.env = tap(scaler.env)
    return scaler.env
