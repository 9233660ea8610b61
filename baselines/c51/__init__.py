"""Categorical DQN."""

from baselines.c51.c51 import learn

__all__ = ["learn"]
