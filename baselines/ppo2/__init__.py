"""Proximal Policy Optimization."""

from .ppo2 import learn

__all__ = ["learn"]
