"""IMPALA: an actor-critic that corrects for the lag of its actors by V-trace."""

from .impala import learn

__all__ = ["learn"]
