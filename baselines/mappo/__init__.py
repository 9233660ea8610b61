"""PPO with a central critic, for several agents."""

from .mappo import learn

__all__ = ["learn"]
