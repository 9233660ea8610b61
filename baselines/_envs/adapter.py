"""What the adapters from other protocols to Gymnasium's share."""

import inspect
from typing import Any

import gymnasium

_MISSING = object()


class Adapter(gymnasium.Env):
    """Stands for `old_env`, whose attributes can be read and set through it.

    The adapter's own attributes are those of its class, and those that it sets before `old_env`.
    """

    old_env: Any

    def close(self) -> None:
        if hasattr(self.old_env, "close"):
            self.old_env.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "old_env":
            raise AttributeError(name)
        return getattr(self.old_env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if "old_env" in vars(self) and name not in vars(self) and not hasattr(type(self), name):
            setattr(owner_of(name, self.old_env), name, value)
        else:
            super().__setattr__(name, value)


def owner_of(name: str, env: Any) -> Any:
    """The outermost layer that has `name` itself, or else the env within them all."""
    while inspect.getattr_static(env, name, _MISSING) is _MISSING:
        if isinstance(env, Adapter):
            env = env.old_env
        elif getattr(env, "unwrapped", env) is not env and hasattr(env, "env"):
            env = env.env
        else:
            break
    return env


def simulator_of(env: gymnasium.Env) -> Any:
    """The object within all wrappers and any adapter."""
    inner = env.unwrapped
    return inner.old_env if isinstance(inner, Adapter) else inner
