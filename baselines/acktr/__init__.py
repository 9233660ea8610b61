"""Actor-critic with a Kronecker-factored trust region."""

from .acktr import learn

__all__ = ["learn"]
