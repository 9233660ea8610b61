"""Actor-critic with a Kronecker-factored trust region."""

from baselines.acktr.acktr import learn

__all__ = ["learn"]
