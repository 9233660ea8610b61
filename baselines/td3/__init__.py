"""Twin delayed deep deterministic policy gradients."""

from baselines.td3.td3 import learn

__all__ = ["learn"]
