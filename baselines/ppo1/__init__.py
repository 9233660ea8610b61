"""Proximal Policy Optimization in its first form, with policies that standardise their observations."""

from .ppo1 import learn

__all__ = ["learn"]
