"""Distributed distributional deep deterministic policy gradients."""

from .d4pg import learn

__all__ = ["learn"]
