"""DQN by quantile regression."""

from baselines.qrdqn.qrdqn import learn

__all__ = ["learn"]
