"""Deep deterministic policy gradients."""

from .ddpg import learn

__all__ = ["learn"]
