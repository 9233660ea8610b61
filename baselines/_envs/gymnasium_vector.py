"""Gymnasium's vector envs behind the `VecEnv` protocol."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from baselines._envs.drawing import draw
from baselines._envs.recipe import EnvRecipe, recipe_of
from baselines._envs.spaces import map_leaves, pick
from baselines._errors import UsageError
from baselines.common.vec_env._attributes import missing_attribute
from baselines.common.vec_env.vec_env import Indices, Step, VecEnv


class GymnasiumVecEnv(VecEnv):
    """Resets a finished env within the same step, whatever the auto-reset mode of `vector_env`."""

    def __init__(self, vector_env: VectorEnv) -> None:
        super().__init__(vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space)
        self.vector_env = vector_env
        declared = vector_env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(vector_env.unwrapped, "autoreset_mode", declared))
        if self._mode is AutoresetMode.NEXT_STEP and not isinstance(vector_env, SyncVectorEnv | AsyncVectorEnv):
            raise UsageError(
                f"{type(vector_env).__name__} uses the auto-reset mode NEXT_STEP and can't reset one env alone. "
                "Pass the env's id, a plain gymnasium.make_vec(..., vectorization_mode='sync'), or a vector env "
                "in the mode SAME_STEP."
            )

    def reset(self, seed: int | None = None) -> Any:
        obs, info = self.vector_env.reset(seed=seed)
        self.reset_infos = [_info_of(info, index) for index in range(self.num_envs)]
        return self._copy(obs)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Step:
        obs, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        dones = np.logical_or(terminated, truncated)
        rewards = np.array(rewards, np.float32)
        infos = [_info_of(info, index) for index in range(self.num_envs)]
        finished = np.flatnonzero(dones).tolist()
        for index in finished:
            timed_out = bool(truncated[index] and not terminated[index])
            if self._mode is AutoresetMode.SAME_STEP:
                last_obs, last_info = infos[index].pop("final_obs"), infos[index].pop("final_info", {})
                self.reset_infos[index], infos[index] = infos[index], last_info
            else:
                last_obs = pick(self.observation_space, obs, index)
            infos[index].update({"terminal_observation": last_obs, "TimeLimit.truncated": timed_out})
        if len(finished) and self._mode is not AutoresetMode.SAME_STEP:
            obs, info = self.vector_env.reset(options={"reset_mask": dones.copy()})
            for index in finished:
                self.reset_infos[index] = _info_of(info, index)
        return self._copy(obs), rewards, dones, infos

    def get_images(self) -> Any:
        if isinstance(self.vector_env, SyncVectorEnv):
            return [draw(env) for env in self.vector_env.envs]
        return self.vector_env.render() or [None]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        if (workers := self._workers()) is None:
            return super().get_attr(attr_name, indices)
        _check_has(workers, attr_name)
        values = workers.call("get_wrapper_attr", attr_name)
        return [values[index] for index in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if (workers := self._workers(indices)) is None:
            super().set_attr(attr_name, value, indices)
        else:
            workers.set_attr(attr_name, [value] * self.num_envs)

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        if (workers := self._workers(indices)) is None:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        _check_has(workers, method_name)
        return list(workers.call(method_name, *args, **kwargs))

    def close_extras(self) -> None:
        self.vector_env.close()

    def _workers(self, indices: Indices = None) -> AsyncVectorEnv | None:
        inner = self.vector_env.unwrapped
        if not isinstance(inner, AsyncVectorEnv):
            return None
        if self._chosen(indices) != self._chosen(None):
            raise UsageError("AsyncVectorEnv can only address all its envs. Leave out indices, or use SubprocVecEnv.")
        return inner

    def _apply(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        inner = self.vector_env.unwrapped
        if not isinstance(inner, SyncVectorEnv):
            return super()._apply(function, indices)
        return [function(inner.envs[index]) for index in indices]

    def _recipe(self) -> EnvRecipe | None:
        return recipe_of(self.vector_env.envs[0]) if isinstance(self.vector_env, SyncVectorEnv) else None

    def _copy(self, obs: Any) -> Any:
        return map_leaves(lambda _, leaf: np.array(leaf), self.observation_space, obs)


def _check_has(workers: AsyncVectorEnv, name: str) -> None:
    """Asked for a name that its envs lack, an `AsyncVectorEnv` would shut their workers down."""
    if not all(workers.call("has_wrapper_attr", name)):
        raise missing_attribute(name)


def _info_of(info: dict[str, Any], index: int) -> dict[str, Any]:
    """Gymnasium keeps an array for each key, and under `_key` a mask of the envs that have it."""
    return {
        key: _info_of(values, index) if isinstance(values, dict) else values[index]
        for key, values in info.items()
        if not (key[:1] == "_" and key[1:] in info) and (f"_{key}" not in info or info[f"_{key}"][index])
    }
