"""Independent PPO, for several agents."""

from .ippo import learn

__all__ = ["learn"]
