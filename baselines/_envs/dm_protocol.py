"""Envs in DeepMind's dm_env protocol, behind Gymnasium's. They are known by their shape, so dm_env isn't imported."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._envs.adapter import Adapter
from baselines._envs.drawing import draw_physics
from baselines._envs.members import GENERATORS
from baselines._envs.slips import one_number
from baselines._envs.spaces import map_leaves
from baselines._errors import UsageError


def is_dm_env(env: Any) -> bool:
    needed = ("reset", "step", "observation_spec", "action_spec")
    return not isinstance(env, type) and all(callable(getattr(env, name, None)) for name in needed)


class DmEnv(Adapter):
    """A last step with a discount of 0 terminates the episode, and one with any other is a time limit."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(
        self, env: Any, render_mode: str | None = "rgb_array", render_kwargs: Mapping[str, Any] | None = None
    ) -> None:
        self._action_spec = env.action_spec()
        self.observation_space = _space_of(env.observation_spec(), are_actions=False)
        self.action_space = _space_of(self._action_spec, are_actions=True)
        self.render_mode, self._render_kwargs = render_mode, dict(render_kwargs or {})
        if hasattr(env, "control_timestep"):
            self.metadata = {**self.metadata, "render_fps": round(1 / env.control_timestep())}
        self._is_seeded = self._has_warned = False
        self.old_env = env

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._is_seeded |= seed is not None
        if self._is_seeded:  # each episode then follows from np_random alone, which is what a resume restores
            _seed(self.old_env, self.np_random)
        return self._observation(self.old_env.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = map_leaves(_as_specified, self.action_space, self._action_spec, action)
        step = self.old_env.step(action)
        reward, discount = one_number(step.reward, "reward", self), one_number(step.discount, "discount", self)
        is_last = step.last()
        if discount != 1 and not is_last and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{type(self.old_env).__name__} gave a discount of {discount:g} in the middle of an episode, which is "
                "ignored: only gamma discounts. Multiply gamma by a constant discount, and end the episode where "
                "it is 0.",
                stacklevel=2,
            )
        terminated = bool(is_last and discount == 0)
        return self._observation(step), reward, terminated, bool(is_last) and not terminated, {}

    def render(self) -> Any:
        if hasattr(self.old_env, "render"):
            return self.old_env.render()
        physics = getattr(self.old_env, "physics", None)
        return draw_physics(physics, self._render_kwargs) if hasattr(physics, "render") else None

    def _observation(self, step: Any) -> Any:
        # A copy, since the env may write its next observation into the same arrays.
        return map_leaves(lambda leaf, value: np.array(value, leaf.dtype), self.observation_space, step.observation)


def _space_of(spec: Any, are_actions: bool) -> Space:
    if isinstance(spec, Mapping):
        return spaces.Dict({key: _space_of(part, are_actions) for key, part in spec.items()})
    if isinstance(spec, tuple | list):
        return spaces.Tuple([_space_of(part, are_actions) for part in spec])
    if not hasattr(spec, "shape") or np.dtype(spec.dtype).kind not in "biuf":
        raise UsageError(f"The env's spec {spec!r} is not an array of numbers. Wrap the env to drop or encode it.")
    if hasattr(spec, "num_values"):
        return spaces.Discrete(int(spec.num_values))
    dtype = np.dtype(spec.dtype)
    bounds = (spec.minimum, spec.maximum) if hasattr(spec, "minimum") else _range_of(dtype)
    low, high = (np.full(spec.shape, bound, dtype) for bound in bounds)
    if are_actions and (dtype.kind == "b" or (dtype.kind in "iu" and hasattr(spec, "minimum"))):
        start = low.astype(np.int64)
        counts = high.astype(np.int64) - start + 1
        return (
            spaces.MultiDiscrete(counts, start=start) if spec.shape else spaces.Discrete(int(counts), start=int(start))
        )
    return spaces.Box(low, high, spec.shape, dtype.type)


def _range_of(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "f":
        return -np.inf, np.inf
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _as_specified(_: Space, spec: Any, action: Any) -> Any:
    return np.array(action, spec.dtype).reshape(spec.shape)[()]  # a scalar, unlike an array, can be a key


def _seed(env: Any, source: np.random.Generator) -> None:
    """dm_env has no way to seed. Use the env's `seed` method, or else seed the generators that it holds."""
    if callable(getattr(env, "seed", None)):
        env.seed(int(source.integers(2**31)))
        return
    for generator in _generators_in(env, set()):
        seed = int(source.integers(2**32))
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        else:
            generator.seed(seed)


def _generators_in(holder: Any, seen: set[int]) -> list[Any]:
    """Among the attributes of an env, of the envs that it wraps, and of their dm_control tasks."""
    seen.add(id(holder))
    found = []
    for name, value in getattr(holder, "__dict__", {}).items():
        if isinstance(value, GENERATORS):
            found.append(value)
        elif id(value) not in seen and (name in ("task", "_task") or is_dm_env(value)):
            found += _generators_in(value, seen)
    return found
