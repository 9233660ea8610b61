"""Generative adversarial imitation learning."""

from .gail import learn

__all__ = ["learn"]
