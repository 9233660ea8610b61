"""Categorical DQN."""

from .c51 import learn

__all__ = ["learn"]
