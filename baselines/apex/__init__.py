"""Ape-X: DQN on a prioritised replay that many actors fill, each at its own rate of exploration."""

from .apex import learn

__all__ = ["learn"]
