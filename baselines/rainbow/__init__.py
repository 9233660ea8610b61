"""Rainbow: categorical DQN with five further improvements."""

from .rainbow import learn

__all__ = ["learn"]
