"""Conservative Q-learning."""

from .cql import learn

__all__ = ["learn"]
