"""Join each env's latest observations."""

import dataclasses
import math
from typing import Any

import numpy as np
from gymnasium import Space

from baselines._arguments import Count, conform
from baselines._envs.frame_stack import blank, shift_in, stack_layout
from baselines._envs.spaces import ARRAY_SPACES, leaves, map_leaves
from baselines._memory import check_memory
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.common.vec_env._base import Step
from baselines.common.vec_env.vec_env import VecEnv, VecEnvWrapper, _adapted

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
        self._axes, space = stack_layout(venv.observation_space, self.nstack, last_axis)
        super().__init__(venv, space)
        self.stackedobs = map_leaves(
            lambda leaf: np.full((self.num_envs, *leaf.shape), blank(leaf), leaf.dtype), self.observation_space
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
                stacks[restarted] = blank(leaf)
            return shift_in(stacks, frames, axis, self.nstack).copy()

        return map_leaves(push, self.observation_space, self.stackedobs, obs, self._axes)

    def _last_stack(self, index: int, obs: Any) -> Any:
        def push(_: Space, stacks: np.ndarray, frame: Any, axis: int) -> np.ndarray:
            return shift_in(stacks[index].copy(), frame, axis, self.nstack)

        return map_leaves(push, self.observation_space, self.stackedobs, obs, self._axes)

    def _alters_observations(self) -> bool:
        return self.nstack > 1 or super()._alters_observations()

    def _recipe(self) -> EnvRecipe | None:
        recipe = self.venv._recipe()
        if recipe is None or recipe.frame_stack > 1:  # a stack of stacks is not one longer stack
            return None
        is_first = any(axis == 0 for _, axis in leaves(self.observation_space, self._axes))
        return dataclasses.replace(recipe, frame_stack=self.nstack, stacks_on_first_axis=is_first)
