"""Implicit Q-learning."""

from .iql import learn

__all__ = ["learn"]
