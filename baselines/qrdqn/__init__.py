"""DQN by quantile regression."""

from .qrdqn import learn

__all__ = ["learn"]
