"""Behavioural cloning."""

from baselines.bc.bc import learn

__all__ = ["learn"]
