"""Conservative Q-learning."""

from baselines.cql.cql import learn

__all__ = ["learn"]
