"""Slips in Gymnasium's protocol whose meaning is plain, such as a `reset` without info or a `step` of four values.

Callers try the regular form first and come here when that fails, so an env without slips pays nothing.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast

import gymnasium
import numpy as np

from baselines._arguments import takes_any_keyword
from baselines._envs.conformity import ObservationCheck
from baselines._errors import UsageError

_RESET_KEYWORDS = ("seed", "options")
_LIBRARIES = ("gymnasium.", "baselines.")
_SEQUENCES, _INFOS = (tuple, list), (dict, type(None), Mapping)
_NUMBERS, _FLAGS = (float, int, np.number), (int, np.bool_)


def name_of(env: Any) -> str:
    inner = getattr(env, "unwrapped", env)
    return type(getattr(inner, "old_env", inner)).__name__


def plain_reset(env: Any, **keywords: Any) -> tuple[Any, dict[str, Any]]:
    """`env.reset(**keywords)` as (observation, info)."""
    keywords = _taken_by(env, keywords) if _keywords_lacking(type(env).reset) else keywords
    return as_reset(env.reset(**keywords), env)


def _taken_by(env: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Those that the env's `reset` has. A seed that it lacks reaches the env by another way."""
    lacking = _keywords_lacking(type(env).reset)
    if "seed" in lacking and keywords.get("seed") is not None:
        if callable(getattr(env, "seed", None)):
            env.seed(keywords["seed"])
        else:
            env.np_random = np.random.default_rng(keywords["seed"])
    return {name: value for name, value in keywords.items() if name not in lacking}


@functools.lru_cache(maxsize=256)
def _keywords_lacking(reset: Callable[..., Any]) -> tuple[str, ...]:
    parameters = inspect.signature(reset).parameters
    return () if takes_any_keyword(reset) else tuple(name for name in _RESET_KEYWORDS if name not in parameters)


def as_reset(result: Any, env: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(result, _SEQUENCES) and len(result) == 2 and isinstance(result[1], _INFOS):
        obs, info = result[0], cast(Any, result[1])
        space = env.observation_space if info else None
        # Two parts of an observation can look the same.
        last = space[1] if type(space) is gymnasium.spaces.Tuple and len(space) == 2 else None
        if not (type(last) is gymnasium.spaces.Dict and last.keys() == info.keys()):
            return obs, {} if info is None else info
    if result is None:
        raise UsageError(f"The reset of {name_of(env)} returned None. Return (observation, info).")
    return result, {}


def plain_step(result: Any, env: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    """What `env.step` returned, as (observation, reward, terminated, truncated, info)."""
    if not isinstance(result, tuple | list) or len(result) not in (4, 5):
        found = f"{len(result)} values" if isinstance(result, tuple | list) else f"a {type(result).__name__}"
        raise UsageError(
            f"The step of {name_of(env)} returned {found}. Return (observation, reward, terminated, truncated, info)."
        )
    obs, reward, *flags, info = result
    if not (info is None or isinstance(info, Mapping)):
        raise UsageError(f"The step of {name_of(env)} returned {info!r:.60} last. Return a dict there, as its info.")
    info = dict(info or {})
    ends = [bool(one_number(flag, "flag for an episode's end", env)) for flag in flags]
    if len(ends) == 1:
        is_cut_short = ends[0] and bool(info.get("TimeLimit.truncated"))
        ends = [ends[0] and not is_cut_short, is_cut_short]
    return obs, one_number(reward, "reward", env), ends[0], ends[1], info


def one_number(value: Any, what: str, env: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise UsageError(f"The {what} of {name_of(env)} is {value!r:.60}. Let its step give one value.") from None


def is_regular(result: Any) -> bool:
    """Whether a step's result needs no mending."""
    return (
        isinstance(result, tuple)
        and len(result) == 5
        and isinstance(result[1], _NUMBERS)
        and isinstance(result[2], _FLAGS)
        and isinstance(result[3], _FLAGS)
        and isinstance(result[4], dict)
    )


def mend_within(env: Any, caller: Any = None) -> None:
    """Mend the user's layers that a library's code calls, since that would trip over a slip before we see it.

    What only our monitor calls is left alone: its owner may go on using it in its own protocol.
    """
    while True:
        for name, mend in (("reset", _ResetMend), ("step", _StepMend)):
            is_exposed = _is_of_library(caller, name) and not hasattr(caller, "_mends_slips")
            if is_exposed and not _is_of_library(env, name) and name not in vars(env):
                setattr(env, name, mend(env, isinstance(caller, gymnasium.wrappers.PassiveEnvChecker)))
        if not isinstance(env, gymnasium.Wrapper):
            return
        caller, env = env, env.env


def _is_of_library(layer: Any, method: str) -> bool:
    return str(getattr(getattr(type(layer), method, None), "__module__", "")).startswith(_LIBRARIES)


class _Mend:
    """Stands in for a method of `env`, and steps aside after the first call if that had no slip."""

    def __init__(self, env: Any, is_under_checker: bool) -> None:
        self._env, self._has_slipped = env, False
        # Gymnasium's checker would meet a wrong structure first, and with a bare assertion.
        is_nested = isinstance(getattr(env, "observation_space", None), gymnasium.spaces.Dict | gymnasium.spaces.Tuple)
        self._checks = is_under_checker and is_nested

    def _finish(self, name: str, obs: Any, is_clean: bool) -> None:
        if self._checks:
            self._checks = False
            ObservationCheck(self._env.observation_space, name_of(self._env))(obs)
        self._has_slipped |= not is_clean
        if not self._has_slipped and vars(self._env).get(name) is self:
            delattr(self._env, name)


class _ResetMend(_Mend):
    def __call__(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        env = self._env
        result = type(env).reset(env, **_taken_by(env, kwargs))
        obs, info = as_reset(result, env)
        is_pair = isinstance(result, tuple) and len(result) == 2 and result[1] is info
        self._finish("reset", obs, is_pair and not _keywords_lacking(type(env).reset))
        return obs, info


class _StepMend(_Mend):
    def __call__(self, action: Any) -> Any:
        result = type(self._env).step(self._env, action)
        is_clean = is_regular(result)
        result = result if is_clean else plain_step(result, self._env)
        self._finish("step", result[0], is_clean)
        return result
