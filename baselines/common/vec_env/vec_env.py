"""The vector env protocol, and the bases of its wrappers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from baselines._envs.old_protocol import accepts
from baselines._envs.spaces import as_gymnasium_space, pick, stacker

if TYPE_CHECKING:
    from baselines._envs.recipe import EnvRecipe

__all__ = ["AlreadySteppingError", "NotSteppingError", "VecEnv", "VecEnvObservationWrapper", "VecEnvWrapper"]

Step: TypeAlias = tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]


class AlreadySteppingError(Exception):
    def __init__(self, message: str = "A step is already under way. Call step_wait() first.") -> None:
        super().__init__(message)


class NotSteppingError(Exception):
    def __init__(self, message: str = "No step is under way. Call step_async() first.") -> None:
        super().__init__(message)


class VecEnv(ABC):
    """A batch of envs. The spaces describe one env; observations, actions and rewards have a leading env axis.

    An env that finishes is reset within the same step, which returns the new episode's first observation. That
    step's info holds the episode's last one as `terminal_observation`, and under `TimeLimit.truncated` whether
    the episode was cut short rather than terminated. `reset_infos` holds each env's latest info from a reset.
    """

    closed = False

    def __init__(self, num_envs: int, observation_space: Any, action_space: Any) -> None:
        self.num_envs = num_envs
        self.observation_space: Any = None if observation_space is None else as_gymnasium_space(observation_space)
        self.action_space: Any = None if action_space is None else as_gymnasium_space(action_space)
        if not isinstance(self, VecEnvWrapper):
            self.reset_infos: list[dict[str, Any]] = [{} for _ in range(num_envs)]

    @abstractmethod
    def reset(self, seed: int | None = None) -> Any:
        """Reset all envs, env i with `seed + i`, and return their observations."""

    @abstractmethod
    def step_async(self, actions: Any) -> None:
        """Start a step."""

    @abstractmethod
    def step_wait(self) -> Step:
        """Finish the step, and return (observations, rewards, dones, infos)."""

    def step(self, actions: Any) -> Step:
        self.step_async(actions)
        return self.step_wait()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.close_extras()

    def close_extras(self) -> None:  # noqa: B027
        """Release what a subclass holds. Called once."""

    def get_images(self) -> Sequence[np.ndarray]:
        """Each env's picture."""
        raise NotImplementedError(f"{type(self).__name__} can't render.")

    @property
    def unwrapped(self) -> "VecEnv":
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _recipe(self) -> "EnvRecipe | None":
        """How to make one env that gives these observations (before normalisation), if that is known."""
        return None

    def _monitor_files(self) -> list[str | None]:
        """For each monitor that is known to report episodes in the infos, the file that it writes, or None."""
        return []


class VecEnvWrapper(VecEnv):
    """Changes what a `VecEnv` does. Public attributes that it lacks are looked up in `venv`."""

    def __init__(self, venv: VecEnv, observation_space: Any = None, action_space: Any = None) -> None:
        self.venv = venv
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
        super().close()
        self.venv.close()

    def get_images(self) -> Sequence[np.ndarray]:
        return self.venv.get_images()

    @property
    def unwrapped(self) -> VecEnv:
        return self.venv.unwrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "venv":
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.venv, name)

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


def _layers(venv: Any) -> Iterator[Any]:
    """`venv` and all that it wraps, from the outside in."""
    yield venv
    while isinstance(venv, VecEnvWrapper):
        venv = venv.venv
        yield venv


def _reset(venv: VecEnv, seed: int | None) -> Any:
    """`venv.reset(seed)`, also for classes that were written before `reset` took a seed."""
    if seed is None:
        return venv.reset()
    if accepts(venv.reset, "seed"):
        return venv.reset(seed=seed)
    if isinstance(venv, VecEnvWrapper):
        _reset(venv.unwrapped, seed)
    return venv.reset()
