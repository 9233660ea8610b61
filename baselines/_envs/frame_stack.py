"""Stacks of an env's latest observations: their layout, and the wrapper for one env."""

import copy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from baselines._envs.images import stacking_axis
from baselines._envs.spaces import map_leaves, map_space
from baselines._errors import UsageError
from baselines.common.wrappers import _Reset, _Step


class StackedEnv(gymnasium.Wrapper):
    """One env with the observations that `VecFrameStack` gives for many."""

    def __init__(self, env: gymnasium.Env, count: int, last_axis: bool = False) -> None:
        super().__init__(env)
        self._count = count
        self._axes, self.observation_space = stack_layout(env.observation_space, count, last_axis)
        self._empty = map_leaves(lambda leaf: np.full(leaf.shape, blank(leaf), leaf.dtype), self.observation_space)
        self._stack = self._empty

    def reset(self, **kwargs: Any) -> _Reset:
        obs, info = self.env.reset(**kwargs)
        self._stack = self._empty
        return self._push(obs), info

    def step(self, action: Any) -> _Step:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._push(obs), reward, terminated, truncated, info

    def _push(self, obs: Any) -> Any:
        def push(_: Space, stack: np.ndarray, frame: Any, axis: int) -> np.ndarray:
            return shift_in(stack.copy(), frame, axis, self._count)

        self._stack = map_leaves(push, self.observation_space, self._stack, obs, self._axes)
        return copy.deepcopy(self._stack)


def shift_in(stacks: np.ndarray, frames: Any, axis: int, nstack: int) -> np.ndarray:
    """Drop the oldest frame of a stack, or of each in a batch, and add the newest, in place."""
    rows = stacks.reshape(*stacks.shape[:-3], -1) if axis == 0 else stacks
    width = rows.shape[-1] // nstack
    # One move of all the memory is far faster than one for each pixel. What spills over is overwritten next.
    flat = stacks.reshape(-1)
    flat[:-width] = flat[width:]
    rows[..., -width:] = np.asarray(frames).reshape(*rows.shape[:-1], width)
    return stacks


def stack_layout(space: Space, nstack: int, last_axis: bool) -> tuple[Any, Space]:
    """The axis on which each part of an observation is joined, and the space of the stacks."""

    def axis_of(leaf: Any) -> int:
        return -1 if last_axis else stacking_axis(leaf, nstack)

    return map_leaves(axis_of, space), map_space(lambda leaf: _stacked_space(leaf, nstack, axis_of(leaf)), space)


def _stacked_space(leaf: Any, nstack: int, axis: int) -> Space:
    if isinstance(leaf, spaces.Box):
        repeats = (nstack, 1, 1) if axis == 0 else nstack
        return spaces.Box(np.tile(leaf.low, repeats), np.tile(leaf.high, repeats), dtype=leaf.dtype.type)
    if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        sizes = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
        return spaces.MultiDiscrete(
            np.tile(sizes, nstack), np.dtype(leaf.dtype).type, start=np.tile(leaf.start, nstack)
        )
    if isinstance(leaf, spaces.MultiBinary):
        shape = [*leaf.shape[:-1], leaf.shape[-1] * nstack]
        return spaces.MultiBinary(shape if len(shape) > 1 else shape[0])
    raise UsageError(f"Observations of {leaf} are no arrays, so they can't be stacked. Convert or drop that part.")


def blank(leaf: Any) -> Any:
    """Zero, or the first category where they don't count from zero."""
    return getattr(leaf, "start", 0)
