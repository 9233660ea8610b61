"""The time limit that an env states, in any of the usual ways. It runs wherever the env lives."""

import contextlib
import math
import numbers
from collections.abc import Iterator
from typing import Any

_NAMES = ("_max_episode_steps", "max_episode_steps", "max_steps", "max_cycles")
_INNER = ("env", "old_env", "aec_env")  # of wrappers, our adapters, and PettingZoo's conversions
_MOST_LAYERS = 100


def stated_limit(env: Any) -> int | None:
    """The lowest in any of its layers."""
    limits = []
    for layer in _layers(env):
        for name in _NAMES:
            with contextlib.suppress(Exception):  # a property may need a reset first
                is_own = name in vars(layer) or hasattr(type(layer), name)
                if is_own and isinstance(x := getattr(layer, name), numbers.Real) and 1 <= float(x) < math.inf:
                    limits.append(int(float(x)))
    return min(limits, default=None)


def _layers(env: Any) -> Iterator[Any]:
    for _ in range(_MOST_LAYERS):
        yield env
        own = getattr(env, "__dict__", {})
        if (env := next((own[name] for name in _INNER if name in own), None)) is None:
            return
