"""Wrappers for single envs of any family."""

from typing import Any

import gymnasium
import numpy as np

from baselines._arguments import Count, conform
from baselines._errors import UsageError

__all__ = ["ClipActionsWrapper", "TimeLimit"]

_SHORT_ACTION = 32
_Reset = tuple[Any, dict[str, Any]]
_Step = tuple[Any, Any, bool, bool, dict[str, Any]]


class TimeLimit(gymnasium.Wrapper):
    """Truncates episodes after `max_episode_steps` steps. None sets no limit."""

    def __init__(self, env: gymnasium.Env, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps = conform("max_episode_steps", max_episode_steps, Count | None)
        self._elapsed_steps = 0

    def reset(self, **kwargs: Any) -> _Reset:
        self._elapsed_steps = 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps is not None and self._elapsed_steps >= self._max_episode_steps:
            truncated, info = True, {**info, "TimeLimit.truncated": not terminated}
        return obs, reward, terminated, truncated, info


class ClipActionsWrapper(gymnasium.Wrapper):
    """Replaces NaN by 0 in a Box action, and clips it to the space's bounds."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        space: Any = env.action_space
        if not isinstance(space, gymnasium.spaces.Box):
            raise UsageError(f"ClipActionsWrapper needs Box actions, not {space}. Leave it out.")
        self._low, self._high = space.low, space.high
        self._is_short = space.low.ndim == 1 and 0 < space.low.size <= _SHORT_ACTION
        self._safe_range = (float(space.low.max()), float(space.high.min())) if self._is_short else (0, 0)

    def step(self, action: Any) -> _Step:
        action = np.asarray(action)
        if self._is_short and action.shape == self._low.shape and action.dtype == self._low.dtype:
            lowest, highest = self._safe_range
            for value in action.tolist():  # quicker than NumPy, and most policies have clipped already
                if not lowest <= value <= highest:
                    break
            else:
                return self.env.step(action.copy())
        squares = np.vdot(action, action)
        if squares != squares:  # a sum of squares is NaN only if a term is
            action = np.nan_to_num(action)
        return self.env.step(np.minimum(np.maximum(action, self._low), self._high))


class _ScaledRewards(gymnasium.RewardWrapper):
    def __init__(self, env: gymnasium.Env, scale: float) -> None:
        super().__init__(env)
        self.scale = scale

    def reward(self, reward: Any) -> Any:
        return reward * self.scale


class _SeededOnce(gymnasium.Wrapper):
    """Gives the first reset a seed, unless its caller does."""

    def __init__(self, env: gymnasium.Env, seed: int) -> None:
        super().__init__(env)
        self._first_seed: int | None = seed
        self.action_space.seed(seed)
        self.step = env.step  # type: ignore[method-assign]  # spares every step a call

    def reset(self, *, seed: int | None = None, options: Any = None) -> _Reset:
        first_seed, self._first_seed = self._first_seed, None
        return self.env.reset(seed=first_seed if seed is None else seed, options=options)


def _pop_step_limit(env_kwargs: dict[str, Any]) -> int | None:
    """Take out `max_episode_steps`, which an emulator would count in frames. As in Gymnasium, -1 means no limit."""
    limit = env_kwargs.pop("max_episode_steps", None)
    return None if limit == -1 else conform("max_episode_steps", limit, Count | None)
