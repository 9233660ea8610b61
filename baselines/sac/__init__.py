"""Soft actor-critic."""

from .sac import learn

__all__ = ["learn"]
