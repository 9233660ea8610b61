"""One env with the observations that `VecFrameStack` gave in training."""

import copy
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.images import stacking_axis
from baselines._envs.spaces import map_leaves, map_space
from baselines.common.vec_env.vec_frame_stack import _blank, _stacked_space
from baselines.common.wrappers import _Reset, _Step


class StackedEnv(gymnasium.Wrapper):
    """Joins the last `count` observations, the newest last. An episode starts with zeros."""

    def __init__(self, env: gymnasium.Env, count: int, last_axis: bool = False) -> None:
        super().__init__(env)
        self._count = count

        def axis_of(leaf: Any) -> int:
            return -1 if last_axis else stacking_axis(leaf, count)

        self._axes = map_leaves(axis_of, env.observation_space)
        self.observation_space = map_space(
            lambda leaf: _stacked_space(leaf, count, axis_of(leaf)), env.observation_space
        )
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
        self._stack = map_leaves(self._shifted, self.observation_space, self._stack, obs, self._axes)
        return copy.deepcopy(self._stack)

    def _shifted(self, leaf: Any, stack: np.ndarray, frame: Any, axis: int) -> np.ndarray:
        if axis == 0:
            return np.concatenate([stack[len(frame) :], np.asarray(frame, leaf.dtype)])
        width = leaf.shape[-1] // self._count
        newest = np.asarray(frame, leaf.dtype).reshape(*leaf.shape[:-1], width)
        return np.concatenate([stack[..., width:], newest], axis=-1)
