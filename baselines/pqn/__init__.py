"""Parallelised Q-networks."""

from .pqn import learn

__all__ = ["learn"]
