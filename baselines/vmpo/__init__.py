"""On-policy maximum a posteriori policy optimisation."""

from .vmpo import learn

__all__ = ["learn"]
