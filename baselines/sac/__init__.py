"""Soft actor-critic."""

from baselines.sac.sac import learn

__all__ = ["learn"]
