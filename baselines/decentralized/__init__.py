"""Several agents, each with an algorithm of its own."""

from .decentralized import learn

__all__ = ["learn"]
