"""Proximal Policy Optimization."""

from baselines.ppo2.ppo2 import learn

__all__ = ["learn"]
