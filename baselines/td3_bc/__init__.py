"""TD3 with behavioural cloning."""

from .td3_bc import learn

__all__ = ["learn"]
