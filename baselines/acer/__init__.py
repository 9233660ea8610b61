"""Actor-critic with experience replay."""

from .acer import learn

__all__ = ["learn"]
