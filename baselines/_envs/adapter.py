"""What the adapters from other protocols to Gymnasium's share."""

from typing import Any

import gymnasium


class Adapter(gymnasium.Env):
    """Stands for `old_env`, whose public attributes can be read through it."""

    old_env: Any

    def close(self) -> None:
        if hasattr(self.old_env, "close"):
            self.old_env.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "old_env":
            raise AttributeError(name)
        return getattr(self.old_env, name)


def simulator_of(env: gymnasium.Env) -> Any:
    """The object within all wrappers and any adapter."""
    inner = env.unwrapped
    return inner.old_env if isinstance(inner, Adapter) else inner
