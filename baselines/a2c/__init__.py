"""Advantage actor-critic. Its `utils` holds helpers that other algorithms and scripts share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .a2c import learn

__all__ = ["learn"]


def __getattr__(name: str) -> Any:
    """`learn` is imported on first use, so that `a2c.utils` works without TensorFlow."""
    if name != "learn":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .a2c import learn

    return learn
