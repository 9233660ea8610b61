"""The bases of vector env wrappers, and how they take in another package's vector env."""

import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from baselines._envs.conformity import ObservationCheck
from baselines._envs.members import is_ours
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.spaces import pick, stacker
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.common.vec_env._base import (
    ONLY_RESET,
    AlreadySteppingError,
    CloudpickleWrapper,
    Indices,
    NotSteppingError,
    Step,
    VecEnv,
    _reset,
    clear_mpi_env_vars,
)
from baselines.common.vec_env._foreign import LookAlike
from baselines.common.vec_env._gymnasium_vector import GymnasiumVecEnv
from baselines.common.vec_env.dummy_vec_env import DummyVecEnv

__all__ = [
    "AlreadySteppingError",
    "CloudpickleWrapper",
    "NotSteppingError",
    "VecEnv",
    "VecEnvObservationWrapper",
    "VecEnvWrapper",
    "clear_mpi_env_vars",
]


class VecEnvWrapper(VecEnv):
    """Changes what a `VecEnv` does. Public attributes that it lacks are looked up in `venv`."""

    _is_wrapper = True

    def __init__(self, venv: VecEnv, observation_space: Any = None, action_space: Any = None) -> None:
        self.venv = venv = _adapted(venv)
        self._resets_late = venv._resets_late
        super().__init__(
            venv.num_envs,
            venv.observation_space if observation_space is None else observation_space,
            venv.action_space if action_space is None else action_space,
        )

    def reset(self, seed: int | None = None) -> Any:
        return _reset(self.venv, seed)

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(actions)

    def step_wait(self) -> Step:
        return self.venv.step_wait()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.venv.close()

    def get_images(self) -> Sequence[np.ndarray]:
        return self.venv.get_images()

    def render(self, mode: str = "human") -> np.ndarray | None:
        has_own_images = type(self).get_images is not VecEnvWrapper.get_images
        return super().render(mode) if has_own_images else self.venv.render(mode)

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return self.venv.get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self.venv.set_attr(attr_name, value, indices)

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)

    def get_state(self) -> State:
        """What an exact resume needs of this wrapper besides its plain attributes, as arrays and plain values."""
        return {}

    def set_state(self, state: State) -> None:
        """Take back what `get_state` gave."""

    @property
    def unwrapped(self) -> VecEnv:
        return self.venv.unwrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "venv":
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.venv, name)

    def _insist_on_shapes(self) -> None:
        if is_ours(type(self)):
            self.venv._insist_on_shapes()

    def _alters_observations(self) -> bool:
        return self.observation_space != self.venv.observation_space

    def _monitor_files(self) -> list[str | None]:
        return self.venv._monitor_files()


class VecEnvObservationWrapper(VecEnvWrapper):
    """A wrapper that only changes observations, terminal ones included. Subclasses define `process`."""

    @abstractmethod
    def process(self, obs: Any) -> Any:
        """The new form of a batch of observations."""

    def reset(self, seed: int | None = None) -> Any:
        return self.process(super().reset(seed))

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                batch_of_one = stacker(self.venv.observation_space)([info["terminal_observation"]])
                processed = self.process(batch_of_one)
                is_array = isinstance(processed, np.ndarray)
                info["terminal_observation"] = processed[0] if is_array else pick(self.observation_space, processed, 0)
        return self.process(obs), rewards, dones, infos

    def _alters_observations(self) -> bool:
        return True


class LateResets(VecEnvWrapper):
    """Reports the step that only resets as an episode of its own, with `ONLY_RESET` in its info.

    So whatever starts anew with an episode, such as a stack of frames, needs no change. Those who count or learn
    have to leave that step out. No adapter can hide it: the other envs need their next actions to get past it.
    """

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._resets_late = True
        self._ended: list[int] = []

    def reset(self, seed: int | None = None) -> Any:
        self._ended = []
        return super().reset(seed)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        restarted, self._ended = self._ended, np.flatnonzero(dones).tolist()
        for index in restarted:
            self.reset_infos[index], rewards[index], dones[index] = infos[index], 0, True
            first = pick(self.observation_space, obs, index)
            infos[index] = {ONLY_RESET: True, "terminal_observation": first, "TimeLimit.truncated": True}
        return obs, rewards, dones, infos

    def get_state(self) -> State:
        return {"ended": list(self._ended)}

    def set_state(self, state: State) -> None:
        self._ended = list(state["ended"])

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()


