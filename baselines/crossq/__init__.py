"""CrossQ: SAC with batch renormalisation in place of target networks."""

from .crossq import learn

__all__ = ["learn"]
