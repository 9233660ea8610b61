"""Hindsight experience replay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baselines.her.her import learn

__all__ = ["learn"]


def __getattr__(name: str) -> Any:
    # Imported on first use: env workers compute rewards with this package's code, and must not load TensorFlow.
    if name != "learn":
        raise AttributeError(f"module 'baselines.her' has no attribute {name!r}")
    return import_module("baselines.her.her").learn
