"""Gymnasium's vector envs behind the `VecEnv` protocol."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from baselines._envs.conformity import ObservationCheck
from baselines._envs.drawing import draw
from baselines._envs.slips import mend_within, name_of
from baselines._envs.spaces import ARRAY_SPACES, leaves, map_leaves, pick
from baselines._envs.true_returns import tap_rewards
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines._storage.state_file import State
from baselines.common.vec_env._attributes import missing_attribute
from baselines.common.vec_env._base import Indices, Step, VecEnv
from baselines.common.vec_env._episode_record import EPISODE, Outcome


class GymnasiumVecEnv(VecEnv):
    """Resets a finished env within the same step, unless `resets_in_next_step`. Then it needs `LateResets`."""

    def __init__(self, vector_env: VectorEnv) -> None:
        super().__init__(vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space)
        self.vector_env = vector_env
        inner: Any = vector_env.unwrapped
        batch_size = inner.config["batch_size"] if _is_from("envpool", inner) else getattr(inner, "batch_size", None)
        if _is_native(inner) and batch_size != self.num_envs:
            raise UsageError(f"{name_of(inner)} steps {batch_size} of its envs at a time. Leave out batch_size.")
        for env in inner.envs if isinstance(inner, SyncVectorEnv) else ():
            tap_rewards(env)
            mend_within(env, caller=inner)
        self._tap = tap_rewards(vector_env)
        declared = vector_env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(inner, "autoreset_mode", declared))
        self.resets_in_next_step = self._mode is AutoresetMode.NEXT_STEP and not _resets_one_alone(vector_env)
        # Its returns may be scaled, and a reset of one env clears those of all.
        counts = any(isinstance(layer, wrappers.vector.RecordEpisodeStatistics) for layer in vector_layers(vector_env))
        self._ignores_episodes = counts and (self._tap is not None or self._mode is AutoresetMode.DISABLED)
        self._check = ObservationCheck(self.observation_space, name_of(vector_env))
        self._is_checking = True

    def reset(self, seed: int | None = None) -> Any:
        obs, self.reset_infos = self._reset(seed=seed)
        return self._copy(self._check(obs, self.num_envs))

    def step_async(self, actions: Any) -> None:
        self._actions = np.asarray(actions) if isinstance(self.action_space, ARRAY_SPACES) else actions

    def step_wait(self) -> Step:
        result = self.vector_env.step(self._actions)
        obs, rewards, terminated, truncated, info = self._checked(result) if self._is_checking else result
        obs, dones, infos = self._copy(obs), np.logical_or(terminated, truncated), _infos_of(info, self.num_envs)
        rewards, finished = np.array(rewards, np.float32), np.flatnonzero(dones).tolist()
        for index in finished:
            if self._ignores_episodes:
                infos[index].pop("episode", None)
            last = self._split_off_last(infos, index) if self._mode is AutoresetMode.SAME_STEP else None
            last = pick(self.observation_space, obs, index) if last is None else last
            timed_out = bool(truncated[index] and not terminated[index])
            infos[index].update({"terminal_observation": last, "TimeLimit.truncated": timed_out})
        if finished and self.resets_in_next_step:
            for _, part in leaves(self.observation_space, obs):  # a terminal state may be NaN, and no action counts
                if isinstance(part, np.ndarray) and part.dtype.kind == "f":
                    part[finished] = np.where(np.isfinite(part[finished]), part[finished], 0)
        elif finished and self._mode is not AutoresetMode.SAME_STEP:
            self._reset_alone(dones, obs)
        return obs, rewards, dones, infos

    def get_images(self) -> Any:
        if isinstance(self.vector_env, SyncVectorEnv):
            return [draw(env) for env in self.vector_env.envs]
        is_pool = _is_from("envpool", self.vector_env)
        images = self.vector_env.render(*([range(self.num_envs)] if is_pool else []))
        return [None] if images is None else images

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

    def _checked(self, result: Any) -> Any:
        name = name_of(self.vector_env)
        if not isinstance(result, tuple | list) or len(result) != 5:
            raise UsageError(f"A step of {name} must return (observations, rewards, terminations, truncations, infos).")
        obs, *columns, info = result
        for what, column in zip(("rewards", "terminations", "truncations"), columns, strict=True):
            if np.size(column) != self.num_envs:
                raise UsageError(f"The {what} of {name} have the shape {np.shape(column)}. Give one for each env.")
            self._check.is_needed |= np.ndim(column) != 1
        obs = self._check(obs, self.num_envs)
        self._is_checking = self._check.is_needed
        return obs, *map(np.ravel, columns), info

    def _reset(self, rows: int | None = None, **keywords: Any) -> tuple[Any, list[dict[str, Any]]]:
        result = self.vector_env.reset(**keywords)
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping | list | None)
        obs, info = result if has_info else (result, None)
        return obs, _infos_of(info, rows or self.num_envs)

    def _reset_alone(self, dones: np.ndarray, obs: Any) -> None:
        """Reset the finished envs, and write their first observations into `obs`."""
        finished = np.flatnonzero(dones)
        gives_all = not _is_from("envpool", self.vector_env)
        rows = finished if gives_all else np.arange(len(finished))
        first, infos = self._reset(None if gives_all else len(finished), options={"reset_mask": dones.copy()})
        if self._is_checking:
            first = self._check(first, self.num_envs if gives_all else len(finished))
        for _, part, new in leaves(self.observation_space, obs, first):
            part[finished] = np.asarray(new)[rows]
        for index, row in zip(finished, rows, strict=True):
            self.reset_infos[index] = infos[row]

    def _split_off_last(self, infos: list[dict[str, Any]], index: int) -> Any:
        """In the mode SAME_STEP, a step's info is that of the reset, with the episode's last one inside."""
        info = infos[index]
        if "final_obs" not in info:
            raise UsageError(
                f"{name_of(self.vector_env)} is in the auto-reset mode SAME_STEP, but gave no info['final_obs'] at an "
                "episode's end. Add that, or correct metadata['autoreset_mode']."
            )
        last = info.pop("final_obs")
        self.reset_infos[index], infos[index] = info, dict(info.pop("final_info", info))
        if "episode" in info:  # a vector wrapper's report, which is of the episode that ended
            infos[index]["episode"] = info.pop("episode")
        return self._copy(self._check(last) if self._is_checking else last)

    def _unscaled_rewards(self) -> np.ndarray | None:
        return None if self._tap is None else np.ravel(self._tap.rewards)

    def _get_env_states(self) -> list[State] | None:
        return [] if _is_native(self.vector_env.unwrapped) else None

    def _set_env_states(self, states: list[State]) -> Outcome:
        return Outcome(can_go_on=False, lost=[f"{EPISODE} {name_of(self.vector_env)}"])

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


def vector_layers(vector_env: Any) -> list[Any]:
    """From the outside in."""
    return [vector_env, *(vector_layers(vector_env.env) if isinstance(vector_env, VectorWrapper) else ())]


def _is_from(package: str, vector_env: Any) -> bool:
    return any(cls.__module__.partition(".")[0] == package for cls in type(vector_env).__mro__)


def _is_native(vector_env: Any) -> bool:
    """Whether its envs live in compiled code, where their state can't be read."""
    return _is_from("envpool", vector_env) or _is_from("ale_py", vector_env)


def _resets_one_alone(vector_env: VectorEnv) -> bool:
    """Whether a `reset_mask` takes the place of the next step's reset. Wrappers expect that step, so none counts."""
    if isinstance(vector_env, AsyncVectorEnv):
        return vector_env.shared_memory  # without it, a worker resets again in the next step
    return isinstance(vector_env, SyncVectorEnv) or _is_native(vector_env)


def _infos_of(info: Any, count: int) -> list[dict[str, Any]]:
    """Gymnasium keeps an array for each key, and under `_key` a mask of the envs that have it."""
    if isinstance(info, list | tuple):
        return [dict(entry or {}) for entry in info]
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, values in (info or {}).items():
        if isinstance(key, str) and key[:1] == "_" and key[1:] in info:
            continue
        if isinstance(values, Mapping):
            values = _infos_of(values, count)
        elif not (isinstance(values, list | tuple) or np.ndim(values)) or len(values) != count:
            values = [values] * count  # one value for the whole batch
        for index in np.flatnonzero(info[f"_{key}"]).tolist() if f"_{key}" in info else range(count):
            infos[index][key] = values[index]
    return infos
