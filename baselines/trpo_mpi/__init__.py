"""Trust Region Policy Optimization."""

from .trpo_mpi import learn

__all__ = ["learn"]
