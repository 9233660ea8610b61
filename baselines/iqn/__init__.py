"""Implicit quantile networks."""

from .iqn import learn

__all__ = ["learn"]
