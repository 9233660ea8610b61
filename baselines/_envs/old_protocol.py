"""Envs written for the old `gym` package, behind Gymnasium's protocol."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium

from baselines._arguments import takes_any_keyword
from baselines._envs.adapter import Adapter
from baselines._envs.dm_protocol import DmEnv, is_dm_env
from baselines._envs.spaces import as_gymnasium_space
from baselines._errors import UsageError


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    return keyword in inspect.signature(function).parameters or takes_any_keyword(function)


def _takes_seed_at_reset(env: Any) -> bool:
    # Old wrappers forward **kwargs blindly, so the innermost env decides.
    inner = getattr(env, "unwrapped", env)
    if not accepts(env.reset, "seed"):
        return False
    is_explicit = "seed" in inspect.signature(inner.reset).parameters
    return is_explicit or (accepts(inner.reset, "seed") and not hasattr(inner, "seed"))


def as_gymnasium_env(env: Any) -> gymnasium.Env:
    """`env` itself if it is a Gymnasium env, or else an adapter. Old envs are known by their shape."""
    needed = ("reset", "step", "observation_space", "action_space")
    if isinstance(env, type) or not all(hasattr(env, name) for name in needed):
        if is_dm_env(env):
            return DmEnv(env)
        raise UsageError(
            f"{env!r} is not an env. Pass an id such as 'CartPole-v1', a dm_env.Environment, or an object with "
            f"{', '.join(needed)}."
        )
    if isinstance(env, gymnasium.Env) and accepts(env.reset, "seed"):
        return env
    return OldProtocolEnv(env)


class OldProtocolEnv(Adapter):
    """Adapts `seed(s)`, `reset() -> obs` and `step() -> (obs, reward, done, info)`, and gym 0.26 too."""

    def __init__(self, old_env: Any) -> None:
        self.old_env = old_env
        self.observation_space = as_gymnasium_space(old_env.observation_space)
        self.action_space = as_gymnasium_space(old_env.action_space)
        self.render_mode = getattr(old_env, "render_mode", "rgb_array")
        self._seeds_at_reset = _takes_seed_at_reset(old_env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None and not self._seeds_at_reset and hasattr(self.old_env, "seed"):
            self.old_env.seed(seed)
        result = self.old_env.reset(seed=seed) if self._seeds_at_reset else self.old_env.reset()
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        is_tuple_space = isinstance(self.observation_space, gymnasium.spaces.Tuple)
        has_info = is_pair and not (is_tuple_space and self.observation_space.contains(result))
        return result if has_info else (result, {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.old_env.step(action)
        if len(result) == 5:
            return result
        obs, reward, done, info = result
        info = dict(info or {})
        truncated = bool(done and info.get("TimeLimit.truncated"))
        return obs, reward, bool(done) and not truncated, truncated, info

    def render(self) -> Any:
        render = self.old_env.render
        return render(mode=self.render_mode) if accepts(render, "mode") else render()
