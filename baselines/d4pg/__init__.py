"""Distributed distributional deep deterministic policy gradients."""

from baselines.d4pg.d4pg import learn

__all__ = ["learn"]
