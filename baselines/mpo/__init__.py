"""Maximum a posteriori policy optimisation."""

from .mpo import learn

__all__ = ["learn"]
