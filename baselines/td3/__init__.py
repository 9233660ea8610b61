"""Twin delayed deep deterministic policy gradients."""

from .td3 import learn

__all__ = ["learn"]
