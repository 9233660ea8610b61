"""Envs that take turns in this process."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.recipe import EnvRecipe, recipe_of
from baselines._envs.spaces import ARRAY_SPACES, layout, stacker
from baselines._errors import UsageError
from baselines.bench.monitor import _monitor_files
from baselines.common.vec_env.vec_env import AlreadySteppingError, NotSteppingError, Step, VecEnv

__all__ = ["DummyVecEnv"]


class DummyVecEnv(VecEnv):
    """Steps its envs one after another: the fastest way for cheap envs, and the easiest to debug."""

    def __init__(self, env_fns: Sequence[Callable[[], Any]]) -> None:
        if not env_fns or not all(map(callable, env_fns)):
            raise UsageError("DummyVecEnv needs a list of functions that each make an env: [lambda: env].")
        self.envs: list[Any] = [as_gymnasium_env(make()) for make in env_fns]
        first = self.envs[0]
        if len({id(env.unwrapped) for env in self.envs}) < len(self.envs):
            raise UsageError("Several of the functions gave the same env object. Let each make a new one.")
        if len({(layout(env.observation_space), layout(env.action_space)) for env in self.envs}) > 1:
            raise UsageError("The envs have different spaces. Put only envs of one kind in a vector env.")
        super().__init__(len(self.envs), first.observation_space, first.action_space)
        self.spec = first.unwrapped.spec
        self._stack = stacker(self.observation_space)
        is_array = isinstance(first.action_space, ARRAY_SPACES)
        self._action_rank = len(self.action_space.shape) if is_array else None
        self._actions: Any = None

    def reset(self, seed: int | None = None) -> Any:
        self._actions = None
        observations = []
        for index, env in enumerate(self.envs):
            obs, self.reset_infos[index] = env.reset(seed=None if seed is None else seed + index)
            observations.append(obs)
        return self._stack(observations)

    def step_async(self, actions: Any) -> None:
        if self._actions is not None:
            raise AlreadySteppingError
        if self.num_envs == 1 and self._is_unbatched(actions):
            actions = [actions]
        if len(actions) != self.num_envs:
            raise ValueError(f"Got {len(actions)} actions for {self.num_envs} envs. Pass one for each.")
        self._actions = actions

    def step_wait(self) -> Step:
        actions, self._actions = self._actions, None
        if actions is None:
            raise NotSteppingError
        observations, rewards, dones, infos = [], [], [], []
        for index, env in enumerate(self.envs):
            obs, reward, terminated, truncated, info = env.step(actions[index])
            done = terminated or truncated
            if done:
                # Copies, because an env may write its next observation and info into the same objects.
                info = {**info, "terminal_observation": copy.deepcopy(obs), "TimeLimit.truncated": not terminated}
                obs, self.reset_infos[index] = env.reset()
            observations.append(obs)
            rewards.append(reward)
            dones.append(done)
            infos.append(info)
        return self._stack(observations), np.array(rewards, np.float32), np.array(dones, bool), infos

    def get_images(self) -> Sequence[np.ndarray]:
        return [env.render() for env in self.envs]

    def close_extras(self) -> None:
        for env in self.envs:
            env.close()

    def _is_unbatched(self, actions: Any) -> bool:
        if self._action_rank is None:
            return not isinstance(actions, list)
        return (actions.ndim if isinstance(actions, np.ndarray) else np.ndim(actions)) == self._action_rank

    def _recipe(self) -> EnvRecipe | None:
        return recipe_of(self.envs[0])

    def _monitor_files(self) -> list[str | None]:
        return [file for env in self.envs for file in _monitor_files(env)]
