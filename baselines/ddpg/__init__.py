"""Deep deterministic policy gradients."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baselines.ddpg.ddpg import learn

__all__ = ["learn"]


def __getattr__(name: str) -> Any:
    """`learn` is imported on first use, so that `ddpg.noise` and `ddpg.memory` work without TensorFlow."""
    if name == "learn":
        from baselines.ddpg.ddpg import learn

        return learn
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
