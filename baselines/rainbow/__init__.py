"""Rainbow: categorical DQN with five further improvements."""

from baselines.rainbow.rainbow import learn

__all__ = ["learn"]
