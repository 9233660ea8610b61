"""Actor-critic with experience replay."""

from baselines.acer.acer import learn

__all__ = ["learn"]
