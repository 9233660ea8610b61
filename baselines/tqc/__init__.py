"""Truncated quantile critics."""

from .tqc import learn

__all__ = ["learn"]
