"""Envs written for the old `gym` package, behind Gymnasium's protocol."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium

from baselines._arguments import takes_any_keyword
from baselines._envs.adapter import Adapter
from baselines._envs.dm_protocol import DmEnv, is_dm_env
from baselines._envs.game_envs import adapted_game
from baselines._envs.games import is_game
from baselines._envs.slips import as_reset, is_regular, mend_within, plain_step
from baselines._envs.spaces import as_gymnasium_space
from baselines._envs.true_returns import tap_rewards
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
    """`env` itself if it is a Gymnasium env, with the layers within it made ready, or else an adapter."""
    needed = ("reset", "step", "observation_space", "action_space")
    if isinstance(env, type) or not all(hasattr(env, name) for name in needed):
        if is_dm_env(env):
            return DmEnv(env)
        raise UsageError(
            f"{env!r} is not an env. Pass an id such as 'CartPole-v1', a function or class that makes an env, a "
            f"dm_env.Environment, or an object with {', '.join(needed)}."
        )
    if isinstance(env, gymnasium.Env) and accepts(env.reset, "seed"):
        tap_rewards(env)
        mend_within(env)
        return env
    return adapted_game(env) if is_game(env) else OldProtocolEnv(env)


class OldProtocolEnv(Adapter):
    """Adapts `seed(s)`, `reset() -> obs` and `step() -> (obs, reward, done, info)`, and gym 0.26 too."""

    def __init__(self, old_env: Any) -> None:
        self.observation_space = as_gymnasium_space(old_env.observation_space)
        self.action_space = as_gymnasium_space(old_env.action_space)
        self.render_mode = getattr(old_env, "render_mode", "rgb_array")
        self._seeds_at_reset = _takes_seed_at_reset(old_env)
        self.old_env = old_env

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None and not self._seeds_at_reset and hasattr(self.old_env, "seed"):
            self.old_env.seed(seed)
        result = self.old_env.reset(seed=seed) if self._seeds_at_reset else self.old_env.reset()
        return as_reset(result, self)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.old_env.step(action)
        try:
            obs, reward, done, info = result
            if not done:
                return obs, reward, False, False, dict(info)
        except (TypeError, ValueError):
            if is_regular(result):
                return result
        return plain_step(result, self)

    def render(self) -> Any:
        render = self.old_env.render
        return render(mode=self.render_mode) if accepts(render, "mode") else render()
