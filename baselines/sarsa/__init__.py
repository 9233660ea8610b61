"""True online SARSA(lambda) with linear features."""

from .sarsa import learn

__all__ = ["learn"]
