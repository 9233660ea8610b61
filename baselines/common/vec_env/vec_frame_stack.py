"""Join each env's latest observations."""

import copy
import dataclasses
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from baselines._arguments import Count, conform
from baselines._envs.images import stacking_axis
from baselines._envs.recipe import EnvRecipe
from baselines._envs.spaces import ARRAY_SPACES, leaves, map_leaves, map_space
from baselines._errors import UsageError
from baselines._memory import check_memory
from baselines._storage.state_file import State
from baselines.common.vec_env.vec_env import Step, VecEnv, VecEnvWrapper, _adapted
from baselines.common.wrappers import _Reset, _Step

__all__ = ["VecFrameStack"]


class VecFrameStack(VecEnvWrapper):
    """Joins the last `nstack` observations along their last axis, the newest last. An episode starts with zeros.

    Images whose channels come first are joined along those, unless `last_axis` is set. Each part of a Dict or Tuple
    is stacked by itself. `stackedobs` holds the current stacks.
    """

    def __init__(self, venv: VecEnv, nstack: int, last_axis: bool = False) -> None:
        self.nstack, venv = conform("nstack", nstack, Count), _adapted(venv)
        venv._insist_on_shapes()
        parts: Any = [leaf for (leaf,) in leaves(venv.observation_space) if isinstance(leaf, ARRAY_SPACES)]
        frame_bytes = sum(math.prod(part.shape) * np.dtype(part.dtype).itemsize for part in parts)
        size = 2 * (venv.num_envs + 2) * self.nstack * frame_bytes  # each step's copy, and the space's bounds
        check_memory(size, f"Stacks of {self.nstack:,} frames in {venv.num_envs:,} envs", "Use fewer of either.")
        self._axes, space = _stack_layout(venv.observation_space, self.nstack, last_axis)
        super().__init__(venv, space)
        self.stackedobs = map_leaves(
            lambda leaf: np.full((self.num_envs, *leaf.shape), _blank(leaf), leaf.dtype), self.observation_space
        )

    def reset(self, seed: int | None = None) -> Any:
        return self._push(super().reset(seed), list(range(self.num_envs)))

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        finished = np.asarray(dones).nonzero()[0].tolist()
        for index in finished:
            if "terminal_observation" in infos[index]:
                infos[index]["terminal_observation"] = self._last_stack(index, infos[index]["terminal_observation"])
        return self._push(obs, finished), rewards, dones, infos

    def get_state(self) -> State:
        return {"stacks": [stacks.copy() for _, stacks in leaves(self.observation_space, self.stackedobs)]}

    def set_state(self, state: State) -> None:
        for (_, stacks), saved in zip(leaves(self.observation_space, self.stackedobs), state["stacks"], strict=True):
            stacks[...] = saved

    def _push(self, obs: Any, restarted: list[int]) -> Any:
        def push(leaf: Space, stacks: np.ndarray, frames: Any, axis: int) -> np.ndarray:
            if restarted:
                stacks[restarted] = _blank(leaf)
            return _shift_in(stacks, frames, axis, self.nstack).copy()

        return map_leaves(push, self.observation_space, self.stackedobs, obs, self._axes)

    def _last_stack(self, index: int, obs: Any) -> Any:
        def push(_: Space, stacks: np.ndarray, frame: Any, axis: int) -> np.ndarray:
            return _shift_in(stacks[index].copy(), frame, axis, self.nstack)

        return map_leaves(push, self.observation_space, self.stackedobs, obs, self._axes)

    def _alters_observations(self) -> bool:
        return self.nstack > 1 or super()._alters_observations()

    def _recipe(self) -> EnvRecipe | None:
        recipe = self.venv._recipe()
        if recipe is None or recipe.frame_stack > 1:  # a stack of stacks is not one longer stack
            return None
        is_first = any(axis == 0 for _, axis in leaves(self.observation_space, self._axes))
        return dataclasses.replace(recipe, frame_stack=self.nstack, stacks_on_first_axis=is_first)


class StackedEnv(gymnasium.Wrapper):
    """One env with the observations that `VecFrameStack` gives for many."""

    def __init__(self, env: gymnasium.Env, count: int, last_axis: bool = False) -> None:
        super().__init__(env)
        self._count = count
        self._axes, self.observation_space = _stack_layout(env.observation_space, count, last_axis)
        self._empty = map_leaves(lambda leaf: np.full(leaf.shape, _blank(leaf), leaf.dtype), self.observation_space)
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
            return _shift_in(stack.copy(), frame, axis, self._count)

        self._stack = map_leaves(push, self.observation_space, self._stack, obs, self._axes)
        return copy.deepcopy(self._stack)


def _shift_in(stacks: np.ndarray, frames: Any, axis: int, nstack: int) -> np.ndarray:
    """Drop the oldest frame of a stack, or of each in a batch, and add the newest, in place."""
    rows = stacks.reshape(*stacks.shape[:-3], -1) if axis == 0 else stacks
    width = rows.shape[-1] // nstack
    # One move of all the memory is far faster than one for each pixel. What spills over is overwritten next.
    flat = stacks.reshape(-1)
    flat[:-width] = flat[width:]
    rows[..., -width:] = np.asarray(frames).reshape(*rows.shape[:-1], width)
    return stacks


def _stack_layout(space: Space, nstack: int, last_axis: bool) -> tuple[Any, Space]:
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


def _blank(leaf: Any) -> Any:
    """Zero, or the first category where they don't count from zero."""
    return getattr(leaf, "start", 0)
