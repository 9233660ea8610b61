"""Looking in on a run after each update, and stopping it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from baselines._arguments import Count, conform
from baselines._errors import UsageError
from baselines._storage.state_file import State
from baselines._training.episodes import Episode
from baselines._training.infos import fits_checkpoint

_STORABLE = "Use numbers, text, None, arrays of numbers, lists, and dicts whose keys are text."


@dataclass(frozen=True, kw_only=True)
class RunStatus:
    """What a callback sees. Its numbers cover all ranks, unless they say otherwise."""

    steps: int
    total_steps: int
    """Where the run will end, if nothing stops it."""
    update: int
    metrics: Mapping[str, Any]
    """This update's log row, whether or not it is written."""
    model: Any
    episodes: int
    mean_return: float
    """Over the last 100 training episodes, or 40 in trpo_mpi and gail. NaN until there is one."""
    eval_return: float | None
    """The latest evaluation's mean. None without `eval_env`, and NaN before the first evaluation."""
    rank: int
    env: Any = None
    """This rank's VecEnv, with `get_attr`, `set_attr` and `env_method`. None if the run has no env."""
    new_episodes: Sequence[Episode] = ()
    """Those that ended in this update, oldest first. Each has `total_reward`, `length`, `info`, `env_index`, `rank`."""
    previous_steps: int = 0
    """`steps` before this update."""
    folder: Path = Path()
    """The run's."""

    def crossed(self, period: int) -> bool:
        """Whether this update passed a multiple of `period` steps."""
        return self.steps // period > self.previous_steps // period


@runtime_checkable
class Callback(Protocol):
    def __call__(self, status: RunStatus, /) -> bool | None:
        """Called on every rank after each update. A true result on any rank ends the run on all.

        A callback may also have `on_start(status)` and `on_end(status)`, and `get_state()` with `set_state(state)`.
        """


class CallbackStates:
    """Keeps those callbacks in checkpoints that have state. Each is known by its class, so others may come and go."""

    def __init__(self, callbacks: Sequence[Any]) -> None:
        self._named: dict[str, Any] = {}
        self._unsaved: set[str] = set()
        self.warnings: list[str] = []
        """For the run to say and to clear."""
        seen: Counter[str] = Counter()
        for callback in callbacks:
            if isinstance(callback, type):
                raise UsageError(f"The callback {callback.__name__} is a class. Pass an object: {callback.__name__}().")
            name = type(callback).__name__
            if hasattr(callback, "get_state") != hasattr(callback, "set_state"):
                raise UsageError(f"The callback {name} has only one of get_state and set_state. Give it both.")
            if hasattr(callback, "get_state"):
                seen[name] += 1
                self._named[name if seen[name] == 1 else f"{name} {seen[name]}"] = callback

    def check(self) -> None:
        for name, callback in self._named.items():
            if not fits_checkpoint(callback.get_state()):
                raise UsageError(f"No checkpoint can hold the state of the callback {name}. {_STORABLE}")

    def get_state(self) -> State:
        """A state that has become unfit is left out, which is better than no checkpoint."""
        states = {name: callback.get_state() for name, callback in self._named.items()}
        unfit = {name for name, state in states.items() if not fits_checkpoint(state)}
        for name in unfit - self._unsaved:
            self.warnings.append(f"Warning: the checkpoint lacks the state of the callback {name}. {_STORABLE}")
        self._unsaved |= unfit
        return {name: state for name, state in states.items() if name not in unfit}

    def set_state(self, states: State) -> None:
        for name, callback in self._named.items():
            if name in states:
                callback.set_state(states[name])
            else:
                self.warnings.append(f"Warning: the checkpoint has no state of the callback {name}, which starts anew.")
        for name in states.keys() - self._named.keys():
            self.warnings.append(f"Warning: the run had the callback {name}, and now goes on without it.")


class StopAtReturn:
    """Stops once the latest evaluation reaches `target`.

    Without evaluation it goes by the mean training return, once `min_episodes` episodes have ended.
    """

    def __init__(self, target: float, min_episodes: int = 100) -> None:
        self.target: float = conform("target", target, float)
        self.min_episodes: int = conform("min_episodes", min_episodes, Count)

    def __call__(self, status: RunStatus, /) -> bool:
        if status.eval_return is not None:
            return status.eval_return >= self.target
        return status.episodes >= self.min_episodes and status.mean_return >= self.target
