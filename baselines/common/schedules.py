"""Values that change with the step count."""

import itertools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Protocol

from baselines._errors import UsageError

__all__ = ["ConstantSchedule", "LinearSchedule", "PiecewiseSchedule", "Schedule", "linear_interpolation"]


class Schedule(Protocol):
    def value(self, t: float) -> float:
        """The value at step `t`."""


class ConstantSchedule:
    def __init__(self, value: float) -> None:
        self._value = value

    def value(self, t: float) -> float:
        return self._value


def linear_interpolation(l: float, r: float, alpha: float) -> float:  # noqa: E741
    return l + alpha * (r - l)


class LinearSchedule:
    """Goes from `initial_p` to `final_p` over `schedule_timesteps` steps, then stays."""

    def __init__(self, schedule_timesteps: float, final_p: float, initial_p: float = 1.0) -> None:
        self.schedule_timesteps = schedule_timesteps
        self.final_p = final_p
        self.initial_p = initial_p

    def value(self, t: float) -> float:
        if t >= self.schedule_timesteps:
            return self.final_p
        return linear_interpolation(self.initial_p, self.final_p, t / self.schedule_timesteps)


class PiecewiseSchedule:
    """Interpolates between (step, value) endpoints. Each piece includes its start but not its end."""

    def __init__(
        self,
        endpoints: Sequence[tuple[float, float]],
        interpolation: Callable[[float, float, float], float] = linear_interpolation,
        outside_value: float | None = None,
    ) -> None:
        self._pieces = list(itertools.pairwise(endpoints))
        if any(start > end for (start, _), (end, _) in self._pieces):
            raise UsageError(f"The endpoints {endpoints} are out of order. Sort them by step.")
        self._interpolation = interpolation
        self._outside_value = outside_value

    def value(self, t: float) -> float:
        for (start, first), (end, last) in self._pieces:
            if start <= t < end:
                return self._interpolation(first, last, (t - start) / (end - start))
        if self._outside_value is None:
            raise UsageError(f"Step {t} is outside the schedule's endpoints. Give it an outside_value.")
        return self._outside_value


def _of_remaining(name: str, setting: float | Callable[[float], float]) -> Callable[[float], float]:
    """A constant or a function of the fraction of training that remains, as a function that checks itself."""

    def value(remaining: float) -> float:
        result = setting(remaining) if callable(setting) else setting
        if hasattr(result, "numpy"):
            result = result.numpy()
        if not (isinstance(result, numbers.Real) and 0 <= float(result) < math.inf):
            raise UsageError(f"{name} gives {result!r} at f={remaining:g}. Make it a number of at least 0.")
        return float(result)

    for remaining in (1.0, 0.5, 1e-6):  # so that most faults show before training
        result = value(remaining)
    return value if callable(setting) else lambda _: result
