"""Trust Region Policy Optimization."""

from baselines.trpo_mpi.trpo_mpi import learn

__all__ = ["learn"]
