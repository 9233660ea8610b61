"""Looking in on a run after each update, and stopping it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from baselines._arguments import Count, conform


@dataclass(frozen=True, kw_only=True)
class RunStatus:
    """What a callback sees. Figures cover all ranks, unless they say otherwise."""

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


@runtime_checkable
class Callback(Protocol):
    def __call__(self, status: RunStatus, /) -> bool | None:
        """Called on every rank after each update. A true result on any rank ends the run on all."""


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
