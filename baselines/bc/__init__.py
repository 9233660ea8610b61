"""Behavioural cloning."""

from .bc import learn

__all__ = ["learn"]