class CheckedVecEnv(VecEnvWrapper):
    """Checks resets and the first step. Later steps are only looked at if one of those had a slip."""

    def __init__(self, venv: VecEnv, source: str) -> None:
        super().__init__(venv)
        self._source, self._check = source, ObservationCheck(self.observation_space, source)
        self._is_checking = True

    def reset(self, seed: int | None = None) -> Any:
        obs = _reset(self.venv, seed)
        if isinstance(obs, tuple) and len(obs) == 2 and _are_infos(obs[1]):
            obs, infos = obs
            if isinstance(infos, Sequence):
                self.reset_infos[:] = infos
        return self._check(obs, self.num_envs)

    def step(self, actions: Any) -> Step:
        result = self.venv.step(actions)
        return self._plain(result) if self._is_checking else result

    def step_wait(self) -> Step:
        result = self.venv.step_wait()
        return self._plain(result) if self._is_checking else result

    def _plain(self, result: Any) -> Step:
        if not isinstance(result, tuple | list) or len(result) != 4:
            raise UsageError(
                f"A step of {self._source} must return (observations, rewards, dones, infos). For five values, "
                "derive from gymnasium.vector.VectorEnv."
            )
        obs, rewards, dones, infos = result
        obs = self._check(obs, self.num_envs)
        rewards, dones = self._column("rewards", rewards, "iuf"), self._column("dones", dones, "b")
        if not (isinstance(infos, list) and len(infos) == self.num_envs and None not in infos):
            self._check.is_needed = True
            infos = infos or [None] * self.num_envs
            if not isinstance(infos, Sequence) or len(infos) != self.num_envs:
                raise UsageError(
                    f"The infos of {self._source} are {infos!r:.60}. Give a list with a dict for each env."
                )
            infos = [info or {} for info in infos]
        self._is_checking = self._check.is_needed
        for info in infos if self._is_checking else ():
            if "terminal_observation" in info:
                info["terminal_observation"] = self._check(info["terminal_observation"])
        return obs, rewards, dones, infos

    def _column(self, name: str, values: Any, kinds: str) -> np.ndarray:
        array = np.asarray(values)
        if array.size != self.num_envs or array.dtype.kind not in "biuf":
            raise UsageError(f"The {name} of {self._source} are {values!r:.60}. Give one value for each env.")
        if array is not values or array.ndim != 1 or array.dtype.kind not in kinds:
            array, self._check.is_needed = array.reshape(-1).astype(bool if kinds == "b" else np.float32), True
        return array

    def _recipe(self) -> Any:
        return self.venv._recipe()


def _are_infos(value: Any) -> bool:
    """As against a part of a batch of observations."""
    if isinstance(value, list):
        return all(isinstance(info, Mapping) for info in value)
    return value is None or (isinstance(value, Mapping) and not value)


def _adapted(env: Any) -> VecEnv:
    """Any vector env as a `VecEnv`."""
    if isinstance(env, VecEnv):
        return env
    if type(env) is SyncVectorEnv:  # stepping its envs ourselves gives the same, and can be resumed exactly
        return DummyVecEnv([functools.partial(as_gymnasium_env, single) for single in env.envs])
    if isinstance(env, VectorEnv):
        venv = GymnasiumVecEnv(env)
        return LateResets(venv) if venv.resets_in_next_step else venv
    if isinstance(env, type) or not all(hasattr(env, name) for name in ("step_wait", "num_envs")):
        raise UsageError(f"{type(env).__name__} is not a VecEnv. Put single envs in DummyVecEnv first.")
    return CheckedVecEnv(LookAlike(env), type(env).__name__)


def _layers(venv: Any) -> Iterator[Any]:
    """`venv` and all that it wraps, from the outside in."""
    yield venv
    while isinstance(venv, VecEnvWrapper):
        venv = venv.venv
        yield venv
