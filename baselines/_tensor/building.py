"""What an agent is built within: the run's ranks and optimiser, and float32 for all but the user's own layers."""

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from baselines._mpi.communicator import ALONE, Communicator
from baselines._tensor.backend import keras
from baselines._tensor.gradients import RankMean


@dataclass(frozen=True)
class Surroundings:
    algorithm: str = "This algorithm"
    """For messages."""
    mean_over_ranks: RankMean = field(default_factory=lambda: RankMean(Communicator(ALONE)))
    optimizer: Any = None
    """The user's Keras optimiser, of which each network gets a copy."""
    optimizer_sets_rate: bool = False
    restarts: list[Any] = field(default_factory=list)
    """Functions that a new run calls once its start is loaded, so that schedules begin again."""
    weight_decay: float = 0


_surroundings: contextvars.ContextVar[Surroundings | None] = contextvars.ContextVar("surroundings", default=None)
_users_dtypes: contextvars.ContextVar[Any] = contextvars.ContextVar("users_dtypes", default=None)


def surroundings() -> Surroundings:
    return _surroundings.get() or Surroundings()


@contextlib.contextmanager
def within(chosen: Surroundings) -> Iterator[None]:
    token = _surroundings.set(chosen)
    try:
        yield
    finally:
        _surroundings.reset(token)


@contextlib.contextmanager
def float32_layers() -> Iterator[None]:
    """New layers ignore Keras's global dtype policy, but for those that are made under `users_layers`."""
    token = _users_dtypes.set(_users_dtypes.get() or keras.config.dtype_policy())
    try:
        with _dtype_policy("float32"):
            yield
    finally:
        _users_dtypes.reset(token)


def users_layers() -> contextlib.AbstractContextManager[None]:
    return _dtype_policy(_users_dtypes.get() or keras.config.dtype_policy())


@contextlib.contextmanager
def _dtype_policy(policy: Any) -> Iterator[None]:
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)
