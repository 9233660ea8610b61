"""Implicit quantile networks."""

from baselines.iqn.iqn import learn

__all__ = ["learn"]
