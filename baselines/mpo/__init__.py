"""Maximum a posteriori policy optimisation."""

from baselines.mpo.mpo import learn

__all__ = ["learn"]
