"""The vector env protocol."""

import contextlib
import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import cloudpickle
import numpy as np

from baselines._envs.drawing import HOW_TO_DRAW, Window
from baselines._envs.old_protocol import accepts
from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines.common.tile_images import tile_images
from baselines.common.vec_env import _attributes
from baselines.common.vec_env._episode_record import Outcome

if TYPE_CHECKING:
    from baselines._recipe import EnvRecipe

Step: TypeAlias = tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]
Indices: TypeAlias = int | Iterable[int] | None

ONLY_RESET = "only_reset"
"""Marks the info of a step in which an env did nothing but reset."""

_MPI_PREFIXES = ("OMPI_", "PMI_", "PMIX_", "MPI_LOCAL")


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
    _window: Window | None = None
    _is_wrapper = False
    _resets_late = False
    """Whether an episode's end is followed by a step that only resets. See `LateResets`."""

    def __init__(self, num_envs: int, observation_space: Any, action_space: Any) -> None:
        self.num_envs = num_envs
        self.observation_space: Any = None if observation_space is None else as_gymnasium_space(observation_space)
        self.action_space: Any = None if action_space is None else as_gymnasium_space(action_space)
        if not self._is_wrapper:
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
            if self._window is not None:
                self._window.close()
            self.close_extras()

    def close_extras(self) -> None:  # noqa: B027
        """Release what a subclass holds. Called once."""

    def get_images(self) -> Sequence[np.ndarray]:
        """Each env's picture."""
        raise NotImplementedError(f"{type(self).__name__} can't render.")

    def render(self, mode: str = "human") -> np.ndarray | None:
        """Tile the envs' pictures, and show the result in a window ("human") or return it ("rgb_array")."""
        if mode not in ("human", "rgb_array"):
            raise UsageError(f"mode must be 'human' or 'rgb_array', not {mode!r}.")
        images = self.get_images()
        if any(image is None for image in images):
            if mode == "human":  # the envs have windows of their own
                return None
            raise UsageError(f"The envs give no pictures. {HOW_TO_DRAW}")
        picture = tile_images(images)
        if mode == "rgb_array":
            return picture
        self._window = self._window or Window()
        self._window.show(picture)
        return None

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute of each env, or of those in `indices`. It may belong to any of an env's wrappers."""
        return self._apply(functools.partial(_attributes.read, attr_name), self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Set an attribute to one value in each env, on the wrapper that has it, or else on the env itself."""
        self._change(functools.partial(_attributes.write, attr_name, value), self._chosen(indices))

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Call a method of each env, or of those in `indices`, and return the results."""
        return self._change(functools.partial(_attributes.call, method_name, args, kwargs), self._chosen(indices))

    @property
    def unwrapped(self) -> "VecEnv":
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _chosen(self, indices: Indices) -> list[int]:
        every = range(self.num_envs)
        if indices is None:
            return list(every)
        try:
            return [every[index] for index in (indices if isinstance(indices, Iterable) else [indices])]
        except (IndexError, TypeError):
            raise UsageError(f"indices must be whole numbers from 0 to {every[-1]}, not {indices!r}.") from None

    def _apply(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        """`function(env)` for each of these envs, run wherever the env lives."""
        raise NotImplementedError(f"{type(self).__name__} gives no access to its envs.")

    def _change(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        """`_apply`, for a function that may change the envs."""
        return self._apply(function, indices)

    def _recipe(self) -> "EnvRecipe | None":
        """How to make one env that gives these observations (before normalisation), if that is known."""
        return None

    def _monitor_files(self) -> list[str | None]:
        """For each monitor that is known to report episodes in the infos, the file that it writes, or None."""
        return []

    def _unscaled_rewards(self) -> np.ndarray | None:
        """The latest step's, if another package's normaliser within has scaled them."""
        return None

    def _insist_on_shapes(self) -> None:  # noqa: B027
        """From now on, refuse observations that don't have their space's shapes. For those who rely on them."""

    def _record_episodes(self) -> None:  # noqa: B027
        """From the next reset on, keep what `_get_env_states` needs. Episodes that are under way are given up."""

    def _get_env_states(self) -> list[State] | None:
        """One state for each env, or None if the envs are only to be found among this object's attributes."""
        return None

    def _set_env_states(self, states: list[State]) -> Outcome:
        """Take back what `_get_env_states` gave."""
        return Outcome(can_go_on=False)


class CloudpickleWrapper:
    """Lets `x`, which may be a lambda or a closure, pass through plain pickle."""

    def __init__(self, x: Any) -> None:
        self.x = x

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.x)

    def __setstate__(self, state: bytes) -> None:
        self.x = cloudpickle.loads(state)


@contextlib.contextmanager
def clear_mpi_env_vars() -> Iterator[None]:
    """Hide the MPI launcher's variables, so that processes started in the block don't take themselves for ranks."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_MPI_PREFIXES)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _only_reset(dones: Any, infos: Sequence[dict[str, Any]]) -> np.ndarray:
    """Which envs did nothing but reset in a step."""
    marks = np.zeros(len(infos), bool)
    marks[[index for index in np.flatnonzero(dones).tolist() if ONLY_RESET in infos[index]]] = True
    return marks


def _reset(venv: VecEnv, seed: int | None) -> Any:
    """`venv.reset(seed)`, also for classes that were written before `reset` took a seed."""
    if seed is None:
        return venv.reset()
    if accepts(venv.reset, "seed"):
        return venv.reset(seed=seed)
    if isinstance(venv, VecEnv) and venv._is_wrapper:
        _reset(venv.unwrapped, seed)
    elif callable(getattr(venv, "seed", None)):
        venv.seed(seed)  # type: ignore[attr-defined]
    return venv.reset()


def _infos_of_observations(venv: VecEnv, dones: Any, infos: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The infos that belong to the observations that a step returned, which after an episode's end are a reset's."""
    return [venv.reset_infos[index] if dones[index] else info for index, info in enumerate(infos)]
