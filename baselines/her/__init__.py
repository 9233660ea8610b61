"""Hindsight experience replay."""

from .her import learn

__all__ = ["learn"]
